import type { Kind, Message } from "./core/entity.ts";
import type { ErrandProtocol } from "./errand/protocol.ts";
import type { HandoverProtocol } from "./handover/protocol.ts";
import type { LeaseProtocol } from "./lease/protocol.ts";
import type { MonitorProtocol } from "./monitor/protocol.ts";
import type { RunProtocol } from "./run/protocol.ts";
import type { SourceProtocol } from "./source/protocol.ts";
import type { SweepProtocol } from "./sweep/protocol.ts";
import type { TaskProtocol } from "./task/protocol.ts";
import type { WorkspaceProtocol } from "./workspace/protocol.ts";

/** For each kind: its context, the events that it can be sent, and the effects that it asks for. */
export interface Protocols {
  task: TaskProtocol;
  run: RunProtocol;
  monitor: MonitorProtocol;
  handover: HandoverProtocol;
  source: SourceProtocol;
  workspace: WorkspaceProtocol;
  lease: LeaseProtocol;
  sweep: SweepProtocol;
  errand: ErrandProtocol;
}

export type ContextOf<K extends Kind> = Protocols[K]["context"];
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
