import { assign } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { chart, raiseWithin, review } from "./chart.ts";
import type { MonitorContext } from "./protocol.ts";
import { someRun } from "./protocol.ts";
import { deliver, escalate, shortened, startKey } from "./rules.ts";

const noRun = ({ wake }: MonitorContext) =>
  wake?.reason === "signalled"
    ? "a signal came, and no run could be started for it; start one, and the signal follows"
    : "the monitor fell due, and no run could be started";

const allLost = ({ wake }: MonitorContext) =>
  `every run woken by ${wake?.reason === "signalled" ? "a signal" : "the monitor"} was lost before it reported`;

const giveUpWaking = (reason: (context: MonitorContext) => string) =>
  chart.enqueueActions(({ context, event, enqueue }) =>
    enqueue({ type: "send", params: escalate(context, event, reason(context), false) }),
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
        wake: ({ context: { id, number, signals }, event: { reason, unscheduled } }) => {
          const recovery =
            reason === "timed_out" || reason === "attempts_spent"
              ? ":recovery"
              : reason === "signalled"
                ? `:signal-${signals.wakes}`
                : "";
          return {
            key: `task-wake:${shortened(id)}:${number}${recovery}`,
            reason,
            delivery: 1,
            ...(unscheduled && { unscheduled }),
          };
        },
      }),
    },
    abandon: ".idle",
    clear: { guard: "mayCallOff", target: ".idle", actions: callOff },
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
      { target: ".idle", actions: giveUpWaking(allLost) },
    ],
  },
  states: {
    idle: { entry: [assign({ wake: null }), review] },
    sent: {
      meta: { wait: ({ context }) => `its wake is out, and no run with the key ${startKey(context)} has the task yet` },
      entry: [giveSignals, send(({ context, event }) => deliver(context, event))],
      // The host will start no run for a task that is finished, and this wake would stand in the way of any later one.
      always: { guard: "isNewsTooLate", target: "idle" },
      on: {
        "run.admitted": {
          guard: "isWokenRun",
          target: "taken",
          actions: assign({
            task: ({ context: { task }, event }) => task && { ...task, owner: event.run ?? someRun },
            yields: ({ context: { yields, number }, event }) =>
              yields.map((entry) =>
                entry.fate === "fired" && entry.number === number && entry.agent === event.agent
                  ? { ...entry, fate: "admitted" as const }
                  : entry,
              ),
          }),
        },
        undeliverable: { target: "idle", actions: giveUpWaking(noRun) },
      },
    },
    taken: { meta: { wait: "the run that it woke has not yet reported" } },
  },
});
