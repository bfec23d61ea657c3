import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Latch from "effect/Latch";
import type * as Scope from "effect/Scope";
import type { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import { dueAt, type Kind, type Ref } from "../machines/core/entity.ts";
import { Database } from "../sql/database.ts";
import { supervised } from "../troubles.ts";
import { waitFor } from "./actor.ts";
import { poke } from "./claim.ts";
import { makePerformer, Performer } from "./handlers/index.ts";
import { Node } from "./node.ts";
import { makePruner } from "./pruner.ts";
import { makeScanner, type Scanner } from "./scanner.ts";
import { Signals } from "./signals.ts";
import { buryPredecessors, declareAbilities } from "./startup.ts";
import { makeStepper } from "./stepper.ts";
import { makeTroupe, type Troupe } from "./troupe.ts";

interface Supervision {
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
  const { run } = yield* Database;
  const node = yield* Node;
  const signals = yield* Signals;
  const bell = Latch.makeUnsafe(true);
  /** Opened whenever the answer to "is it quiet?" may have changed. */
  const calm = Latch.makeUnsafe();
  const wake = () => void bell.openUnsafe();
  let scanning = false;
  let failed: { readonly times: number; readonly error: MoorlineError } | null = null;
  let contractsChanged = false;
  let steps = 0;

  const troupe: Troupe = yield* makeTroupe({
    node,
    run,
    fork: Effect.runForkWith(yield* Effect.context<never>()),
    step: yield* makeStepper,
    perform: (yield* Performer)(yield* makePerformer),
    onStep: ({ entity: { pending }, fence, spread }) => {
      steps++;
      if (spread || (!fence.keep && (pending.call !== null || dueAt(pending) !== null))) wake();
      if (spread || !fence.keep) signals.announce();
    },
    onUpset: () => {
      scanner.distrustOwnClaims();
      wake();
      signals.announce();
    },
    onRest: () => void calm.openUnsafe(),
    onRoom: () => {
      if (scanning || scanner.hasBacklog()) wake();
    },
  });
  const pruner = yield* makePruner(wake);
  const scanner: Scanner = yield* makeScanner(troupe, pruner, except);

  const rereadAll = () => {
    troupe.claims.forEach(poke);
    wake();
  };
  node.onContract = () => {
    contractsChanged = true;
    wake();
  };
  yield* signals.subscribe((signal) => {
    if (node.drained) return;
    if (signal.type === "work") wake();
    else if (signal.type === "poke") scanner.poke(signal.epoch);
    else if (signal.type === "resync") rereadAll();
  });

  const look = Effect.gen(function* () {
    if (node.drained) return Infinity;
    if (contractsChanged) yield* declareAbilities;
    contractsChanged = false;
    return yield* scanner.scan;
  });

  const round = Effect.gen(function* () {
    bell.closeUnsafe();
    scanning = true;
    const outcome = yield* Effect.result(look);
    scanning = false;
    failed = outcome._tag === "Success" ? null : { times: (failed?.times ?? 0) + 1, error: outcome.failure };
    const waitMs = outcome._tag === "Success" ? outcome.success : 0;
    if (waitMs === 0) wake();
    calm.openUnsafe();
    if (failed === null) return yield* waitFor(bell, waitMs === 0 ? Infinity : waitMs);
    // The claim may have been made, and only its answer lost.
    scanner.distrustOwnClaims();
    if (failed.times === 1 || failed.times > 4) yield* Effect.logWarning(failed.error.message);
    yield* Effect.sleep(backoff(node.id, failed.times, pacing.firstReconnectMs, pacing.lastReconnectMs));
  });

  /** A round that crashed may have made claims, and started no actor for them. */
  const stumble = () => {
    scanning = false;
    scanner.distrustOwnClaims();
    wake();
    calm.openUnsafe();
  };

  const setDrained = (drained: boolean) => {
    node.drained = drained;
    node.review();
    if (!drained) rereadAll();
  };

  const quiet: Supervision["quiet"] = Effect.fnUntraced(function* (excused) {
    rereadAll();
    while (bell.isOpen() || scanning || pruner.isBusy() || troupe.isBusy(excused)) {
      calm.closeUnsafe();
      yield* calm.await;
      if (failed !== null && failed.times > 2) return yield* failed.error;
    }
  });

  yield* declareAbilities;
  yield* buryPredecessors;
  const loop = yield* Effect.forkScoped(
    supervised(
      "the scan",
      Effect.onError(round, () => Effect.sync(stumble)),
    ),
  );
  yield* Effect.addFinalizer(() =>
    Effect.gen(function* () {
      const wasDrained = node.drained;
      setDrained(true);
      // A claim that is on its way gets its actor, which then lets go of it.
      const answered = Effect.suspend(() => {
        calm.closeUnsafe();
        return scanning ? calm.await : Effect.void;
      });
      yield* Effect.timeoutOption(Effect.repeat(answered, { while: () => scanning }), pacing.echoMs);
      yield* Fiber.interrupt(loop);
      yield* troupe.dismiss;
      signals.announce();
      node.drained = wasDrained;
    }),
  );

  const pulse = () => ({ actors: troupe.claims.size, steps, overdue: scanner.isOverdue(), failing: failed !== null });
  return { quiet, setDrained, pulse };
});

/** The node's own supervisor, or null in a process that only sends commands. */
export class Supervisor extends Context.Service<Supervisor, { readonly running: Supervision | null }>()(
  "moorline/Supervisor",
) {}
