import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { Signal } from "../../machines/signal/protocol.ts";
import { signalIds } from "../../machines/signal/protocol.ts";
import { readPayloads } from "../../sql/reads.ts";
import { relatives } from "../core/read.ts";

export function readSignals({ tenant, run }: Reader, ids: readonly string[]): Fx<Signal[]> {
  if (ids.length === 0) return Effect.succeed([]);
  return run(readPayloads, { tenant, kind: "signal", ids, name: "body" }) as Fx<Signal[]>;
}

/** The signals that the run with this key is woken with, oldest first, until it has reported. */
export function signalsOf(reader: Reader, task: string, key: string | null): Fx<Signal[]> {
  if (key === null) return Effect.succeed([]);
  return Effect.flatMap(relatives(reader, "monitor", [task]), ([monitor]) => {
    const signals = monitor?.context.signals;
    return readSignals(reader, signals?.readBy === key ? signalIds(task, signals.read, signals.sent) : []);
  });
}
