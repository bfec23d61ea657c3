import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Config } from "../config.ts";
import { closed, type Fx } from "../errors.ts";
import { pacing } from "../limits.ts";
import type { Entity } from "../machines/core/entity.ts";
import { receiptsOf, withHead } from "../sql/commit-rows.ts";
import { Database } from "../sql/database.ts";
import { commit } from "../sql/routines/commit.ts";
import type { Run } from "../sql/statement.ts";
import type { Load } from "./loading.ts";
import { makeSharedReads } from "./loading.ts";
import { LockingUnit } from "./locking-unit.ts";
import { Node } from "./node.ts";
import { OptimisticUnit } from "./optimistic-unit.ts";
import type { Proposed, Proposing } from "./proposing.ts";
import { makeProposing } from "./proposing.ts";
import { Recent } from "./recent.ts";
import { Signals } from "./signals.ts";
import { makeTakeTogether, type TakeTogether } from "./together.ts";
import type { StepBody } from "./under-locks.ts";
import { makeUnderLocks } from "./under-locks.ts";

const gaveUp = Symbol("gave up");
type Decided<A> = { readonly value: A } | typeof gaveUp;

const make = Effect.gen(function* () {
  const node = yield* Node;
  const recent = new Recent();
  const reads = yield* makeSharedReads(recent);
  const { turns, propose, takeWith, noteLocked } = yield* makeProposing(recent);

  /**
   * Only a write checks what was read. So a refusal, a replay or a defect may have come of reading a mixture of
   * moments, and stands only if nothing was read. Otherwise it is left to be found again under locks.
   */
  const decide = <A>(unit: OptimisticUnit, body: StepBody<A>): Fx<Decided<A>> =>
    Effect.matchCauseEffect(
      Effect.suspend(() => body(unit)),
      {
        onSuccess: (value) =>
          Effect.succeed(unit.gaveUp || unit.cascade.changes.size + unit.receipts.length === 0 ? gaveUp : { value }),
        onFailure: (cause) =>
          Cause.hasInterrupts(cause) || !(unit.gaveUp || unit.premises.size > 0)
            ? Effect.failCause(cause)
            : Effect.succeed(gaveUp),
      },
    );

  const withoutLocks = <A>(
    tenant: string,
    body: StepBody<A>,
    own: Entity | null,
    refusals = 0,
    waits = 0,
    turn?: string,
  ): Fx<Decided<A>> => {
    const once = Effect.suspend(() => {
      const unit = new OptimisticUnit(node, tenant, { recent: node.knowsTheTime() ? recent : null, reads });
      if (own !== null) unit.hold(own, recent.get(tenant, own));
      return Effect.flatMap(
        decide(unit, body),
        (decided): Fx<Decided<A> | Exclude<Proposed, "written">> =>
          decided === gaveUp
            ? Effect.succeed(gaveUp)
            : Effect.map(propose(unit, turn !== undefined), (proposed) =>
                proposed === "written" ? decided : proposed,
              ),
      );
    });
    return Effect.flatMap(turn === undefined ? once : turns.inTurn(turn, once), (outcome) => {
      // What a refused step had read has been forgotten, so the next try reads afresh. An actor would bring the same entity.
      if (outcome === "refused")
        return own === null && refusals + 1 < pacing.optimisticTries
          ? withoutLocks(tenant, body, own, refusals + 1, waits, turn)
          : Effect.succeed(gaveUp);
      if (outcome === gaveUp || "value" in outcome) return Effect.succeed(outcome);
      return waits < pacing.turnsMax
        ? withoutLocks(tenant, body, own, refusals, waits + 1, outcome.behind)
        : Effect.succeed(gaveUp);
    });
  };

  const underLocks = yield* makeUnderLocks(noteLocked);
  let isClosed = false;
  yield* Effect.addFinalizer(() => Effect.sync(() => void (isClosed = true)));

  const take = <A>(tenant: string, body: StepBody<A>, own?: Entity): Fx<A> =>
    Effect.flatMap(withoutLocks(tenant, body, own ?? null), (outcome) => {
      if (outcome !== gaveUp) return Effect.succeed(outcome.value);
      return isClosed ? Effect.fail(closed()) : underLocks(tenant, body, own ? "actor" : "command");
    });

  /** If all that the step needs is remembered, one statement locks, checks and writes it. */
  const takeIn = Effect.fnUntraced(function* <A>(run: Run, tenant: string, body: StepBody<A>) {
    const guess = new OptimisticUnit(node, tenant, { recent: node.knowsTheTime() ? recent : null, reads: null });
    const decided = yield* decide(guess, body);
    if (decided !== gaveUp) {
      const assumed = { settings: guess.rules, now: node.now() };
      const rows = withHead(guess.rows(), { waits: true, assumed, receipts: receiptsOf([guess]) });
      for (const row of rows) recent.forget(row);
      const askedAt = node.uptime();
      const { refused, settings, now } = yield* run(commit, rows);
      node.syncClock(now, askedAt);
      if (settings !== null) node.learn(settings);
      if (refused.length === 0) return decided.value;
    }
    const unit = new LockingUnit(node.lifecycles, tenant, run);
    return yield* Effect.tap(body(unit), () => {
      for (const { after } of unit.cascade.changes.values()) recent.forget({ tenant, kind: after.kind, id: after.id });
      return Effect.uninterruptible(unit.flush());
    }).pipe(Effect.onError(() => Effect.ignore(unit.abandon())));
  });

  return { recent, load: reads.load, take, takeIn, takeWith, together: yield* makeTakeTogether(noteLocked) };
});

/**
 * The one way in which entities change. A step, be it a command's or an actor's, reads without locks, decides, and
 * joins a shared commit that checks all that it read. Only if that fails is it taken again, under locks.
 */
export class Steps extends Context.Service<
  Steps,
  {
    readonly recent: Recent;
    readonly load: Load;
    /** An actor brings its `own` entity. */
    readonly take: <A>(tenant: string, body: StepBody<A>, own?: Entity) => Fx<A>;
    /** The same in the host's transaction. */
    readonly takeIn: <A>(run: Run, tenant: string, body: StepBody<A>) => Fx<A>;
    readonly together: TakeTogether;
    readonly takeWith: Proposing["takeWith"];
  }
>()("moorline/Steps") {
  static readonly layer: Layer.Layer<Steps, never, Config | Database | Node | Signals> = Layer.effect(Steps, make);
}
