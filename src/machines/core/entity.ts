import type { StateValue } from "xstate";

/** Names an entity within a tenant. */
export interface Ref {
  readonly kind: string;
  readonly id: string;
}

export function keyOf({ kind, id }: Ref): string {
  return `${kind}/${id}`;
}

export interface AnyEvent {
  readonly type: string;
}

export interface Message extends Ref {
  readonly event: AnyEvent;
  /** The context to start from if the entity does not exist. */
  readonly create?: object;
  /** The snapshot format that `create` was written in. It is set when the message is stored, and 1 if it is not. */
  readonly format?: number;
  /** If the entity does not accept the event just now, it keeps it until it does. */
  readonly patient?: true;
  /** The entity cannot exist yet, so there is nothing to read or lock. */
  readonly fresh?: true;
  /** What is sent instead if the entity has been pruned. */
  readonly orElse?: Message;
}

/** A call that no actor makes. It waits in line, and is answered along with others when its turn comes. */
export interface InLine {
  readonly lane: string;
  /** Calls in one queue wait for the same thing, so if the first must wait, the rest are not looked at. */
  readonly queue: string;
  /** However long it waits, it is not overdue. */
  readonly isPatient: boolean;
}

/** An effect that is owed. It lasts for as long as the state that asked for it. */
export interface Call {
  readonly type: string;
  readonly params: { readonly lane: string } & Partial<InLine>;
  /** The entity's version when the call was asked for, which tells it from an earlier one of the same type. */
  readonly version: number;
  readonly at: number;
}

/** What an entity is waiting to do. */
export interface Pending {
  readonly call: Call | null;
  /** The due time of each `after` event. */
  readonly timers: Readonly<Record<string, number>>;
  /** Messages that could not be applied in the step that sent them, oldest first. */
  readonly outbox: readonly { readonly message: Message; readonly at: number }[];
  /** The events of patient messages that no state has accepted yet, oldest first. */
  readonly inbox?: readonly AnyEvent[] | undefined;
}

export interface Entity<Context = unknown, Tag extends string = string, Status extends string = string> extends Ref {
  /** Rises with every step. Zero until the first. */
  readonly version: number;
  readonly state: StateValue;
  readonly context: Context;
  readonly pending: Pending;
  /** What its active states declare. */
  readonly status: Status;
  readonly tags: readonly Tag[];
  /** When the status last changed. */
  readonly since: number;
  /** When it got stuck. A try that is under way does not end that. */
  readonly stuckSince?: number | undefined;
}

/** All that a step knows of the world beyond its entities. Every event carries it. */
export interface Moment {
  /** Epoch milliseconds by the database's clock. */
  readonly now: number;
  /** The hooks that the host has declared. */
  readonly hooks: readonly string[];
  /** The names of what may not be passed without asking, such as a limit. There are none by default. */
  readonly gates?: readonly string[] | undefined;
}

export const nothingPending: Pending = { call: null, timers: {}, outbox: [] };

export function earliestTimer({ timers }: Pending): { readonly type: string; readonly at: number } | null {
  let earliest = null;
  for (const [type, at] of Object.entries(timers)) if (earliest === null || at < earliest.at) earliest = { type, at };
  return earliest;
}

/** When any node next has something to do for the entity. Calls are not counted: they wait in their lane. */
export function dueAt(pending: Pending): number | null {
  const due = Math.min(earliestTimer(pending)?.at ?? Infinity, pending.outbox[0]?.at ?? Infinity);
  return due === Infinity ? null : due;
}
