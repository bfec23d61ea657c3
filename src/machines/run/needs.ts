/** What a call needs of a node on a runner's machine. */
export const runnerNeeds = {
  runner: "runner",
  /** Waiting for news of an agent, which may take days and so has no cap. */
  watch: "watch",
} as const;

/** The same for a runner in a sandbox, which any node with the driver can reach. */
export const sandboxNeeds = {
  runner: (driver: string): string => `sandbox:${driver}`,
  watch: (driver: string): string => `sandbox-watch:${driver}`,
  /** Moving a checkout in or out, which must not hold up a cancel. */
  checkout: (driver: string): string => `sandbox-checkout:${driver}`,
} as const;
