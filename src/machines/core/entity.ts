import type { StateValue } from "xstate";

/** Every kind of entity, with its place in the lock order. A task shares its lock with the kinds of rank 0. */
export const ranks = {
  task: 0,
  run: 0,
  monitor: 0,
  handover: 0,
  source: 1,
  workspace: 2,
  lease: 3,
  sweep: 4,
  errand: 5,
} as const;

/** A kind of entity. */
export type Kind = keyof typeof ranks;
export const kinds = Object.keys(ranks) as Kind[];

/** Names an entity within a tenant. */
export interface Ref {
  readonly kind: Kind;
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
  /** The entity cannot exist yet, so there is nothing to read or lock. */
  readonly fresh?: true;
  /** What is sent instead if the entity has been pruned. */
  readonly orElse?: Message;
}

/** An effect that is owed. It lasts for as long as the state that asked for it. */
export interface Call {
  readonly type: string;
  readonly params: { readonly lane: string };
  /** The entity's version when the call was asked for, which tells it from an earlier one of the same type. */
  readonly version: number;
  readonly at: number;
}

/** What an entity is waiting to do. */
interface Pending {
  readonly call: Call | null;
  /** The due time of each `after` event. */
  readonly timers: Readonly<Record<string, number>>;
  /** Messages that could not be applied in the step that sent them, oldest first. */
  readonly outbox: readonly { readonly message: Message; readonly at: number }[];
}

export interface Entity<Context = unknown> extends Ref {
  /** Rises with every step. Zero until the first. */
  readonly version: number;
  readonly state: StateValue;
  readonly context: Context;
  readonly pending: Pending;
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
