import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import type { Meta } from "../core/states.ts";

/** How many of one kind are unsettled. It names none, because an erasure's journal outlives the tenant. */
export const Obstacle = Schema.Struct({ kind: Schema.String, count: Schema.Int, isStuck: Schema.Boolean });
export type Obstacle = typeof Obstacle.Type;

export const ErasureContext = Schema.Struct({
  id: Schema.String,
  /** Null once it is over, since the name is the tenant's too. */
  tenant: Schema.NullOr(Schema.String),
  /** What was still unsettled at the last look. */
  left: Schema.Array(Obstacle),
  /** The machines that may still have its files. */
  hosts: Schema.Array(Schema.String),
  /** The host's own entities are deleted as they are, settled or not. */
  isForced: Schema.Boolean,
  looks: Schema.Int,
});
export type ErasureContext = typeof ErasureContext.Type;

export function erasureId(tenant: string): string {
  return derivedId("erasure", tenant);
}

export function newErasure(tenant: string): ErasureContext {
  return { id: erasureId(tenant), tenant, left: [], hosts: [], isForced: false, looks: 0 };
}

/** What its calls need of a node. */
export const erasureNeed = "erasure";

export type ErasureEvent =
  { type: "open"; tenant: string } | { type: "retry" } | { type: "discard" } | { type: "host.retired"; host: string };

export type ErasureCalls = {
  /** Ends whatever can be ended now. */
  settle: {
    params: { lane: string };
    results: { done: { hosts: readonly string[] }; pending: { left: readonly Obstacle[] } };
  };
  /** Removes one machine's files. */
  wipe: { params: { lane: string }; results: { done: Nothing } };
  purge: { params: { lane: string }; results: { done: Nothing; pending: { left: readonly Obstacle[] } } };
};

export type ErasureStatus = "erasing" | "erased";
export type ErasureMeta = Meta<ErasureContext, "ended", ErasureStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    erasure: { context: ErasureContext; event: ErasureEvent; calls: ErasureCalls; tag: "ended"; status: ErasureStatus };
  }
}
