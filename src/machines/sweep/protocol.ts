import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Meta } from "../core/states.ts";
import type { WriteOff } from "../core/write-off.ts";
import { DriverFailureReason } from "../lease/failure.ts";

export const SweepContext = Schema.Struct({
  id: Schema.String,
  lease: Schema.String,
  /** That lease was a pool's, so what it made has a pool's labels. */
  isPooled: Schema.optionalKey(Schema.Literal(true)),
  driver: Schema.String,
  host: Schema.NullOr(Schema.String),
  generation: Schema.Int,
  /** The one resource that the lease is bound to. */
  keep: Schema.NullOr(Schema.String),
  /** By now every unanswered call has passed its deadline, and the provider's list has caught up. */
  lookAt: Schema.Finite,
  twins: Schema.Array(Schema.String),
  failures: Schema.Int,
  failure: Schema.NullOr(DriverFailureReason),
});
export type SweepContext = typeof SweepContext.Type;

export function newSweep(
  sweep: Pick<SweepContext, "id" | "lease" | "driver" | "host" | "generation"> & Partial<SweepContext>,
): SweepContext {
  return { keep: null, lookAt: 0, twins: [], failures: 0, failure: null, ...sweep };
}

export type SweepEvent = { type: "open" } | { type: "retry" } | WriteOff;

type Failed = { reason: DriverFailureReason };

export type SweepCalls = {
  list: {
    params: { lane: string; driver: string; lease: string };
    results: { done: { refs: readonly string[] }; failed: Failed };
  };
  destroy: {
    params: { lane: string; driver: string; lease: string; generation: number; refs: readonly string[] };
    results: { done: Nothing; failed: Failed };
  };
};

export type SweepTag = "ended";
export type SweepStatus = "pending" | "done";
export type SweepMeta = Meta<SweepContext, SweepTag, SweepStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    sweep: { context: SweepContext; event: SweepEvent; calls: SweepCalls; tag: SweepTag; status: SweepStatus };
  }
}
