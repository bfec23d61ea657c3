import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Gateway, Operation } from "../../actors/gateway.ts";
import { UnitOfWork } from "../../actors/unit-of-work.ts";
import { refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { derivedId, digest } from "../../machines/core/digest.ts";
import { to } from "../../machines/core/protocols.ts";
import { Id, text } from "../../machines/core/text.ts";
import type { Signal } from "../../machines/signal/protocol.ts";
import { signalId } from "../../machines/signal/protocol.ts";
import { iso, serialize } from "../../scalars.ts";

export const SendSignal = Schema.Struct({
  taskId: Id,
  /** Sending again with the same task and key is a replay. */
  key: Id,
  /** For the agent to read. */
  text: Schema.optional(text(1, limits.signalTextCharsMax)),
  /** Any JSON. */
  payload: Schema.optional(Schema.Unknown),
});

export interface SignalCommands {
  /** Gives a task news, such as a CI result or a person's reply. It is woken when it is next free, with all that has gathered. */
  readonly send: Operation<typeof SendSignal, { readonly signalId: string; readonly replayed: boolean }>;
}

const sendSignal = Effect.fnUntraced(function* (
  { taskId, key, text: words, payload = null }: typeof SendSignal.Type,
  unit: UnitOfWork,
) {
  const json = yield* serialize("payload", { payload });
  if (Buffer.byteLength(json) > limits.signalBytesMax)
    return yield* refusal("limit_exceeded", `payload: is over the limit of ${limits.signalBytesMax} bytes`);
  const said = { key, text: words ?? null, payload: (JSON.parse(json) as { payload?: unknown }).payload ?? null };

  yield* unit.get("task", taskId);
  const receipt = derivedId("signal", key);
  const [id, fingerprint] = (yield* unit.receipt(taskId, receipt))?.split(" ") ?? [];
  if (id !== undefined) {
    if (fingerprint === digest(said)) return { signalId: id, replayed: true };
    return yield* refusal(
      "idempotency_conflict",
      "that key was used for a signal that said something else; use a new key",
    );
  }

  yield* unit.send(to("task", taskId, { type: "signal", key }));
  const made = signalId(taskId, (yield* unit.get("monitor", taskId)).context.signals.came);
  unit.storePayload(
    { kind: "signal", id: made },
    "body",
    JSON.stringify({ ...said, at: iso(unit.moment.now) } satisfies Signal),
  );
  unit.storeReceipt(taskId, receipt, `${made} ${digest(said)}`);
  return { signalId: made, replayed: false };
});

export function makeSignals({ command }: Gateway): SignalCommands {
  return { send: command(SendSignal, sendSignal) };
}
