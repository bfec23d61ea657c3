import type { Entity, Message } from "./entity.ts";
import type { Chart } from "./lifecycle.ts";

/**
 * For each built-in kind: its context, its events, its effects, its tags and its statuses. A kind adds itself here
 * from its own `protocol.ts`, which gives every message to it, and every read of it, a type.
 */
export interface Protocols {}

/** A built-in kind of entity. */
export type Kind = keyof Protocols;

export type ContextOf<K extends Kind> = Protocols[K]["context"];
export type ChartOf<K extends Kind> = Chart<ContextOf<K>, Protocols[K]["tag"]> & { readonly name: K };
export type EntityOf<K extends Kind> = Entity<ContextOf<K>, Protocols[K]["tag"], Protocols[K]["status"]>;
type EventOf<K extends Kind> = Protocols[K]["event"];

/** A message to an entity that exists. */
export function to<K extends Kind>(kind: K, id: string, event: EventOf<K>): Message {
  return { kind, id, event };
}

/** A message to an entity that is made from `context` if it does not exist. */
export function toEnsured<K extends Kind>(kind: K, context: ContextOf<K>, event: EventOf<K>): Message {
  return { kind, id: context.id, event, create: context };
}

/** The first message to an entity whose id has never been used. */
export function toNew<K extends Kind>(kind: K, context: ContextOf<K>, event: EventOf<K>): Message {
  return { kind, id: context.id, event, create: context, fresh: true };
}
