import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";

const longestSleepMs = 2 ** 31 - 1;

/** Waits until the latch opens, or for so long. */
export function awaitWithin(latch: Latch.Latch, ms: number): Effect.Effect<unknown> {
  return ms === Infinity ? latch.await : Effect.timeoutOption(latch.await, Math.min(Math.max(ms, 1), longestSleepMs));
}
