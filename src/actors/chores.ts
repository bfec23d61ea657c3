import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import type { Fx } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { supervised } from "../troubles.ts";
import { awaitWithin } from "./latches.ts";
import { Node } from "./node.ts";

/** Work that a supervisor does beside its scans, so that no claim waits for it. */
interface Chore {
  /** Has it done once more, from the start. */
  readonly ask: () => void;
  readonly isBusy: () => boolean;
}

/** `work` says in how many milliseconds it wants to be done again unasked. What fails is tried again, with backoff. */
export const makeChore: (
  name: string,
  work: Fx<number>,
  onRest: () => void,
) => Effect.Effect<Chore, never, Node | Scope.Scope> = Effect.fnUntraced(function* (name, work, onRest) {
  const node = yield* Node;
  const isAsked = Latch.makeUnsafe();
  let [isAtWork, againInMs, failures] = [false, Infinity, 0];

  const once = Effect.match(work, {
    onSuccess: (inMs) => {
      [againInMs, failures] = [inMs, 0];
      if (inMs <= 0) isAsked.openUnsafe();
    },
    onFailure: (error) => {
      againInMs = backoff(node.id, ++failures, pacing.firstRecheckMs, pacing.lastRecheckMs);
      if (error.code === "transaction_conflict" && failures <= pacing.optimisticTries) isAsked.openUnsafe();
      if (!error.retryable && failures === 1) node.report(error, { during: name }, error.message);
    },
  });
  const round = Effect.gen(function* () {
    if (!isAsked.isOpen()) yield* awaitWithin(isAsked, againInMs);
    isAsked.closeUnsafe();
    [isAtWork, againInMs] = [true, pacing.lastRecheckMs];
    if (node.isActive()) yield* once;
    else againInMs = Infinity;
  });
  const rest = Effect.sync(() => {
    isAtWork = false;
    onRest();
  });
  yield* Effect.forkScoped(supervised(name, Effect.ensuring(round, rest)));
  return { ask: () => void isAsked.openUnsafe(), isBusy: () => isAtWork || isAsked.isOpen() };
});
