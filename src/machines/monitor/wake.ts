import { assign } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { chart, raiseWithin, review } from "./chart.ts";
import { deliver, escalate, shortened, startKey } from "./rules.ts";

const giveUpWaking = (reason: string) =>
  chart.enqueueActions(({ context, event, enqueue }) =>
    enqueue({ type: "send", params: escalate(context, event, reason, false) }),
  );

const callOff = chart.enqueueActions(({ context, enqueue }) => {
  const key = startKey(context);
  if (key !== null) enqueue({ type: "send", params: to("task", context.id, { type: "unwake", key }) });
});

/** A wake that is delivered again also has what has come since. */
const giveSignals = chart.assign(({ context }) => ({
  signals: { ...context.signals, sent: context.signals.came, readBy: startKey(context) },
}));

/** One wake, from when it is stored until the run that it woke has reported. */
export const wakeRegion = chart.createStateConfig({
  initial: "idle",
  on: {
    wake: {
      target: ".sent",
      actions: assign({
        wake: ({ context: { id, number, signals }, event: { reason } }) => {
          const recovery =
            reason === "timed_out" || reason === "attempts_spent"
              ? ":recovery"
              : reason === "signalled"
                ? `:signal-${signals.sent}`
                : "";
          return { key: `task-wake:${shortened(id)}:${number}${recovery}`, reason, delivery: 1 };
        },
      }),
    },
    abandon: ".idle",
    clear: { guard: "hasWake", target: ".idle", actions: callOff },
    "run.ended": [
      { guard: ({ context, event }) => event.key === null || event.key !== startKey(context), ...ignore },
      { guard: ({ event }) => event.fate === "retried", ...ignore },
      { guard: "wasAnswered", target: ".idle", actions: raiseWithin({ type: "answered" }) },
      { guard: "isIneligible", target: ".idle" },
      {
        guard: "mayDeliverAgain",
        target: ".sent",
        actions: assign({ wake: ({ context: { wake } }) => wake && { ...wake, delivery: wake.delivery + 1 } }),
      },
      { target: ".idle", actions: giveUpWaking("every run woken by the monitor was lost before it reported") },
    ],
  },
  states: {
    idle: { entry: [assign({ wake: null }), review] },
    sent: {
      meta: { wait: ({ context }) => `its wake is out, and no run with the key ${startKey(context)} has the task yet` },
      entry: [giveSignals, send(({ context, event }) => deliver(context, event))],
      on: {
        "run.admitted": {
          guard: "isWokenRun",
          target: "taken",
          actions: assign({
            yields: ({ context: { yields, number }, event }) =>
              yields.map((entry) =>
                entry.fate === "fired" && entry.number === number && entry.agent === event.agent
                  ? { ...entry, fate: "admitted" as const }
                  : entry,
              ),
          }),
        },
        undeliverable: { target: "idle", actions: giveUpWaking("the monitor fell due, and no run could be started") },
      },
    },
    taken: { meta: { wait: "the run that it woke has not yet reported" } },
  },
});
