import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { Database } from "../sql/database.ts";
import { type WriteRow, write } from "../sql/routines/write.ts";
import { Node } from "./node.ts";

/** Writes one actor's step. False means that it was not written: the row has moved on, is locked, or is not ours. */
export type Commit = (row: WriteRow) => Effect.Effect<boolean, MoorlineError>;

interface Entry {
  readonly row: WriteRow;
  readonly written: Deferred.Deferred<boolean, MoorlineError>;
}

/** Lets the steps of many actors share a commit. It takes what is waiting and never waits for more. */
export const makeCommitter: Effect.Effect<Commit, never, Database | Node | Scope.Scope> = Effect.gen(function* () {
  const { run, channel } = yield* Database;
  const node = yield* Node;
  const queue = yield* Queue.unbounded<Entry>();

  const flush = (batch: readonly Entry[], askedAt = performance.now()): Effect.Effect<void> =>
    Effect.matchEffect(run(write, { rows: batch.map(({ row }) => row), atomic: false, notify: false, channel }), {
      onSuccess: ({ accepted, now }) =>
        Effect.sync(() => {
          node.syncClock(now, askedAt);
          const positions = new Set(accepted);
          batch.forEach(({ written }, index) => Deferred.doneUnsafe(written, Effect.succeed(positions.has(index + 1))));
        }),
      // One bad row must fail alone, so a batch that the database refuses is halved until it is found.
      onFailure: (error) =>
        error.code === "database_error" && batch.length > 1
          ? Effect.andThen(flush(batch.slice(0, batch.length >> 1)), flush(batch.slice(batch.length >> 1)))
          : Effect.sync(() => batch.forEach(({ written }) => Deferred.doneUnsafe(written, Effect.fail(error)))),
    });

  for (let lanes = 0; lanes < pacing.commitLanes; lanes++) {
    yield* Effect.forkScoped(Effect.forever(Effect.flatMap(Queue.takeBetween(queue, 1, pacing.commitBatchMax), flush)));
  }

  return (row) =>
    Effect.suspend(() => {
      const written = Deferred.makeUnsafe<boolean, MoorlineError>();
      Queue.offerUnsafe(queue, { row, written });
      return Deferred.await(written);
    });
});
