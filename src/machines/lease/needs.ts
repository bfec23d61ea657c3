/** What a call needs of a node with a driver. Each has its own cap, so that acquiring cannot crowd out releasing. */
export const driverNeeds = {
  acquire: (driver: string): string => `acquire:${driver}`,
  launch: (driver: string): string => `launch:${driver}`,
  release: (driver: string): string => `release:${driver}`,
} as const;
