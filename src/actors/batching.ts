import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Queue from "effect/Queue";
import * as Scope from "effect/Scope";
import { closed, type MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { supervised } from "../troubles.ts";

/** One caller's part in a batch. It is answered exactly once. */
export interface BatchEntry<Input, Output> {
  readonly input: Input;
  readonly answer: (outcome: Exit.Exit<Output, MoorlineError>) => void;
}

interface Batching {
  readonly workers: number;
  readonly most: number;
  /** The error for those who are still waiting when the scope closes. */
  readonly cutShort?: () => MoorlineError;
}

type Worker<Input, Output> = (batch: readonly BatchEntry<Input, Output>[]) => Effect.Effect<void>;

/**
 * Lets callers that are waiting together share a statement. A worker takes what is waiting and never waits for more,
 * so a lone caller is not delayed. `makeWorker` gives one worker's way to answer a batch.
 */
export function batching<Input, Output>(
  name: string,
  { workers, most, cutShort = closed }: Batching,
  makeWorker: () => Worker<Input, Output>,
): Effect.Effect<(input: Input, answer: BatchEntry<Input, Output>["answer"]) => void, never, Scope.Scope> {
  return Effect.gen(function* () {
    const queue = yield* Queue.unbounded<BatchEntry<Input, Output>>();
    const unanswered = new Set<BatchEntry<Input, Output>["answer"]>();
    let isClosed = false;
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        isClosed = true;
        for (const answer of unanswered) answer(Exit.fail(cutShort()));
      }),
    );
    // If one batch took all that is waiting, this process and the database would each be idle while the other worked.
    const fairShare = () => Math.min(most, Math.max(pacing.batchSplitMin, Math.ceil(unanswered.size / workers)));
    const take = Effect.flatMap(Queue.peek(queue), () => Queue.takeBetween(queue, 1, fairShare()));
    for (const work of Array.from({ length: workers }, makeWorker)) {
      // Nobody is left waiting for a batch that crashed.
      const round = Effect.flatMap(take, (batch) =>
        Effect.tapDefect(
          Effect.suspend(() => work(batch)),
          (defect) => Effect.sync(() => batch.forEach(({ answer }) => answer(Exit.die(defect)))),
        ),
      );
      yield* Effect.forkScoped(supervised(name, round));
    }
    return (input, answer) => {
      if (isClosed) return answer(Exit.fail(closed()));
      const once: typeof answer = (outcome) => {
        if (unanswered.delete(once)) answer(outcome);
      };
      unanswered.add(once);
      Queue.offerUnsafe(queue, { input, answer: once });
    };
  });
}
