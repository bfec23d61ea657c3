import type { Interruption } from "../machines/core/chart.ts";
import type { Key } from "../sql/statement.ts";

/** A node's time-limited right to act for one entity, as it was granted. What changes under it belongs to its actor. */
export interface Claim extends Key {
  readonly epoch: number;
  readonly strikes: number;
  /** Set if the entity's pending call may have been made already. */
  readonly interrupted: Interruption | null;
}
