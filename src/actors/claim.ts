import type * as Effect from "effect/Effect";
import type * as Fiber from "effect/Fiber";
import type * as Latch from "effect/Latch";
import type { Call, Ref } from "../machines/core/entity.ts";

/** How an earlier attempt at an entity's call was cut short, so that it may have been made without an answer. */
export type Doubt = "crash" | "graceful";

/** A node's time-limited right to act for one entity, shared between the supervisor and the entity's actor. */
export interface Claim extends Ref {
  readonly tenant: string;
  readonly epoch: number;
  /** Returns once the other nodes are sure to find this claim, and so to watch its expiry. */
  readonly announced: Effect.Effect<void>;
  /** By the monotonic clock. After this the claim may be another node's, and nothing new is begun. */
  deadline: number;
  /** The version that the actor holds, and its context. */
  version: number;
  context: unknown;
  /** The stored entity may be newer than the actor's. */
  stale: boolean;
  strikes: number;
  doubt: Doubt | null;
  /** The call that has been begun, and whose result is not yet stored. */
  call: Call | null;
  /** The actor is waiting for its call, and for nothing else that is due. */
  resting: boolean;
  /** Opened whenever the actor may have something to do. */
  readonly bell: Latch.Latch;
  fiber: Fiber.Fiber<unknown> | null;
}

export function poke(claim: Claim): void {
  claim.stale = true;
  claim.bell.openUnsafe();
}
