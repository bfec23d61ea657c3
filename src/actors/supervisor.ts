import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { delays, pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { dueAt, type Kind, kinds, type Ref } from "../machines/core/entity.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import { Database } from "../sql/database.ts";
import { prune } from "../sql/prune.ts";
import { claim } from "../sql/routines/claim.ts";
import { waitFor } from "./actor.ts";
import { poke } from "./claim.ts";
import { makePerformer, Performer } from "./handlers/index.ts";
import { metrics } from "./metrics.ts";
import { Node } from "./node.ts";
import { Signals } from "./signals.ts";
import { buryPredecessors, declareAbilities } from "./startup.ts";
import { makeStepper } from "./stepper.ts";
import { makeTroupe } from "./troupe.ts";

export interface Supervision {
  /** Looks once more, and returns when nothing that this node can do is due, and no actor does more than watch. */
  readonly quiet: (excused?: (ref: Ref) => boolean) => Effect.Effect<void, MoorlineError>;
  readonly setDrained: (drained: boolean) => void;
  readonly pulse: () => {
    readonly actors: number;
    readonly steps: number;
    readonly overdue: boolean;
    readonly failing: boolean;
  };
}

export type SupervisorNeeds = Config | Database | Node | Signals;

/**
 * Runs a supervisor until its scope closes. Start-up, a notification, a timer and a reconnect all ring the same bell,
 * and the answer is always the same: claim what is due, then sleep until the earliest due time.
 */
export const supervise: (
  except?: readonly Kind[],
) => Effect.Effect<Supervision, MoorlineError, SupervisorNeeds | Scope.Scope> = Effect.fnUntraced(function* (
  except = [],
) {
  const { claimTtlMs: ttlMs, historyMs } = yield* Config;
  const { run } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const formats = Object.fromEntries(
    kinds.filter((kind) => !except.includes(kind)).map((kind) => [kind, lifecycles[kind].format]),
  );
  const bell = Latch.makeUnsafe(true);
  const calm = Latch.makeUnsafe();
  const wake = () => void bell.openUnsafe();
  let backlog = new Set<string>();
  let scanning = false;
  let upsetAt = -Infinity;
  let overdue = false;
  let failures = 0;
  let lastFailure: MoorlineError | undefined;
  let steps = 0;
  const early = new Set<number>();
  let contractsChanged = true;

  const troupe = yield* makeTroupe(
    {
      node,
      run,
      step: yield* makeStepper,
      perform: (yield* Performer)(yield* makePerformer),
      onStep: ({ entity: { pending }, fence, spread }) => {
        if (spread || (!fence.keep && (pending.call !== null || dueAt(pending) !== null))) wake();
        if (spread || !fence.keep) signals.announce();
        steps++;
      },
      onUnanswered: () => {
        wake();
        signals.announce();
      },
      onRest: () => void calm.openUnsafe(),
      onRoom: () => {
        if (scanning || backlog.size > 0) wake();
      },
    },
    () => {
      upsetAt = performance.now();
      wake();
      signals.announce();
    },
  );

  const pokeAll = () => troupe.claims.forEach(poke);
  node.onContract = () => {
    contractsChanged = true;
    wake();
  };
  yield* signals.subscribe((signal) => {
    if (node.drained || signal.type === "change") return;
    const target = signal.type === "poke" ? troupe.claims.get(signal.epoch) : undefined;
    if (target !== undefined) poke(target);
    // The claim that a poke names may be on its way to us.
    else if (signal.type === "poke" && scanning) early.add(signal.epoch);
    else if (signal.type === "resync") pokeAll();
    if (signal.type !== "poke") wake();
  });

  /** Prunes if it is time, and says when it next will be. It waits until a good batch has come of age. */
  const pruneDue = Effect.fnUntraced(function* (oldest: number | null, now: number) {
    if (historyMs === null || oldest === null) return Infinity;
    const due = oldest + historyMs + Math.min(historyMs / 10, delays.orphanGraceMs);
    if (due > now) return due;
    const pruned = yield* run(prune, { olderThanMs: historyMs, limit: pacing.pruneBatchMax });
    yield* Metric.update(metrics.pruned, pruned);
    if (pruned > 0) wake();
    return now;
  });

  let rechecks = 0;
  /** One look at the schedule. Returns how long to wait for the next, unless the bell rings first. */
  const scan = Effect.gen(function* () {
    if (contractsChanged) yield* declareAbilities;
    contractsChanged = false;
    node.review();
    const askedAt = performance.now();
    const limit = pacing.claimBatchMax;
    const offer = node.offer(limit);
    const found = yield* run(claim, {
      node: node.id,
      ttlMs,
      limit,
      formats,
      ...offer,
      watchOwn: askedAt < upsetAt + 3 * ttlMs,
    });
    node.syncClock(found.now, askedAt);
    const wasActive = node.isActive();
    node.settings = found.settings;
    if (node.review()) wake();
    if (!wasActive && node.isActive()) pokeAll();

    const rows = found.rows ?? [];
    const announced = rows.length > 0 ? yield* signals.announceNow : Effect.void;
    for (const row of rows) troupe.start(row, askedAt, announced);
    if (early.size > 0) for (const claimed of troupe.claims.values()) if (early.has(claimed.epoch)) poke(claimed);
    early.clear();
    if (rows.length > 0) {
      yield* Metric.update(metrics.claims, rows.length);
      yield* Metric.update(metrics.takeovers, rows.filter(({ takeover }) => takeover).length);
    }

    backlog = new Set(found.backlog);
    overdue = (found.next ?? Infinity) < found.now - pacing.overdueMs;
    const next = Math.min(found.next ?? Infinity, yield* pruneDue(found.oldestHistory ?? null, found.now));
    const leftBehind = next <= found.now || [...backlog].some((lane) => node.room(lane) > 0);
    rechecks = leftBehind && rows.length === 0 ? rechecks + 1 : 0;
    if (!leftBehind) return next - node.now();
    // What is due and could not be claimed is locked by someone, and their rollback would notify nobody.
    if (rechecks > 1) return backoff(node.id, rechecks - 1, pacing.firstRecheckMs, pacing.lastRecheckMs);
    wake();
    return 0;
  });

  const round = Effect.gen(function* () {
    bell.closeUnsafe();
    scanning = !node.drained;
    const outcome = yield* Effect.result(node.drained ? Effect.succeed(Infinity) : scan);
    scanning = false;
    failures = outcome._tag === "Success" ? 0 : failures + 1;
    if (outcome._tag === "Success") {
      calm.openUnsafe();
      return yield* waitFor(bell, outcome.success);
    }
    lastFailure = outcome.failure;
    calm.openUnsafe();
    // The claim may have been made, and only its answer lost.
    upsetAt = performance.now();
    if (failures === 1 || failures > 4) yield* Effect.logWarning(outcome.failure.message);
    yield* Effect.sleep(backoff(node.id, failures, pacing.firstReconnectMs, pacing.lastReconnectMs));
  });

  const setDrained = (drained: boolean) => {
    node.drained = drained;
    node.review();
    if (drained) return;
    pokeAll();
    wake();
  };

  const quiet: Supervision["quiet"] = Effect.fnUntraced(function* (excused) {
    pokeAll();
    wake();
    while (bell.isOpen() || scanning || failures > 0 || troupe.isBusy(excused)) {
      calm.closeUnsafe();
      yield* calm.await;
      if (failures > 2 && lastFailure !== undefined) return yield* lastFailure;
    }
  });

  yield* declareAbilities;
  yield* buryPredecessors;
  const loop = yield* Effect.forkScoped(Effect.forever(round));
  yield* Effect.addFinalizer(() =>
    Effect.gen(function* () {
      const wasDrained = node.drained;
      setDrained(true);
      // A claim that is on its way gets its actor, which then lets go of it.
      calm.closeUnsafe();
      if (scanning) yield* waitFor(calm, pacing.echoMs);
      yield* Fiber.interrupt(loop);
      yield* troupe.dismiss;
      if (troupe.claims.size === 0) signals.announce();
      node.drained = wasDrained;
    }),
  );

  return { quiet, setDrained, pulse: () => ({ actors: troupe.claims.size, steps, overdue, failing: failures > 0 }) };
});

/** The node's own supervisor, or null in a process that only sends commands. */
export class Supervisor extends Context.Service<Supervisor, { readonly running: Supervision | null }>()(
  "moorline/Supervisor",
) {}
