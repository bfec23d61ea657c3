import type { AnyMachineSnapshot } from "xstate";
import { refusal } from "../../errors.ts";
import type { Outgoing, PayloadCopy, Refusal } from "./chart.ts";
import { asStored, checkContext } from "./context.ts";
import type { AnyEvent, Call, Entity, Message, Moment, Ref } from "./entity.ts";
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

/** Whether an active state names the event, and has a transition for it whose guard holds. */
export function accepts(lifecycle: Lifecycle, entity: Entity, event: AnyEvent, { now, hooks }: Moment): boolean {
  if (!lifecycle.position(entity.state).events.has(event.type)) return false;
  const stamped = { ...event, now, hooks };
  return restore(lifecycle, entity).can(stamped);
}

/** Takes what a machine means to store through JSON if the host wrote it. The built-in kinds store only JSON. */
function storable(lifecycle: Lifecycle, { kind, id }: Ref, name: string, value: unknown): unknown {
  const stored = lifecycle.isOwn ? asStored(name, value) : { value };
  if ("problem" in stored) throw refusal("invalid_input", `${kind} ${id}: ${stored.problem}`);
  return stored.value;
}

/** The context that is written is one that can be read back. */
function contextOf(lifecycle: Lifecycle, before: Entity, next: AnyMachineSnapshot): unknown {
  if (next.context === before.context && before.version > 0) return before.context;
  const checked = checkContext(lifecycle.context, storable(lifecycle, before, "context", next.context));
  if ("problem" in checked) throw refusal("invalid_input", `${before.kind} ${before.id}: ${checked.problem}`);
  return checked.context;
}

/**
 * Takes one transition, and turns XState's actions into data: timers to store, a call to make, messages to send.
 * Throws a `MoorlineError` when the machine refuses the event or has no transition for it.
 * A host's own entity starts as XState would start it, from the `input` of its first event.
 */
export function step(lifecycle: Lifecycle, before: Entity, event: AnyEvent, moment: Moment): Step {
  const { kind, id, pending } = before;
  const snapshot = lifecycle.isOwn && before.version === 0 ? null : restore(lifecycle, before);
  const stamped = { ...event, now: moment.now, hooks: moment.hooks };
  const [next, actions] =
    snapshot?.status === "done" ? [snapshot, []] : transition(lifecycle.machine, snapshot, stamped);
  if (next.status === "error") throw next.error;
  if (next === snapshot && actions.length === 0) {
    throw refusal("not_accepted", `${kind} ${id} is ${before.status}, and does not accept "${event.type}" now`);
  }

  const version = before.version + 1;
  const position = lifecycle.position(next.value);
  const messages: Message[] = [];
  const copies: PayloadCopy[] = [];
  const timers = { ...pending.timers };
  // A timer fires once and a call is answered once, whatever the machine makes of them.
  const isAnswer = pending.call !== null && event.type.startsWith(`${pending.call.type}.`);
  let changed = next !== snapshot || isAnswer || event.type in timers;
  let call = !isAnswer && pending.call !== null && position.effects.has(pending.call.type) ? pending.call : null;
  delete timers[event.type];

  for (const { type, params } of actions) {
    if (lifecycle.effects.includes(type)) {
      // A state that was only passed through has withdrawn its call already.
      if (!position.effects.has(type)) continue;
      if (call !== null && call.type !== type) throw new Error(`${kind} asks for ${type} during ${call.type}`);
      const own = lifecycle.isOwn && { lane: needs.kind(kind), given: storable(lifecycle, before, type, params) };
      call = { type, params: own ?? (params as Call["params"]), version, at: moment.now };
      changed = true;
    } else if (type === "xstate.raise") {
      const { id: name, delay } = params as { id: string; delay: number | undefined };
      if (delay !== undefined && Number.isNaN(delay))
        throw new Error(`${kind} ${id}: the delay ${delayOf(name)} is NaN`);
      if (delay !== undefined && delay < Infinity) timers[name] = moment.now + Math.ceil(Math.max(delay, -moment.now));
      changed = true;
    } else if (type === "xstate.cancel") delete timers[(params as { sendId: string }).sendId];
    else if (type === "refuse") throw refusal((params as Refusal).code, (params as Refusal).message);
    else if (type === "send") messages.push(...[params as Outgoing].flat().filter((message) => message !== null));
    else if (type === "copy") copies.push(params as PayloadCopy);
    else if (type !== "ignore") throw new Error(`${kind} ${id} has the action ${type}, which nothing would carry out`);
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
