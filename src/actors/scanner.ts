import * as Effect from "effect/Effect";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Interruption } from "../machines/core/chart.ts";
import { Database } from "../sql/database.ts";
import { claimInTurn, timers } from "../sql/routines/claim-in-turn.ts";
import type { ActorSet } from "./actor-set.ts";
import { makeChore } from "./chores.ts";
import type { Usher } from "./hosted.ts";
import { Lanes } from "./lanes.ts";
import { metrics } from "./metrics.ts";
import { Node } from "./node.ts";
import type { Pruner } from "./pruner.ts";
import { Rota } from "./rota.ts";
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
  readonly isUshering: () => boolean;
}

interface Parts {
  readonly actorSet: ActorSet;
  readonly lanes: Lanes;
  readonly pruner: Pruner;
  readonly ushers: readonly Usher[];
  /** The kinds that it leaves alone. */
  readonly except: readonly string[];
  readonly onRest: () => void;
}

export const makeScanner: (
  parts: Parts,
) => Effect.Effect<Scanner, never, Config | Database | Node | Signals | Scope.Scope> = Effect.fnUntraced(function* ({
  actorSet: { start, actors },
  lanes,
  pruner,
  ushers,
  except,
  onRest,
}) {
  const { claimTtlMs: ttlMs } = yield* Config;
  const { run } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const formats = Object.fromEntries(
    Object.values(node.lifecycles).flatMap(({ name, format }) => (except.includes(name) ? [] : [[name, format]])),
  );
  const limit = pacing.claimBatchMax;
  const lines = ushers.flatMap((usher) => usher.lanes);
  const ushering = yield* Effect.forEach(ushers, (usher) =>
    Effect.map(
      makeChore(
        "admission",
        Effect.suspend(() => usher.round(formats)),
        onRest,
      ),
      (chore) => ({ ...chore, ...usher }),
    ),
  );
  /** For each lane that has a backlog, and for the timers if they have one. */
  const rotas = new Map<string, Rota>();
  let backlog: readonly string[] = [];
  let distrustUntil = 0;
  let crowded = false;
  let overdue = false;
  let rechecks = 0;

  const scan = Effect.gen(function* () {
    const askedAt = node.uptime();
    const { isCrowded, ...offer } = lanes.offer(limit);
    crowded = isCrowded;
    // A backlog of timers waits in the schedule, where tenants take turns, and not in this process, where they do not.
    const isSwamped = rotas.has(timers) && [...actors.values()].filter((actor) => !actor.isResting()).length > limit;
    const found = yield* run(claimInTurn, {
      node: node.id,
      ttlMs,
      limit: isSwamped ? pacing.swampedBatchMax : limit,
      places: Object.fromEntries(Array.from(rotas, ([lane, rota]) => [lane, rota.places()])),
      lines,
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
      if (rows.some(({ lane }) => lane !== timers)) signals.announce();
      yield* Metric.update(metrics.claims, rows.length);
      yield* Metric.update(metrics.takeovers, rows.filter(({ takeover }) => takeover).length);
    }

    for (const usher of ushering)
      if (usher.hasChores() || found.backlog?.some((lane) => usher.lanes.includes(lane))) usher.ask();
    backlog = found.backlog?.filter((lane) => !lines.includes(lane)) ?? [];
    const contended = (found.next ?? Infinity) <= found.now ? [...backlog, timers] : backlog;
    for (const lane of rotas.keys()) if (!contended.includes(lane)) rotas.delete(lane);
    for (const lane of contended) {
      const rota = rotas.get(lane) ?? new Rota();
      rota.note(rows.filter((row) => row.lane === lane));
      rotas.set(lane, rota);
    }

    overdue = (found.next ?? Infinity) < found.now - pacing.overdueMs;
    const next = Math.min(found.next ?? Infinity, pruner.consider(found.now, found.oldestHistory ?? null));
    const hasRoom = backlog.some((lane) => lanes.hasRoom(lane, null));
    if (isSwamped && !hasRoom) return pacing.announceMs;
    if (next > found.now && !hasRoom) {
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
    isUshering: () => ushering.some(({ isBusy }) => isBusy()),
  };
});
