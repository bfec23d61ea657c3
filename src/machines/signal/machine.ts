import { setup } from "xstate";
import type { ChartEvent, Nothing } from "../core/chart.ts";
import { declareEffects } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import type { ChartOf } from "../core/protocols.ts";
import type { Meta } from "../core/states.ts";
import type { SignalEvent, SignalStatus, SignalTag } from "./protocol.ts";
import { SignalContext } from "./protocol.ts";

const chart = setup({
  types: {} as {
    context: SignalContext;
    input: SignalContext;
    events: ChartEvent<SignalEvent, Nothing>;
    tags: SignalTag;
    meta: Meta<SignalContext, SignalTag, SignalStatus>;
  },
  actions: declareEffects<Nothing>(),
});

/** One piece of news for a task. What it says is a payload, and the task's monitor does the waking. */
export const signalChart: ChartOf<"signal"> = {
  name: "signal",
  rank: 0,
  machine: chart.createMachine({
    id: "signal",
    context: ({ input }) => input,
    initial: "new",
    states: {
      new: { meta: { status: "unread" }, on: { open: "unread" } },
      unread: { on: { read: "read" } },
      read: { tags: "ended", meta: { history: true } },
    },
  }),
  context: quickSchema(SignalContext),
  leader: ({ task }) => ({ kind: "task", id: task }),
};
