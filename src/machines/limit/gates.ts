import type { Moment } from "../core/entity.ts";

/** While a gate stands, what it names is asked for before it is taken. With none, nothing asks, and sharing costs nothing. */
export const gates = {
  limits: "limits",
  pool: (driver: string): string => `pool:${driver}`,
  /** A driver has refused for want of capacity, and there is a line. */
  full: (line: string): string => `full:${line}`,
} as const;

export function isGated(moment: Moment, gate: string): boolean {
  return moment.gates?.includes(gate) === true;
}
