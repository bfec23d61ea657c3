import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { Fx } from "../errors.ts";
import { pacing } from "../limits.ts";
import type { Entity } from "../machines/core/entity.ts";
import type { Lifecycles } from "../machines/core/lifecycle.ts";
import type { Unreadable } from "../machines/core/snapshot.ts";
import { Database } from "../sql/database.ts";
import type { Circumstances } from "../sql/reads.ts";
import type { Receipt } from "../sql/receipts.ts";
import { readReceipts } from "../sql/receipts.ts";
import type { ReadRow, Wanted } from "../sql/routines/read.ts";
import { readAndWatch, readByKey } from "../sql/routines/read.ts";
import type { Run } from "../sql/statement.ts";
import type { BatchEntry } from "./batching.ts";
import { batching } from "./batching.ts";
import { Node } from "./node.ts";
import { Recent } from "./recent.ts";
import { fromRow } from "./rows.ts";

/** An entity as it was read, with all that its summary is made from. */
export interface Found<E = Entity> {
  readonly entity: E;
  readonly row: Omit<ReadRow, "snapshot" | "place">;
  readonly circumstances: Circumstances;
}

/** Reads entities without locking them. Those that do not exist are left out. */
export type Load = (wanted: readonly Wanted[]) => Fx<Found<Entity | Unreadable>[]>;

function found(
  lifecycles: Lifecycles,
  { snapshot, ...row }: ReadRow,
  circumstances: Circumstances,
): Found<Entity | Unreadable> {
  const { kind, id, version, since } = row;
  return { entity: fromRow(lifecycles, { kind, id, version, since, snapshot }), row, circumstances };
}

/** Reads in a transaction, whose own changes it sees. */
export function loadThrough(run: Run, lifecycles: Lifecycles): Load {
  return (wanted) =>
    Effect.map(run(readByKey, wanted), ({ now, rows }) =>
      rows.map((row) => found(lifecycles, row, { now, busyLanes: null })),
    );
}

/** Reads what has been committed. Reads that are waiting together share a statement. */
export interface SharedReads {
  readonly load: Load;
  readonly receipt: (key: Omit<Receipt, "answer">) => Fx<string | null>;
}

const size = { workers: pacing.readers, most: pacing.readBatchMax };

export const makeSharedReads: (recent: Recent) => Effect.Effect<SharedReads, never, Database | Node | Scope.Scope> =
  Effect.fnUntraced(function* (recent) {
    const { run } = yield* Database;
    const node = yield* Node;
    const orFailing = <A>(
      batch: readonly Pick<BatchEntry<unknown, never>, "answer">[],
      read: Fx<A>,
      onSuccess: (read: A) => void,
    ) =>
      Effect.match(read, { onSuccess, onFailure: (error) => batch.forEach(({ answer }) => answer(Exit.fail(error))) });

    const loading = (statement: typeof readByKey) =>
      batching<readonly Wanted[], Found<Entity | Unreadable>[]>("shared reads", size, () => (batch) => {
        const askedAt = node.uptime();
        const wanted = batch.flatMap(({ input }) => input);
        return orFailing(batch, run(statement, wanted), ({ now, rows }) => {
          node.syncClock(now, askedAt);
          const circumstances = { now, busyLanes: null };
          const byPlace = Map.groupBy(rows, ({ place }) => place);
          let place = 0;
          for (const { input, answer } of batch) {
            const all = input.flatMap(({ tenant }) =>
              (byPlace.get(++place) ?? []).map((row) =>
                recent.note(tenant, found(node.lifecycles, row, circumstances)),
              ),
            );
            answer(Exit.succeed(all));
          }
        });
      });
    const [plain, watching] = [yield* loading(readByKey), yield* loading(readAndWatch)];
    const receipts = yield* batching<Omit<Receipt, "answer">, string | null>(
      "shared reads",
      size,
      () => (batch) =>
        orFailing(
          batch,
          run(
            readReceipts,
            batch.map(({ input }) => input),
          ),
          (answers) => batch.forEach(({ answer }, index) => answer(Exit.succeed(answers[index] ?? null))),
        ),
    );
    return {
      load: (wanted) => Effect.callback((answer) => (wanted[0]?.watch ? watching : plain)(wanted, answer)),
      receipt: (key) => Effect.callback((answer) => receipts(key, answer)),
    };
  });
