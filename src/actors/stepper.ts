import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import { Cascade } from "../machines/core/cascade.ts";
import type { AnyEvent, Entity, Message } from "../machines/core/entity.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import { parkUnclaimed } from "../sql/claims.ts";
import { Database } from "../sql/database.ts";
import type { Fence } from "../sql/routines/write.ts";
import type { Claim } from "./claim.ts";
import { makeCommitter } from "./committer.ts";
import { Node } from "./node.ts";
import { toRow } from "./rows.ts";
import { deciding, UnitOfWork } from "./unit-of-work.ts";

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
) => Effect.Effect<Stepped | null, MoorlineError>;

export const makeStepper: Effect.Effect<Stepper, never, Config | Database | Node | Scope.Scope> = Effect.gen(
  function* () {
    const { poolSize, claimTtlMs } = yield* Config;
    const database = yield* Database;
    const node = yield* Node;
    const commit = yield* makeCommitter;
    // Half the pool is left for claims, renewals and commands.
    const turns = Semaphore.makeUnsafe(Math.ceil(poolSize / 2));
    const timeouts = { lockMs: pacing.lockPatienceMs, idleMs: Math.ceil(claimTtlMs / 2) };

    /** The message is applied and leaves the outbox in one transaction, so it is delivered exactly once. */
    const deliver = Effect.fnUntraced(function* (unit: UnitOfWork, sender: Entity, message: Message) {
      const { kind, id } = message;
      const target = unit.cascade.held(message);
      if (target && "unreadable" in target) {
        const cause = "its snapshot is corrupt";
        if (target.unreadable === "corrupt") yield* unit.run(parkUnclaimed, { tenant: unit.tenant, kind, id, cause });
        const at = unit.moment.now + pacing.undeliverableMs;
        const isForTarget = (entry: { message: Message }) => entry.message.kind === kind && entry.message.id === id;
        return unit.cascade.setOutbox(sender, (outbox) => [
          ...outbox.filter((entry) => !isForTarget(entry)),
          ...outbox.filter(isForTarget).map((entry) => ({ ...entry, at })),
        ]);
      }
      unit.cascade.setOutbox(sender, (outbox) => outbox.slice(1));
      if (target || message.create) yield* unit.send(message);
    });

    /** A step that reaches other entities takes their locks in a transaction of its own, and never waits long for one. */
    const stepWithOthers: Stepper = ({ tenant, announced }, entity, input, fenceFor) =>
      database
        .transaction(
          Effect.fnUntraced(function* ({ run }) {
            const unit = new UnitOfWork(tenant, run, database.channel, timeouts);
            const ref = { kind: entity.kind, id: entity.id };
            if (input.type === "deliver")
              yield* unit.lock([{ ...input.message, ensure: input.message.create !== undefined }]);
            if ((yield* unit.find(ref.kind, ref.id))?.version !== entity.version)
              return yield* Effect.as(unit.abandon(), null);
            if (input.type === "deliver") yield* deliver(unit, entity, input.message);
            else if (input.type === "event") yield* unit.send({ ...ref, event: input.event });
            const after = unit.cascade.held(ref) as Entity;
            const fence = fenceFor(after);
            yield* unit.flush({ ref, fence });
            return { entity: after, fence, spread: true };
          }),
        )
        .pipe((step) => Effect.andThen(announced, turns.withPermit(step)));

    return Effect.fnUntraced(function* (claim, entity, input, fenceFor) {
      if (input.type === "deliver") return yield* stepWithOthers(claim, entity, input, fenceFor);
      const moment = { now: node.now(), hooks: node.settings.hooks ?? [] };
      const cascade = new Cascade(lifecycles);
      cascade.load([], [entity]);
      if (input.type === "event") cascade.post({ kind: entity.kind, id: entity.id, event: input.event });
      else cascade.setOutbox(entity, (outbox) => outbox);
      const needed = yield* deciding(() => cascade.advance(moment));
      const [change, ...others] = cascade.changes.values();
      if (change === undefined || needed.length + others.length > 0)
        return yield* stepWithOthers(claim, entity, input, fenceFor);

      // A step that stays within its entity needs no lock: the version that it was made against is checked as it is written.
      const fence = fenceFor(change.after);
      const row = toRow(claim.tenant, change, moment.now, fence);
      // New work is safe without a notification of its own only under a claim whose expiry is watched.
      if (row.due !== null || row.lane !== null) yield* claim.announced;
      return (yield* commit(row)) ? { entity: change.after, fence, spread: false } : null;
    });
  },
);
