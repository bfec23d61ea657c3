import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Interruption } from "../machines/core/chart.ts";
import { Database } from "../sql/database.ts";
import { claim } from "../sql/routines/claim.ts";
import type { ActorSet } from "./actor-set.ts";
import { Lanes } from "./lanes.ts";
import { metrics } from "./metrics.ts";
import { Node } from "./node.ts";
import type { Pruner } from "./pruner.ts";
import { fromRow } from "./rows.ts";
import { Signals } from "./signals.ts";

/** A node's look at the schedule, and what it remembers from one look to the next. */
export interface Scanner {
  /** Claims what is due, and starts its actors. Returns how long to wait for the next look, if nothing wakes it first. */
  readonly scan: Effect.Effect<number, MoorlineError>;
  /** One of the node's own claims may have no actor, so for a while their expiry is watched too. */
  readonly distrustOwnClaims: () => void;
  /** Calls are, or may be, waiting in a lane that the node serves. */
  readonly hasBacklog: () => boolean;
  readonly isWaitedIn: (lane: string) => boolean;
  readonly isOverdue: () => boolean;
}

export const makeScanner: (
  actorSet: ActorSet,
  lanes: Lanes,
  pruner: Pruner,
  except: readonly string[],
) => Effect.Effect<Scanner, never, Config | Database | Node | Signals> = Effect.fnUntraced(function* (
  { start },
  lanes,
  pruner,
  except,
) {
  const { claimTtlMs: ttlMs } = yield* Config;
  const { run } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const formats = Object.fromEntries(
    Object.values(node.lifecycles).flatMap(({ name, format }) => (except.includes(name) ? [] : [[name, format]])),
  );
  const limit = pacing.claimBatchMax;
  let backlog: readonly string[] = [];
  let distrustUntil = 0;
  let crowded = false;
  let overdue = false;
  let rechecks = 0;

  const scan = Effect.gen(function* () {
    const askedAt = node.uptime();
    const { isCrowded, ...offer } = lanes.offer(limit);
    crowded = isCrowded;
    const found = yield* run(claim, {
      node: node.id,
      ttlMs,
      limit,
      formats,
      ...offer,
      watchOwn: askedAt < distrustUntil,
    });
    node.syncClock(found.now, askedAt);
    node.learn(found.settings);

    const rows = found.rows ?? [];
    if (rows.length > 0) {
      rechecks = 0;
      for (const row of rows) {
        const { tenant, kind, id, epoch, strikes } = row;
        const claim = { tenant, kind, id, epoch, strikes, interrupted: row.doubt as Interruption | null };
        start(claim, fromRow(node.lifecycles, row), askedAt, row.takeover);
      }
      // Other nodes must watch a claim's expiry. They wake at a row's due time anyway, but a lane's rows have none.
      if (rows.some(({ queued }) => queued)) signals.announce();
      yield* Metric.update(metrics.claims, rows.length);
      yield* Metric.update(metrics.takeovers, rows.filter(({ takeover }) => takeover).length);
    }

    backlog = found.backlog ?? [];
    overdue = (found.next ?? Infinity) < found.now - pacing.overdueMs;
    const next = Math.min(found.next ?? Infinity, pruner.consider(found.now, found.oldestHistory ?? null));
    if (next > found.now && !backlog.some((lane) => lanes.hasRoom(lane, null))) {
      rechecks = 0;
      // Those that wait in a full lane may be another tenant's, for whom a call that stalls makes room.
      const stalls = backlog.map((lane) => Math.max(lanes.nextStallInMs(lane), pacing.announceMs));
      return Math.max(1, Math.min(next - node.now(), ...stalls));
    }
    // What is due and could not be claimed, twice over, is locked by someone whose rollback would notify nobody.
    return ++rechecks <= 2 ? 0 : backoff(node.id, rechecks - 2, pacing.firstRecheckMs, pacing.lastRecheckMs);
  });

  return {
    scan,
    distrustOwnClaims: () => {
      distrustUntil = node.uptime() + 3 * ttlMs;
    },
    hasBacklog: () => backlog.length > 0 || crowded,
    isWaitedIn: (lane: string) => backlog.includes(lane),
    isOverdue: () => overdue,
  };
});
