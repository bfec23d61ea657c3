import { assign, not, setup } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects, ignore } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import { derivedId } from "../core/digest.ts";
import { type ChartOf, to, toNew } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import { driverFailures } from "../lease/failure.ts";
import { abandoned, newLease, nobody } from "../lease/protocol.ts";
import { spareKey } from "../lease/rules.ts";
import { gates } from "../limit/gates.ts";
import { PoolContext, type PoolEvent, type PoolMeta } from "./protocol.ts";

type NoCalls = Record<never, never>;

const shortfall = ({ terms, ready, coming }: PoolContext) => terms.size - ready.length - coming.length;

const chart = setup({
  types: {} as {
    context: PoolContext;
    input: PoolContext;
    events: ChartEvent<PoolEvent, NoCalls>;
    tags: "ended";
    meta: PoolMeta;
  },
  actions: declareEffects<NoCalls>(),
  guards: {
    isShort: ({ context }) => shortfall(context) > 0,
    isFull: ({ context: { terms, ready } }) => ready.length >= terms.size,
    isItsOwn: ({ context: { ready, coming }, event }) =>
      "lease" in event && [...ready, ...coming].includes(event.lease),
    couldNotBeMade: ({ event }) => event.type === "spare.gone" && event.failure !== null,
  },
  delays: {
    retry: ({ context }) => backoff(context.id, context.failures, delays.firstSetUpRetryMs, delays.lastRetryMs),
  },
});

const refill = chart.enqueueActions(({ context, event, enqueue }) => {
  const { id: pool, made, coming } = context;
  const { driver, spec, maxAgeMs: warmMs } = context.terms;
  const terms = { driver, spec, policy: "ephemeral", environment: "default", warmMs, stoppedMs: 0 } as const;
  // The time is part of an id because a pool that has been pruned can be set again, and counts from zero.
  const ids = Array.from({ length: shortfall(context) }, (_, index) =>
    derivedId("lease", pool, made + index, event.now),
  );
  const lease = (id: string) =>
    newLease({ id, terms, holder: nobody, host: null, reuseKey: null, workspacePath: null });
  enqueue({ type: "send", params: ids.map((id) => toNew("lease", { ...lease(id), pool }, { type: "open" })) });
  enqueue.assign({ coming: [...coming, ...ids], made: made + ids.length });
});

/** Lets go of the leases that new terms have no use for. */
const trim = chart.enqueueActions(({ context: { terms: was, ready, coming }, event, enqueue }) => {
  const terms = event.type === "set" ? event.terms : was;
  const kept =
    event.type === "set" && spareKey(terms) === spareKey(was) ? [...ready, ...coming].slice(0, terms.size) : [];
  const isKept = (id: string) => kept.includes(id);
  const settle = { type: "settle", run: nobody.run, settlement: abandoned, warm: null } as const;
  enqueue({ type: "send", params: [...ready, ...coming].flatMap((id) => (isKept(id) ? [] : to("lease", id, settle))) });
  enqueue.assign({ terms, ready: ready.filter(isKept), coming: coming.filter(isKept), failures: 0, failure: null });
});

const forget = chart.assign(({ context: { ready, coming }, event }) =>
  "lease" in event
    ? { ready: ready.filter((id) => id !== event.lease), coming: coming.filter((id) => id !== event.lease) }
    : {},
);

function wait({ context: { id, terms, ready, failure } }: View<PoolContext>): Wait {
  if (failure === null) return { reason: `${ready.length} of its ${terms.size} sandboxes are ready` };
  return { reason: driverFailures[failure].message, stuck: true, fix: ["retry", "pool", id] };
}

const machine = chart.createMachine({
  id: "pool",
  context: ({ input }) => input,
  initial: "removed",
  on: {
    set: { target: ".filling", actions: trim },
    remove: { target: ".removed", actions: trim },
    "spare.ready": [
      { guard: not("isItsOwn"), ...ignore },
      {
        actions: [
          forget,
          assign(({ context, event }) => ({ ready: [...context.ready, event.lease], failures: 0, failure: null })),
        ],
      },
    ],
    "spare.gone": [
      { guard: not("isItsOwn"), ...ignore },
      {
        guard: "couldNotBeMade",
        target: ".backing_off",
        actions: [forget, assign(({ event }) => ({ failure: event.failure }))],
      },
      { actions: forget },
    ],
  },
  states: {
    filling: {
      description: "Asks for as many sandboxes as it lacks",
      meta: { status: "filling", wait },
      always: [
        { guard: "isShort", actions: refill },
        { guard: "isFull", target: "full" },
      ],
    },
    backing_off: {
      description: "A sandbox could not be made",
      meta: { status: "filling", wait },
      after: { retry: { target: "filling", actions: assign({ failures: ({ context }) => context.failures + 1 }) } },
      on: { retry: "filling" },
    },
    full: { meta: { status: "full" }, always: { guard: not("isFull"), target: "filling" } },
    removed: { tags: "ended", meta: { status: "removed", history: true } },
  },
});

/** Keeps a number of fresh sandboxes ready, for runs of any tenant. */
export const poolChart: ChartOf<"pool"> = {
  name: "pool",
  rank: 1,
  machine,
  context: quickSchema(PoolContext),
  lookup: ({ context, tags }) => (tags.includes("ended") ? null : gates.pool(context.terms.driver)),
};
