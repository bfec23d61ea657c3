import * as Schema from "effect/Schema";
import { delays, limits } from "../../limits.ts";

/** A remote sandbox, as a call is told of it. It comes from the run's lease, and never from inside. */
export const Sandbox = Schema.Struct({
  driver: Schema.String,
  lease: Schema.String,
  ref: Schema.String,
  generation: Schema.Int,
  /** It has been stopped since the runner was spawned, so a process that cannot be found is dead. */
  wasStopped: Schema.Boolean,
});
export type Sandbox = typeof Sandbox.Type;

/** Why a sandbox could not be used. Only `gone` and `stopped` say anything about what ran in it, and they are its driver's word. */
export const troubles = {
  unreachable: "its sandbox cannot be reached, so nothing is known of what runs there",
  stopped: "its sandbox was found stopped",
  gone: "its sandbox is gone",
  garbage: "its sandbox sends something other than what is asked for, or too much",
  node_missing: "its sandbox's image needs sh, and Node 20.9 or newer on its PATH",
  disk_full: "its sandbox's disk is full",
  read_only: "its sandbox's starting directory cannot be written",
} as const;
export type TroubleReason = keyof typeof troubles;

/** The latest trouble with a run's sandbox. */
export const Trouble = Schema.Struct({
  reason: Schema.Literals(Object.keys(troubles) as TroubleReason[]),
  /** The call that met it, which is made again. */
  during: Schema.String,
  at: Schema.Finite,
  /** In this row: all troubles, and those that were garbage. */
  count: Schema.Int,
  garbage: Schema.Int,
});
export type Trouble = typeof Trouble.Type;

export function nextTrouble(last: Trouble | undefined, reason: TroubleReason, during: string, at: number): Trouble {
  const row = last !== undefined && at - last.at < delays.troubleRowMs ? last : { count: 0, garbage: 0 };
  return { reason, during, at, count: row.count + 1, garbage: row.garbage + (reason === "garbage" ? 1 : 0) };
}

/** Waiting will not help. A disk that fills under a runner may clear, and is no reason to end its agent. */
export function isBeyondHelp({ reason, garbage }: Trouble, hasRunner: boolean): boolean {
  if (reason === "disk_full" || reason === "read_only") return !hasRunner;
  return reason === "gone" || reason === "node_missing" || (reason === "garbage" && garbage >= limits.garbageMax);
}
