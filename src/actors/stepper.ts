import { takeWhile } from "effect/Array";
import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import { pacing } from "../limits.ts";
import { canonical } from "../machines/core/digest.ts";
import type { Ref } from "../machines/core/entity.ts";
import { type AnyEvent, type Entity, type Message } from "../machines/core/entity.ts";
import { parkUnclaimed } from "../sql/claims.ts";
import type { Fence } from "../sql/routines/write.ts";
import type { Claim } from "./claim.ts";
import type { WithPayloads } from "./hosted.ts";
import { Node } from "./node.ts";
import { OptimisticUnit } from "./optimistic-unit.ts";
import { Steps } from "./steps.ts";
import { UnitOfWork } from "./unit-of-work.ts";

/** What an actor can store: an event for its machine, the delivery of its oldest message, or just its letting go. */
export type Input =
  | { readonly type: "event"; readonly event: AnyEvent }
  | { readonly type: "deliver"; readonly message: Message }
  | { readonly type: "let go" };

export interface Stepped {
  readonly entity: Entity;
  readonly fence: Fence;
}

/** Takes one step and stores it. Null means that nothing was stored, and that the actor must read its row again. */
export type Stepper = (
  claim: Claim,
  entity: Entity,
  input: Input,
  fenceFor: (after: Entity) => Fence,
) => Fx<Stepped | null>;

/** Whether what an actor meant to store, having seen `seen`, still makes sense for the entity as it now is. */
function stillApplies(input: Input, before: Entity, after: Entity): boolean {
  const [seen, now] = [before.pending, after.pending];
  if (input.type === "let go" || before === after) return true;
  if (input.type === "deliver") return canonical(now.outbox[0]) === canonical(seen.outbox[0]);
  const { type } = input.event;
  if (type.endsWith(".starting")) return before.version === after.version;
  return type in seen.timers ? now.timers[type] === seen.timers[type] : now.call?.version === seen.call?.version;
}

const targetOf = ({ kind, id, create }: Message) => ({ kind, id, ensure: create !== undefined });

/** What a result has under `payloads` is stored beside its entity, and reaches neither its machine nor its journal. */
function apply(unit: UnitOfWork, { kind, id }: Ref, event: AnyEvent & WithPayloads): Fx<void> {
  if (!("payloads" in event)) return unit.send({ kind, id, event });
  const { payloads, ...rest } = event;
  for (const [name, body] of Object.entries(payloads ?? {}))
    unit.storePayload({ kind, id }, name, JSON.stringify(body));
  return unit.send({ kind, id, event: rest });
}

/** The oldest message is applied and leaves the outbox in one commit, so it is delivered exactly once. */
const deliver = Effect.fnUntraced(function* (unit: UnitOfWork, sender: Ref) {
  const obstacle = unit.cascade.deliver(sender, unit.moment.now + pacing.undeliverableMs);
  if (obstacle === null) return yield* unit.send();
  const { kind, id, unreadable, why: cause } = obstacle;
  if (unreadable === "corrupt") yield* unit.run(parkUnclaimed, { tenant: unit.tenant, kind, id, cause });
});

const deliverDue = Effect.fnUntraced(function* (unit: UnitOfWork, sender: Ref) {
  const outbox = () => (unit.cascade.held(sender) as Entity).pending.outbox;
  const due = takeWhile(outbox().slice(0, pacing.deliveriesPerStepMax), ({ at }) => at <= unit.moment.now);
  yield* unit.lock(due.map(({ message }) => targetOf(message)));
  for (const { message } of due) {
    if (outbox()[0]?.message !== message || unit.cascade.obstacleTo(message) !== null) return;
    yield* deliver(unit, sender);
  }
});

/** With no locks there is no order to keep, so what the step has sent up that order can arrive in the same commit. */
function deliverAtOnce(unit: UnitOfWork): Fx<void> {
  const senders = [...unit.cascade.changes.values()].filter(({ after }) => after.pending.outbox.length > 0);
  return Effect.forEach(senders, ({ after }) => deliverDue(unit, after), { discard: true });
}

function take(unit: UnitOfWork, ref: Ref, input: Input): Fx<void> {
  if (input.type === "deliver") return deliver(unit, ref);
  if (input.type === "event") return apply(unit, ref, input.event);
  return Effect.sync(() => unit.cascade.setOutbox(ref, (outbox) => outbox));
}

export const makeStepper: Effect.Effect<Stepper, never, Node | Steps> = Effect.gen(function* () {
  const node = yield* Node;
  const steps = yield* Steps;

  return ({ tenant }, entity, input, fenceFor) => {
    const ref = { kind: entity.kind, id: entity.id };

    const conclude = (unit: UnitOfWork): Fx<Stepped> => {
      const after = unit.cascade.held(ref) as Entity;
      const fence = fenceFor(after);
      unit.claimed = { ref, fence };
      return Effect.succeed({ entity: after, fence });
    };

    const decide = (unit: UnitOfWork): Fx<Stepped | null> => {
      const current = unit.cascade.held(ref);
      if (!current || "unreadable" in current || !stillApplies(input, entity, current)) return Effect.succeed(null);
      // Under locks the time is the database's own, and the actor's clock may have been ahead of it.
      if (input.type === "event" && (current.pending.timers[input.event.type] ?? 0) > unit.moment.now)
        return Effect.succeed(null);
      const mayDeliver = unit instanceof OptimisticUnit && node.isActive();
      return Effect.flatMap(take(unit, ref, input), () =>
        mayDeliver ? Effect.flatMap(deliverAtOnce(unit), () => conclude(unit)) : conclude(unit),
      );
    };

    const body = (unit: UnitOfWork) => {
      if (input.type !== "deliver" && unit.cascade.held(ref) !== undefined) return decide(unit);
      const target = input.type === "deliver" ? unit.lock([targetOf(input.message)]) : Effect.void;
      return Effect.flatMap(Effect.andThen(target, unit.lock([ref])), () => decide(unit));
    };
    return steps.take(tenant, body, entity);
  };
});
