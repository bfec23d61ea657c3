import type { AnyMachineSnapshot } from "xstate";
import { refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { Outgoing, PayloadCopy, Refusal } from "./chart.ts";
import { contextOf, orRefuse, runMachine } from "./checks.ts";
import { asStoredExactly } from "./context.ts";
import type { AnyEvent, Call, Entity, Message, Moment } from "./entity.ts";
import { engineActions } from "./flaws.ts";
import { needs } from "./lanes.ts";
import type { Lifecycle } from "./lifecycle.ts";
import { waitOf } from "./lifecycle.ts";
import { delayOf } from "./timers.ts";
import { transition } from "./transition.ts";

/** What one event does to one entity. */
interface Step {
  /** The very same object as before, if nothing changed. */
  readonly entity: Entity;
  readonly messages: readonly Message[];
  readonly copies: readonly PayloadCopy[];
}

function restore(lifecycle: Lifecycle, { state, context }: Entity): AnyMachineSnapshot {
  return { ...lifecycle.position(state).snapshot, context };
}

/** A built-in kind's events carry the moment. A host's reach its machine as they were sent. */
function stamp({ isOwn }: Lifecycle, event: AnyEvent, { now, hooks, gates }: Moment): AnyEvent & Partial<Moment> {
  return isOwn ? event : { ...event, now, hooks, gates };
}

/** Whether an active state names the event, and has a transition for it whose guard holds. */
export function accepts(lifecycle: Lifecycle, entity: Entity, event: AnyEvent, moment: Moment): boolean {
  if (!lifecycle.position(entity.state).events.has(event.type)) return false;
  return runMachine(lifecycle, entity, () => restore(lifecycle, entity).can(stamp(lifecycle, event, moment)));
}

/** Whether an event would change an entity. Only if it leads to no other state must the step be taken to find out. */
export function wouldChange(lifecycle: Lifecycle, entity: Entity, event: AnyEvent, moment: Moment): boolean {
  if (!lifecycle.position(entity.state).events.has(event.type)) return false;
  try {
    const chosen = lifecycle.machine.getTransitionData(restore(lifecycle, entity), stamp(lifecycle, event, moment));
    if (chosen.length === 0) return false;
    return (
      chosen.every(({ target }) => target !== undefined) || step(lifecycle, entity, event, moment).entity !== entity
    );
  } catch {
    return false;
  }
}

/**
 * Whether a host's machine took an event that changed nothing. As in XState, a timer whose guard fails is spent, and
 * an empty transition takes an effect's result. The built-in kinds say so with the action `ignore`.
 */
function letsPass({ isOwn, machine }: Lifecycle, { pending }: Entity, snapshot: AnyMachineSnapshot, event: AnyEvent) {
  if (!isOwn || snapshot.status === "done") return false;
  if (Object.hasOwn(pending.timers, event.type)) return true;
  return answers(event, pending.call) ? machine.getTransitionData(snapshot, event).length > 0 : snapshot.can(event);
}

function answers({ type }: AnyEvent, call: Call | null): boolean {
  return call !== null && type.startsWith(`${call.type}.`);
}

/**
 * Takes one transition, and turns XState's actions into data: timers to store, a call to make, messages to send.
 * Throws a `MoorlineError` when the machine refuses the event or has no transition for it.
 * A host's own entity starts as XState would start it, from the `input` of its first event.
 */
export function step(lifecycle: Lifecycle, before: Entity, event: AnyEvent, moment: Moment): Step {
  const { kind, id, pending } = before;
  const snapshot = lifecycle.isOwn && before.version === 0 ? null : restore(lifecycle, before);
  const stamped = stamp(lifecycle, event, moment);
  const [next, actions] =
    snapshot?.status === "done"
      ? [snapshot, []]
      : runMachine(lifecycle, before, () => transition(lifecycle.machine, snapshot, stamped));
  if (next.status === "error") throw next.error;
  if (next === snapshot && actions.length === 0 && !letsPass(lifecycle, before, next, event)) {
    throw refusal("not_accepted", `${kind} ${id} is ${before.status}, and does not accept "${event.type}" now`);
  }

  const version = before.version + 1;
  const position = lifecycle.position(next.value);
  const messages: Message[] = [];
  const copies: PayloadCopy[] = [];
  const timers = { ...pending.timers };
  // A timer fires once and a call is answered once, whatever the machine makes of them.
  const isAnswer = answers(event, pending.call);
  let changed = next !== snapshot || isAnswer || Object.hasOwn(timers, event.type);
  let call = !isAnswer && pending.call !== null && position.effects.has(pending.call.type) ? pending.call : null;
  delete timers[event.type];

  for (const { type, params } of actions) {
    if (lifecycle.effects.includes(type)) {
      // A state that was only passed through has withdrawn its call already.
      if (!position.effects.has(type)) continue;
      if (call !== null && call.type !== type) throw new Error(`${kind} asks for ${type} during ${call.type}`);
      const given = lifecycle.isOwn && orRefuse(before, asStoredExactly(`${type}'s params`, params));
      const own = given && { lane: needs.kind(kind), given: given.value };
      call = { type, params: own ?? (params as Call["params"]), version, at: moment.now };
      changed = true;
    } else if (type === "xstate.raise") {
      const { id: name, delay } = params as { id: string; delay: number | undefined };
      if (delay !== undefined && delayOf(name) === null)
        throw new Error(`${kind} ${id} raises an event with a delay; use after, with a named delay`);
      if (delay !== undefined && Number.isNaN(delay))
        throw new Error(`${kind} ${id}: the delay ${delayOf(name)} is NaN`);
      if (delay !== undefined && delay < limits.delayMsMax)
        timers[name] = moment.now + Math.ceil(Math.max(delay, -moment.now));
      changed = true;
    } else if (type === "xstate.cancel") delete timers[(params as { sendId: string }).sendId];
    else if (lifecycle.isOwn || !engineActions.includes(type))
      throw new Error(`${kind} ${id} has the action ${type}, which nothing would carry out`);
    else if (type === "refuse") throw refusal((params as Refusal).code, (params as Refusal).message);
    else if (type === "send") messages.push(...[params as Outgoing].flat().filter((message) => message !== null));
    else if (type === "copy") copies.push(params as PayloadCopy);
  }
  if (!changed) return { entity: before, messages, copies };

  const view = { context: contextOf(lifecycle, before, next), tags: position.tags };
  const status = position.status(view);
  const entity = {
    kind,
    id,
    version,
    state: position.state,
    context: view.context,
    pending: { call, timers, outbox: pending.outbox, inbox: next.status === "done" ? undefined : pending.inbox },
    status,
    tags: view.tags,
    since: status === before.status ? before.since : moment.now,
    stuckSince: status === before.status && call !== null ? before.stuckSince : undefined,
  };
  const violation = lifecycle.violation?.(entity);
  if (violation) throw new Error(`${kind} ${id} after ${event.type}: ${violation}`);
  if (waitOf(lifecycle, entity)?.stuck) entity.stuckSince = before.stuckSince ?? moment.now;
  return { entity, messages, copies };
}
