import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { signalChart } from "../../machines/signal/machine.ts";
import { titlesIn } from "../core/titles.ts";
import { explanationOf } from "../core/view.ts";
import { defineKind } from "../define.ts";
import type { SignalCommands } from "./commands.ts";
import { makeSignals } from "./commands.ts";
import { readSignals } from "./reading.ts";

const schema = explanationOf("signal", {
  status: Schema.Literals(["unread", "read"]),
  taskId: Schema.String,
  key: Schema.String,
  text: Schema.NullOr(Schema.String),
  payload: Schema.Unknown,
});

export const signal = defineKind({
  ...signalChart,
  about: "News for a task, such as a CI result. It is read once a run that was woken with it has reported.",
  view: {
    schema,
    actions: [],
    caption: ({ context: { key } }) => ({ title: key }),
    titles: (signals, reader) =>
      titlesIn(reader, { kind: "signal", ids: signals.map(({ id }) => id), name: "body", path: ["text"] }),
    details: ({ id, context: { task, key } }, reader) =>
      Effect.map(readSignals(reader, [id]), ([body]) => ({
        taskId: task,
        key,
        text: body?.text ?? null,
        payload: body?.payload ?? null,
      })),
  },
  commands: ({ gateway }): { readonly signals: SignalCommands } => ({ signals: makeSignals(gateway) }),
});
