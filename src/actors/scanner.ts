import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { type Kind, kinds } from "../machines/core/entity.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import { Database } from "../sql/database.ts";
import { prune } from "../sql/prune.ts";
import { claim } from "../sql/routines/claim.ts";
import { poke } from "./claim.ts";
import { metrics } from "./metrics.ts";
import { Node } from "./node.ts";
import { Signals } from "./signals.ts";
import type { Troupe } from "./troupe.ts";

/** A node's look at the schedule, and what it remembers from one look to the next. */
export interface Scanner {
  /** Claims what is due, and starts its actors. Returns how long to wait for the next look, if nothing wakes it first. */
  readonly scan: Effect.Effect<number, MoorlineError>;
  /** Passes a poke on to its actor, even if the claim that it names is still on its way here. */
  readonly poke: (epoch: number) => void;
  /** One of the node's own claims may have no actor, so for a while their expiry is watched too. */
  readonly distrustOwnClaims: () => void;
  /** Calls are waiting in a lane that the node serves. */
  readonly hasBacklog: () => boolean;
  readonly isOverdue: () => boolean;
}

export const makeScanner: (
  troupe: Troupe,
  except: readonly Kind[],
) => Effect.Effect<Scanner, never, Config | Database | Node | Signals> = Effect.fnUntraced(function* (troupe, except) {
  const { claimTtlMs: ttlMs, historyMs } = yield* Config;
  const { run } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const formats = Object.fromEntries(
    kinds.filter((kind) => !except.includes(kind)).map((kind) => [kind, lifecycles[kind].format]),
  );
  const limit = pacing.claimBatchMax;
  let earlyPokes: Set<number> | null = null;
  let backlog: readonly string[] = [];
  let distrustUntil = 0;
  let overdue = false;
  let rechecks = 0;

  /** Prunes one batch if a good many have come of age, and says when to prune next. */
  const pruneDue = Effect.fnUntraced(function* (oldest: number | null, now: number) {
    if (historyMs === null || oldest === null) return Infinity;
    const due = oldest + historyMs + Math.min(historyMs / 10, pacing.pruneSlackMs);
    if (due > now) return due;
    const pruned = yield* run(prune, { olderThanMs: historyMs, limit: pacing.pruneBatchMax });
    yield* Metric.update(metrics.pruned, pruned);
    if (pruned > 0) rechecks = 0;
    return now;
  });

  const scan = Effect.gen(function* () {
    node.review();
    const askedAt = performance.now();
    const poked = new Set<number>();
    earlyPokes = poked;
    const found = yield* run(claim, {
      node: node.id,
      ttlMs,
      limit,
      formats,
      ...node.offer(limit),
      watchOwn: askedAt < distrustUntil,
    });
    node.syncClock(found.now, askedAt);
    node.settings = found.settings;
    const servesOtherwise = node.review();
    if (servesOtherwise) troupe.claims.forEach(poke);

    const rows = found.rows ?? [];
    if (rows.length > 0) {
      rechecks = 0;
      // Every node wakes at a row's due time, and finds its claim then. Of a claim from a lane, they must be told.
      const announced = rows.some(({ queued }) => queued) ? yield* signals.announceNow : Effect.void;
      for (const row of rows) troupe.start(row, askedAt, announced);
      yield* Metric.update(metrics.claims, rows.length);
      yield* Metric.update(metrics.takeovers, rows.filter(({ takeover }) => takeover).length);
    }
    earlyPokes = null;
    poked.forEach(pokeClaim);

    backlog = found.backlog ?? [];
    overdue = (found.next ?? Infinity) < found.now - pacing.overdueMs;
    const next = Math.min(found.next ?? Infinity, yield* pruneDue(found.oldestHistory ?? null, found.now));
    if (servesOtherwise) return 0;
    if (next > found.now && !backlog.some((lane) => node.room(lane) > 0)) {
      rechecks = 0;
      return Math.max(1, next - node.now());
    }
    // What is due and could not be claimed, twice over, is locked by someone whose rollback would notify nobody.
    return ++rechecks <= 2 ? 0 : backoff(node.id, rechecks - 2, pacing.firstRecheckMs, pacing.lastRecheckMs);
  });

  function pokeClaim(epoch: number): void {
    const claimed = troupe.claims.get(epoch);
    if (claimed === undefined) earlyPokes?.add(epoch);
    else poke(claimed);
  }

  return {
    scan,
    poke: pokeClaim,
    distrustOwnClaims: () => {
      distrustUntil = performance.now() + 3 * ttlMs;
    },
    hasBacklog: () => backlog.length > 0,
    isOverdue: () => overdue,
  };
});
