import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { limits, pacing } from "../limits.ts";
import { Cascade } from "../machines/core/cascade.ts";
import { canonical } from "../machines/core/digest.ts";
import { type AnyEvent, type Entity, keyOf, type Message } from "../machines/core/entity.ts";
import { parkUnclaimed } from "../sql/claims.ts";
import { Database } from "../sql/database.ts";
import type { Fence } from "../sql/routines/write.ts";
import type { Claim } from "./claim.ts";
import { makeCommitter } from "./committer.ts";
import { Node } from "./node.ts";
import { toRow } from "./rows.ts";
import { UnitOfWork } from "./unit-of-work.ts";

/** What an actor can store: an event for its machine, the delivery of its oldest message, or just its letting go. */
export type Input =
  | { readonly type: "event"; readonly event: AnyEvent }
  | { readonly type: "deliver"; readonly message: Message }
  | { readonly type: "let go" };

export interface Stepped {
  readonly entity: Entity;
  readonly fence: Fence;
  /** Other entities changed too, and may have work now. */
  readonly spread: boolean;
}

/** Takes one step and stores it. Null means that nothing was stored, and that the actor must read its row again. */
export type Stepper = (
  claim: Claim,
  entity: Entity,
  input: Input,
  fenceFor: (after: Entity) => Fence,
  /** An earlier try lost a race, so this one queues for the lock: on a busy entity it could lose every race. */
  contended: boolean,
) => Effect.Effect<Stepped | null, MoorlineError>;

/** Whether what an actor meant to store, having seen `seen`, still makes sense for the entity as it now is. */
function stillApplies(input: Input, before: Entity, after: Entity): boolean {
  const [seen, now] = [before.pending, after.pending];
  if (input.type === "let go") return true;
  if (input.type === "deliver") return canonical(now.outbox[0]) === canonical(seen.outbox[0]);
  const { type } = input.event;
  if (type.endsWith(".starting")) return before.version === after.version;
  return type in seen.timers ? now.timers[type] === seen.timers[type] : now.call?.version === seen.call?.version;
}

export const makeStepper: Effect.Effect<Stepper, never, Config | Database | Node | Scope.Scope> = Effect.gen(
  function* () {
    const { poolSize, claimTtlMs } = yield* Config;
    const database = yield* Database;
    const node = yield* Node;
    const commit = yield* makeCommitter;
    // Half the pool is left for claims, renewals and commands.
    const common = Semaphore.makeUnsafe(Math.ceil(poolSize / 2));
    // An entity with strikes waits only behind its like. In the common queue of a node that is behind with its work,
    // it would still be waiting at the next death, and be parked for faults that are not its own.
    const suspects = Array.from({ length: limits.strikesMax }, () => Semaphore.makeUnsafe(1));
    const turnsFor = (strikes: number) => (strikes > 1 ? suspects[strikes] : undefined) ?? common;
    const idleMs = Math.ceil(claimTtlMs / 2);

    /** The message is applied and leaves the outbox in one transaction, so it is delivered exactly once. */
    const deliver = Effect.fnUntraced(function* (unit: UnitOfWork, sender: Entity) {
      const obstacle = unit.cascade.deliver(sender, unit.moment.now + pacing.undeliverableMs);
      if (obstacle === null) return yield* unit.send();
      const { kind, id, unreadable, why: cause } = obstacle;
      if (unreadable === "corrupt") yield* unit.run(parkUnclaimed, { tenant: unit.tenant, kind, id, cause });
    });

    /** Takes the locks that a step needs in a transaction of its own, and never waits long for one. */
    const stepUnderLock: Stepper = ({ tenant, announced, strikes }, entity, input, fenceFor, contended) =>
      database
        .transaction(
          Effect.fnUntraced(function* ({ run }) {
            const lockMs = contended ? pacing.commandPatienceMs : pacing.lockPatienceMs;
            const unit = new UnitOfWork(node.lifecycles, tenant, run, { lockMs, idleMs });
            const ref = { kind: entity.kind, id: entity.id };
            if (input.type === "deliver" && input.message.kind in node.lifecycles)
              yield* unit.lock([{ ...input.message, ensure: input.message.create !== undefined }]);
            yield* unit.lock([ref]);
            const current = unit.cascade.held(ref);
            if (!current || "unreadable" in current || !stillApplies(input, entity, current))
              return yield* Effect.as(unit.abandon(), null);
            if (input.type === "deliver") yield* deliver(unit, entity);
            else if (input.type === "event") yield* unit.send({ ...ref, event: input.event });
            else unit.cascade.setOutbox(ref, (outbox) => outbox);
            const after = unit.cascade.held(ref) as Entity;
            const fence = fenceFor(after);
            yield* unit.flush({ ref, fence });
            return { entity: after, fence, spread: true };
          }),
        )
        .pipe((step) => Effect.andThen(announced, turnsFor(strikes).withPermit(step)));

    /** A step that only changes its entity, and makes new ones, needs no lock: its version is checked as it is written. */
    const stepAlone: Stepper = (claim, entity, input, fenceFor, contended) => {
      const moment = node.moment();
      const cascade = new Cascade(node.lifecycles);
      cascade.load([], [entity]);
      if (input.type === "event") cascade.post({ kind: entity.kind, id: entity.id, event: input.event });
      else cascade.setOutbox(entity, (outbox) => outbox);
      const needed = cascade.advance(moment);
      const own = cascade.changes.get(keyOf(entity));
      if (own === undefined || needed.length + cascade.copies.length > 0)
        return stepUnderLock(claim, entity, input, fenceFor, contended);

      const fence = fenceFor(own.after);
      const rows = [...cascade.changes.values()].map((change) =>
        toRow(node.lifecycles, claim.tenant, change, moment.now, change === own ? fence : undefined),
      );
      const stepped = { entity: own.after, fence, spread: rows.length > 1 };
      const stored = Effect.map(commit(rows), (written) => (written ? stepped : null));
      // New work is safe without a notification of its own only under a claim whose expiry is watched.
      return rows.some(({ due, lane }) => (due ?? lane) !== undefined)
        ? Effect.andThen(claim.announced, stored)
        : stored;
    };

    return (claim, entity, input, fenceFor, contended) =>
      (contended || input.type === "deliver" ? stepUnderLock : stepAlone)(claim, entity, input, fenceFor, contended);
  },
);
