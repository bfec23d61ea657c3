import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { Database } from "../sql/database.ts";
import { type WriteRow, write } from "../sql/routines/write.ts";
import { supervised } from "../troubles.ts";
import { Node } from "./node.ts";

/** Writes one actor's step. False means that it was not written: a row has moved on, is locked, or is not ours. */
type Commit = (rows: readonly WriteRow[]) => Effect.Effect<boolean, MoorlineError>;

interface Entry {
  readonly rows: readonly WriteRow[];
  readonly answer: (written: Effect.Effect<boolean, MoorlineError>) => void;
}

/** Lets the steps of many actors share a commit. It takes what is waiting and never waits for more. */
export const makeCommitter: Effect.Effect<Commit, never, Database | Node | Scope.Scope> = Effect.gen(function* () {
  const { run } = yield* Database;
  const node = yield* Node;
  const queue = yield* Queue.unbounded<Entry>();

  const flush = (batch: readonly Entry[], askedAt = node.uptime()): Effect.Effect<void> => {
    for (const [step, { rows }] of batch.entries()) for (const row of rows) row.step = step;
    return Effect.matchEffect(
      run(
        write,
        batch.flatMap(({ rows }) => rows),
      ),
      {
        onSuccess: ({ refused, now }) =>
          Effect.sync(() => {
            node.syncClock(now, askedAt);
            batch.forEach(({ answer }, step) => answer(Effect.succeed(!refused.includes(step))));
          }),
        // One bad row must fail alone, so a batch that the database refuses is halved until it is found.
        onFailure: (error) =>
          error.code === "database_error" && batch.length > 1
            ? Effect.andThen(flush(batch.slice(0, batch.length >> 1)), () => flush(batch.slice(batch.length >> 1)))
            : Effect.sync(() => batch.forEach(({ answer }) => answer(Effect.fail(error)))),
      },
    );
  };

  // No actor is left waiting for a batch that crashed. Each restarts, and reads what became of its step.
  const round = Effect.flatMap(Queue.takeBetween(queue, 1, pacing.commitBatchMax), (batch) =>
    Effect.tapDefect(
      Effect.suspend(() => flush(batch)),
      (defect) => Effect.sync(() => batch.forEach(({ answer }) => answer(Effect.die(defect)))),
    ),
  );
  for (let count = 0; count < pacing.committers; count++) {
    yield* Effect.forkScoped(supervised("the committer", round));
  }

  return (rows) => Effect.callback((answer) => void Queue.offerUnsafe(queue, { rows, answer }));
});
