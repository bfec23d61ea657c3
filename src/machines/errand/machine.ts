import { assign, setup } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, effects, handlingEveryResult, ignore } from "../core/chart.ts";
import { defineLifecycle, type Lifecycle } from "../core/lifecycle.ts";
import { type ErrandCalls, ErrandContext, type ErrandEvent } from "./protocol.ts";

const chart = setup({
  types: {} as { context: ErrandContext; input: ErrandContext; events: ChartEvent<ErrandEvent, ErrandCalls> },
  actions: effects<ErrandCalls>(),
  delays: {
    retry: ({ context }) => backoff(context.id, context.failures, delays.firstSetUpRetryMs, delays.lastRetryMs),
  },
});

const states = chart.createStateConfig({
  initial: "new",
  on: { open: ignore },
  states: {
    new: { on: { open: "performing" } },
    performing: {
      entry: { type: "perform", params: ({ context: { lane, job, input } }) => ({ lane, job, input }) },
      on: {
        "perform.done": "done",
        "perform.failed": { target: "waiting", actions: assign({ failures: ({ context }) => context.failures + 1 }) },
        discard: "done",
      },
    },
    waiting: { after: { retry: "performing" }, on: { retry: "performing", discard: "done" } },
    done: {},
  },
});

/** A side job that must happen at least once, and must not hold up the entity that caused it. */
export const errand: Lifecycle<ErrandContext> = defineLifecycle({
  kind: "errand",
  machine: chart.createMachine({
    id: "errand",
    context: ({ input }) => input,
    ...handlingEveryResult<ErrandCalls>()(states),
  }),
  context: ErrandContext,
  statuses: ["pending", "done"],
  status: ({ is }) => (is("done") ? "done" : "pending"),
  isHistory: ({ is }) => is("done"),
  wait: ({ context, is }) => {
    if (is("done")) return null;
    if (context.failures === 0) return { reason: `${context.job} is due` };
    return { reason: `${context.job} has failed`, stuck: true, fix: ["retry", "errand", context.id] };
  },
});
