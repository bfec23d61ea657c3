import { type AnyStateMachine, assign, or } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { chart, review } from "./chart.ts";
import { weigh } from "./rules.ts";
import { scheduleRegion } from "./schedule.ts";
import { signalsRegion } from "./signals.ts";
import { wakeRegion } from "./wake.ts";

const tellTask = (mayWake: boolean) =>
  chart.enqueueActions(({ context, enqueue, check }) =>
    enqueue({
      type: "send",
      params: to("task", context.id, { type: "monitor.changed", mayWake, hasNews: check("hasNewSignals") }),
    }),
  );

export const monitorMachine: AnyStateMachine = chart.createMachine({
  id: "monitor",
  context: ({ input }) => input,
  type: "parallel",
  states: { schedule: scheduleRegion, wake: wakeRegion, signals: signalsRegion },
  on: {
    "task.changed": { actions: [assign({ task: ({ event }) => event.task }), review] },
    review: [
      { guard: or(["isScheduled", "mayTimeOut", "isAwake", "hasNewSignals"]), actions: tellTask(true) },
      { actions: tellTask(false) },
    ],
    weigh: { actions: send(({ context, event }) => to("run", event.run, weigh(context, event.run))) },
    "run.admitted": ignore,
    undeliverable: ignore,
  },
});
