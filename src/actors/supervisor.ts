import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { Database } from "../sql/database.ts";
import { supervised } from "../troubles.ts";
import type { ActorSet } from "./actor-set.ts";
import { makeActorSet } from "./actor-set.ts";
import { makeAlarm } from "./alarm.ts";
import { makeChore } from "./chores.ts";
import type { Claim } from "./claim.ts";
import { Hosted } from "./hosted.ts";
import { Lanes } from "./lanes.ts";
import { awaitWithin } from "./latches.ts";
import { metrics } from "./metrics.ts";
import { Node } from "./node.ts";
import { makePerformer, Performer, Ushering } from "./performer.ts";
import { makePruner } from "./pruner.ts";
import { makeScanner, type Scanner } from "./scanner.ts";
import { Signals } from "./signals.ts";
import { declareAbilities, expireDeadClaims } from "./startup.ts";
import { makeStepper } from "./stepper.ts";
import { Steps } from "./steps.ts";

interface Supervision {
  /** Looks once more, and returns when nothing that this node can do is due, and no actor does more than watch. */
  readonly quiet: (excused?: (claim: Claim) => boolean) => Effect.Effect<void, MoorlineError>;
  readonly setDrained: (drained: boolean) => void;
  readonly fibers: ActorSet["fibers"];
  readonly pulse: () => {
    readonly actors: number;
    readonly steps: number;
    readonly overdue: boolean;
    readonly failing: boolean;
  };
}

export type SupervisorNeeds = Config | Database | Node | Signals | Steps | Hosted;

/**
 * Runs a supervisor until its scope closes. Start-up, a notification, a timer and a reconnect all open the same latch,
 * and the answer is always the same: claim what is due, then sleep until the earliest due time.
 */
