import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import { pacing } from "../limits.ts";
import { Database } from "../sql/database.ts";
import { expireFollowers, hasExpiredFollower } from "../sql/followers.ts";
import { reconnecting } from "../sql/patience.ts";
import { oldestRecord, prune, pruneJournals } from "../sql/prune.ts";
import { supervised, Troubles } from "../troubles.ts";
import { Hosted } from "./hosted.ts";
import { metrics } from "./metrics.ts";
import { Node } from "./node.ts";

/** Removes what has come of age, in a fiber of its own, so that no claim waits for it. */
export interface Pruner {
  /** Sets it to work if anything is due, going by what a scan has found. Says when to ask again. */
  readonly consider: (now: number, oldestHistory: number | null) => number;
  readonly isBusy: () => boolean;
}

/** `onRest` is called when it has finished, and its next time is known. */
export const makePruner: (
  onRest: () => void,
) => Effect.Effect<Pruner, never, Config | Database | Node | Hosted | Scope.Scope> = Effect.fnUntraced(
  function* (onRest) {
    const { historyMs } = yield* Config;
    const kinds = Object.values(yield* Hosted);
    const { run } = yield* Database;
    const node = yield* Node;
    const { report } = yield* Troubles;
    const isDue = Latch.makeUnsafe();
    // A little slack has it prune in batches.
    const ageMs = historyMs === null ? Infinity : historyMs + Math.min(historyMs / 10, pacing.pruneSlackMs);
    /** The time of the oldest row or file, as of the last pass. Null if there was none. */
    let oldest: number | null = historyMs === null ? null : 0;
    /** After a pass that failed, or that left what others had locked, the next one waits. */
    let pausedUntil = 0;

    const leaders = Object.values(node.lifecycles).flatMap(({ name, leads }) => (leads ? name : []));
    const oldestRow = Effect.map(run(oldestRecord, null), (at) => at ?? Infinity);

    const pruneRows = Effect.fnUntraced(function* (olderThanMs: number) {
      const batch = { olderThanMs, limit: pacing.pruneBatchMax as number };
      for (let examined = batch.limit; examined === batch.limit && node.isActive(); ) {
        const done = yield* run(prune, { ...batch, leaders });
        yield* Metric.update(metrics.pruned, done.pruned);
        examined = done.examined;
      }
      for (let pruned = batch.limit; pruned === batch.limit && node.isActive(); )
        pruned = yield* run(pruneJournals, batch);
    });

    const pruneFiles = (before: number) =>
      Effect.map(
        Effect.forEach(kinds, (kind) => kind.prune?.(before) ?? Effect.succeed(Infinity)),
        (left) => Math.min(...left),
      );

    const pass = Effect.gen(function* () {
      pausedUntil = node.now() + pacing.lastStrikeMs;
      if (hasExpiredFollower(node.settings, node.now())) yield* run(expireFollowers, { lifeMs: pacing.followerMs });
      if (historyMs !== null) {
        if ((yield* oldestRow) < node.now() - historyMs) yield* pruneRows(historyMs);
        const oldestFile = node.mayTouchOutside() ? yield* pruneFiles(node.now() - historyMs) : Infinity;
        const left = Math.min(yield* oldestRow, oldestFile);
        oldest = left === Infinity ? null : left;
      }
      pausedUntil = (oldest ?? Infinity) + ageMs > node.now() ? 0 : node.now() + pacing.lastRecheckMs;
    });

    const round = Effect.andThen(isDue.await, () =>
      pass.pipe(
        Effect.retry({ while: (error) => error.retryable, schedule: reconnecting }),
        Effect.catch((error) => Effect.sync(() => report(error, { during: "pruning" }, error.message))),
        Effect.ensuring(Effect.andThen(isDue.close, Effect.sync(onRest))),
      ),
    );
    yield* Effect.forkScoped(supervised("pruning", round));

    const consider: Pruner["consider"] = (now, oldestHistory) => {
      if (!node.isActive()) return Infinity;
      // The node is awake, so something may have been written.
      oldest = Math.min(oldest ?? now, oldestHistory ?? Infinity);
      const dueAt = Math.max(pausedUntil, hasExpiredFollower(node.settings, now) ? now : oldest + ageMs);
      if (dueAt <= now) isDue.openUnsafe();
      return isDue.isOpen() ? Infinity : dueAt;
    };
    return { consider, isBusy: () => isDue.isOpen() };
  },
);
