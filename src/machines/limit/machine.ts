import { assign, setup } from "xstate";
import { type ChartEvent, declareEffects } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import type { ChartOf } from "../core/protocols.ts";
import { gates } from "./gates.ts";
import { LimitContext, type LimitEvent, type LimitMeta } from "./protocol.ts";

type NoCalls = Record<never, never>;

const chart = setup({
  types: {} as {
    context: LimitContext;
    input: LimitContext;
    events: ChartEvent<LimitEvent, NoCalls>;
    tags: "ended";
    meta: LimitMeta;
  },
  actions: declareEffects<NoCalls>(),
  guards: { setsAnything: ({ event }) => Object.values(event.terms).some((most) => most !== null) },
});

/** How much may run at once in one scope. It only says so: runs and leases wait for it in their own charts. */
export const limitChart: ChartOf<"limit"> = {
  name: "limit",
  rank: 6,
  machine: chart.createMachine({
    id: "limit",
    context: ({ input }) => input,
    initial: "cleared",
    on: {
      set: [
        { guard: "setsAnything", target: ".in_force", actions: assign(({ event }) => event.terms) },
        { target: ".cleared", actions: assign(({ event }) => event.terms) },
      ],
    },
    states: {
      in_force: { meta: { status: "in_force" } },
      cleared: { tags: "ended", meta: { status: "cleared", history: true } },
    },
  }),
  context: quickSchema(LimitContext),
  lookup: ({ context: { running, leases } }) => (running === null && leases === null ? null : gates.limits),
};
