import { assign, setup } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects, handlingEveryResult, ignore, send } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import type { ChartOf } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import type { ErrandMeta, ErrandTag } from "./protocol.ts";
import { carriedBy, type ErrandCalls, ErrandContext, type ErrandEvent } from "./protocol.ts";

const chart = setup({
  types: {} as {
    context: ErrandContext;
    input: ErrandContext;
    events: ChartEvent<ErrandEvent, ErrandCalls>;
    tags: ErrandTag;
    meta: ErrandMeta;
  },
  actions: declareEffects<ErrandCalls>(),
  delays: {
    retry: ({ context }) => backoff(context.id, context.failures, delays.firstSetUpRetryMs, delays.lastRetryMs),
  },
});

function wait({ context: { id, job, failures } }: View<ErrandContext>): Wait {
  return failures === 0
    ? { reason: `${job} is due` }
    : { reason: `${job} has failed`, stuck: true, fix: ["retry", "errand", id] };
}

const states = chart.createStateConfig({
  initial: "new",
  meta: { status: "pending" },
  on: { open: ignore },
  states: {
    new: { on: { open: "performing" } },
    performing: {
      meta: { wait },
      entry: { type: "perform", params: ({ context: { lane, job, input } }) => ({ lane, job, input }) },
      on: {
        "perform.done": { target: "done", actions: send(({ context }) => carriedBy(context)) },
        "perform.failed": { target: "waiting", actions: assign({ failures: ({ context }) => context.failures + 1 }) },
        discard: "done",
      },
    },
    waiting: { meta: { wait }, after: { retry: "performing" }, on: { retry: "performing", discard: "done" } },
    done: { tags: "ended", meta: { status: "done", history: true } },
  },
});

/** A side job that must happen at least once, and must not hold up the entity that caused it. */
export const errandChart: ChartOf<"errand"> = {
  name: "errand",
  rank: 5,
  isSideJob: true,
  machine: chart.createMachine({
    id: "errand",
    context: ({ input }) => input,
    ...handlingEveryResult<ErrandCalls>()(states),
  }),
  context: quickSchema(ErrandContext),
};
