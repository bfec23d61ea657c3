import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";

export const SignalContext = Schema.Struct({
  id: Schema.String,
  task: Schema.String,
  number: Schema.Int,
  key: Schema.String,
});
export type SignalContext = typeof SignalContext.Type;

export type SignalEvent = { type: "open" } | { type: "read"; run: string };
export type SignalTag = "ended";
export type SignalStatus = "unread" | "read";

declare module "../core/protocols.ts" {
  interface Protocols {
    signal: { context: SignalContext; event: SignalEvent; calls: Nothing; tag: SignalTag; status: SignalStatus };
  }
}

/** News for a task, as its run is given it. */
export interface Signal {
  readonly key: string;
  readonly text: string | null;
  /** Any JSON, or null. */
  readonly payload: unknown;
  /** When it was sent, in ISO 8601. */
  readonly at: string;
}

/** A task's signals are numbered from one, in the order in which they came. */
export function signalId(task: string, number: number): string {
  return derivedId("signal", task, number);
}

export function signalIds(task: string, after: number, upTo: number): string[] {
  return Array.from({ length: upTo - after }, (_, index) => signalId(task, after + index + 1));
}