export const supervise: (
  except?: readonly string[],
) => Effect.Effect<Supervision, MoorlineError, SupervisorNeeds | Scope.Scope> = Effect.fnUntraced(function* (
  except = [],
) {
  const { run } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const steps = yield* Steps;
  const kinds = Object.values(yield* Hosted);
  const ushers = kinds.flatMap(({ usher }) => usher ?? []);
  const isUshering = yield* Ushering;
  const lines = { needs: () => ushers.flatMap((usher) => usher.lanes.map((name) => ({ name }))) };
  const lanes = new Lanes(node, yield* Config, isUshering ? kinds : [...kinds, lines]);
  const wakeUp = Latch.makeUnsafe(true);
  /** Opened whenever the answer to "is it quiet?" may have changed. */
  const progressed = Latch.makeUnsafe();
  const wake = () => void wakeUp.openUnsafe();
  const onRest = () => void progressed.openUnsafe();
  const services = yield* Effect.context<never>();
  const alarm = yield* makeAlarm(wake);
  /** Claims that commits are on their way to take. */
  let reserved = 0;
  let scanning = false;
  let failed: { readonly times: number; readonly error: MoorlineError } | null = null;
  let abilitiesChanged = false;
  let stepsTaken = 0;

  const actorSet: ActorSet = yield* makeActorSet({
    node,
    lanes,
    run,
    load: steps.load,
    fork: Effect.runForkWith(services),
    step: yield* makeStepper,
    perform: (yield* Performer)(yield* makePerformer),
    onStep: () => {
      stepsTaken++;
    },
    onUncertain: () => onUncertain(),
    onRest,
    onRoom: () => {
      if (scanning || scanner.hasBacklog()) wake();
    },
  });
  const pruner = yield* makePruner(wake);
  const scanner: Scanner = yield* makeScanner({
    actorSet,
    lanes,
    pruner,
    except,
    ushers: isUshering ? ushers : [],
    onRest,
  });
  const tidyAll = Effect.forEach(kinds, ({ tidy }) => tidy ?? Effect.void);
  const tidying = yield* makeChore("tidying", Effect.as(tidyAll, Infinity), onRest);
  tidying.ask();

  const rereadAll = () => {
    for (const actor of actorSet.actors.values()) actor.poke();
    wake();
  };
  const review = () => {
    if (lanes.review()) rereadAll();
  };
  node.onRules = () => {
    review();
    tidying.ask();
  };
  node.onAbilities = () => {
    abilitiesChanged = true;
    review();
    wake();
  };
  lanes.review();

  const onUncertain = () => {
    scanner.distrustOwnClaims();
    wake();
    signals.announce();
  };
  yield* steps.takeWith({
    reserve: (lane, tenant) => {
      // What was waiting in the lane comes first.
      const mayTake = !except.length && lanes.serves(lane, tenant) && !scanner.isWaitedIn(lane);
      const vacate = mayTake ? lanes.take(lane, tenant) : null;
      if (vacate === null) return null;
      reserved++;
      return () => {
        vacate();
        // Its actor is about to be started, and nobody may find the node at rest in between.
        queueMicrotask(() => {
          reserved--;
          if (scanner.hasBacklog()) wake();
          progressed.openUnsafe();
        });
      };
    },
    start: (claim, entity, askedAt) => {
      metrics.claims.updateUnsafe(1, services);
      actorSet.start(claim, entity, askedAt);
    },
    expect: alarm.expect,
    onUncertain,
  });
  yield* signals.subscribe((signal) => {
    if (node.drained) return;
    if (signal.type === "work") wake();
    else if (signal.type === "poke") actorSet.poke(signal.epoch);
    else if (signal.type === "resync") rereadAll();
  });

  const look = Effect.gen(function* () {
    if (node.drained) return Infinity;
    if (abilitiesChanged) yield* declareAbilities;
    abilitiesChanged = false;
    return yield* scanner.scan;
  });

  const round = Effect.gen(function* () {
    wakeUp.closeUnsafe();
    scanning = true;
    const outcome = yield* Effect.result(look);
    scanning = false;
    failed = outcome._tag === "Success" ? null : { times: (failed?.times ?? 0) + 1, error: outcome.failure };
    const waitMs = outcome._tag === "Success" ? outcome.success : 0;
    if (waitMs === 0) wake();
    progressed.openUnsafe();
    if (failed === null) return yield* awaitWithin(wakeUp, waitMs === 0 ? Infinity : waitMs);
    // The claim may have been made, and only its answer lost.
    scanner.distrustOwnClaims();
    if (failed.times === 1 || failed.times > 4) yield* Effect.logWarning(failed.error.message);
    yield* Effect.sleep(backoff(node.id, failed.times, pacing.firstReconnectMs, pacing.lastReconnectMs));
  });

  /** A round that crashed may have made claims, and started no actor for them. */
  const afterCrash = () => {
    scanning = false;
    scanner.distrustOwnClaims();
    wake();
    progressed.openUnsafe();
  };

  const setDrained = (drained: boolean) => {
    node.drained = drained;
    lanes.review();
    if (!drained) rereadAll();
  };

  const quiet: Supervision["quiet"] = Effect.fnUntraced(function* (excused) {
    for (const usher of ushers) usher.forgive();
    rereadAll();
    while (
      wakeUp.isOpen() ||
      scanning ||
      reserved > 0 ||
      alarm.ringNow() ||
      pruner.isBusy() ||
      tidying.isBusy() ||
      scanner.isUshering() ||
      actorSet.isBusy(excused)
    ) {
      progressed.closeUnsafe();
      yield* progressed.await;
      if (failed !== null && failed.times > 2) return yield* failed.error;
    }
  });

  yield* declareAbilities;
  yield* expireDeadClaims;
  const loop = yield* Effect.forkScoped(
    supervised(
      "the scan",
      Effect.onError(round, () => Effect.sync(afterCrash)),
    ),
  );
  yield* Effect.addFinalizer(() =>
    Effect.gen(function* () {
      const wasDrained = node.drained;
      setDrained(true);
      // A claim that is on its way gets its actor, which then lets go of it.
      const isClaiming = () => scanning || reserved > 0;
      const answered = Effect.suspend(() => {
        progressed.closeUnsafe();
        return isClaiming() ? progressed.await : Effect.void;
      });
      yield* Effect.timeoutOption(Effect.repeat(answered, { while: isClaiming }), pacing.echoMs);
      yield* Fiber.interrupt(loop);
      yield* actorSet.dismiss;
      signals.announce();
      node.drained = wasDrained;
    }),
  );

  const pulse = () => ({
    actors: actorSet.actors.size,
    steps: stepsTaken,
    overdue: scanner.isOverdue(),
    failing: failed !== null,
  });
  return { quiet, setDrained, pulse, fibers: actorSet.fibers };
});

/** The node's own supervisor, or null in a process that only sends commands. */
export class Supervisor extends Context.Service<Supervisor, { readonly running: Supervision | null }>()(
  "moorline/Supervisor",
) {}
