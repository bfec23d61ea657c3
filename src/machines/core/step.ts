import { type AnyActorScope, type AnyMachineSnapshot, type AnyStateMachine, createEmptyActor } from "xstate";
import { refusal } from "../../errors.ts";
import type { Outgoing, PayloadCopy, Refusal } from "./chart.ts";
import type { AnyEvent, Call, Entity, Message, Moment } from "./entity.ts";
import { type Lifecycle, viewOf } from "./lifecycle.ts";

/** What one event does to one entity. */
interface Step {
  /** The very same object as before, if nothing changed. */
  readonly entity: Entity;
  readonly messages: readonly Message[];
  readonly copies: readonly PayloadCopy[];
}

interface Action {
  readonly type: string;
  readonly params: unknown;
}

const self = createEmptyActor();
const idle = () => {};

/**
 * XState's pure `transition()`, less the actor and the two actor systems that it makes and drops on each call.
 * These machines invoke and spawn nothing, so one inert actor serves for all of them.
 */
function transition(
  machine: AnyStateMachine,
  snapshot: AnyMachineSnapshot,
  event: AnyEvent & Moment,
): [AnyMachineSnapshot, Action[]] {
  const actions: Action[] = [];
  const scope: AnyActorScope = {
    self,
    system: self.system,
    id: "",
    sessionId: "",
    logger: idle,
    defer: idle,
    stopChild: idle,
    emit: idle,
    actionExecutor: (action) => void actions.push(action),
  };
  return [machine.transition(snapshot, event, scope), actions];
}

/**
 * Takes one transition, and turns XState's actions into data: timers to store, a call to make, messages to send.
 * Throws a `MoorlineError` when the machine refuses the event or has no transition for it.
 */
export function step(lifecycle: Lifecycle, before: Entity, event: AnyEvent, moment: Moment): Step {
  const snapshot = lifecycle.restore(before.state, before.context);
  const [next, actions] = transition(lifecycle.machine, snapshot, { ...event, now: moment.now, hooks: moment.hooks });
  if (next.status === "error") throw next.error;
  const status = lifecycle.status(viewOf(before));
  if (next === snapshot && actions.length === 0) {
    throw refusal("not_accepted", `${before.kind} ${before.id} is ${status}, and does not accept "${event.type}" now`);
  }

  const version = before.version + 1;
  const messages: Message[] = [];
  const copies: PayloadCopy[] = [];
  const timers = { ...before.pending.timers };
  const view = viewOf({ state: next.value, context: next.context });
  const isWanted = (type: string) => lifecycle.askers.get(type)?.some(view.is) === true;
  // A timer fires once and a call is answered once, whatever the machine makes of them.
  const answered = before.pending.call !== null && event.type.startsWith(`${before.pending.call.type}.`);
  let changed = next !== snapshot || answered || event.type in timers;
  let call =
    !answered && before.pending.call !== null && isWanted(before.pending.call.type) ? before.pending.call : null;
  delete timers[event.type];

  for (const { type, params } of actions) {
    if (type === "refuse") throw refusal((params as Refusal).code, (params as Refusal).message);
    else if (type === "ignore") continue;
    else if (type === "send") messages.push(...[params as Outgoing].flat().filter((message) => message !== null));
    else if (type === "copy") copies.push(params as PayloadCopy);
    else if (type === "xstate.cancel") delete timers[(params as { sendId: string }).sendId];
    else if (type === "xstate.raise") {
      const { id, delay } = params as { id: string; delay: number };
      if (Number.isFinite(delay)) timers[id] = moment.now + Math.ceil(delay);
      changed = true;
    } else if (isWanted(type)) {
      if (call !== null && call.type !== type) throw new Error(`${before.kind} asks for ${type} during ${call.type}`);
      call = { type, params: params as Call["params"], version, at: moment.now };
      changed = true;
    }
  }
  if (!changed) return { entity: before, messages, copies };

  const violation = lifecycle.violation?.(view);
  if (violation) throw new Error(`${before.kind} ${before.id} after ${event.type}: ${violation}`);
  const keptStatus = before.version > 0 && lifecycle.status(view) === status;
  const { stuckSince } = before;
  const isTrying = keptStatus && call !== null;
  const entity: Entity = {
    kind: before.kind,
    id: before.id,
    version,
    state: next.value,
    context: next.context,
    pending: { call, timers, outbox: before.pending.outbox },
    since: keptStatus ? before.since : moment.now,
    stuckSince: lifecycle.wait(view)?.stuck ? (stuckSince ?? moment.now) : isTrying ? stuckSince : undefined,
  };
  return { entity, messages, copies };
}
