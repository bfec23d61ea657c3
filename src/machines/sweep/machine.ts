import { assign, setup } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects, handlingEveryResult, ignore, until } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import { lane } from "../core/lanes.ts";
import type { ChartOf } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import { orWriteOff } from "../core/write-off.ts";
import { driverFailures } from "../lease/failure.ts";
import { driverNeeds } from "../lease/needs.ts";
import { holding } from "../limit/demand.ts";
import type { SweepMeta, SweepTag } from "./protocol.ts";
import { type SweepCalls, SweepContext, type SweepEvent } from "./protocol.ts";

const chart = setup({
  types: {} as {
    context: SweepContext;
    input: SweepContext;
    events: ChartEvent<SweepEvent, SweepCalls>;
    tags: SweepTag;
    meta: SweepMeta;
  },
  actions: declareEffects<SweepCalls>(),
  guards: { hasTwins: ({ context }) => context.twins.length > 0 },
  delays: {
    listLag: ({ context, event }) => until(context.lookAt, event),
    retry: ({ context }) => backoff(context.id, context.failures, delays.firstRetryMs, delays.lastRetryMs),
  },
});

const recordFailure = chart.assign(({ context, event }) =>
  "reason" in event ? { failures: context.failures + 1, failure: event.reason } : {},
);
const through = ({ driver, host, lease }: SweepContext) => ({
  lane: lane(driverNeeds.release(driver), host),
  driver,
  lease,
});

function wait({ context: { id, failure }, tags }: View<SweepContext, SweepTag>): Wait | null {
  if (tags.includes("ended")) return null;
  if (failure === null) return { reason: "a call to acquire went unanswered, and may have left a twin" };
  return {
    reason: `${driverFailures[failure].message}. ${orWriteOff("sweep", id)}`,
    stuck: true,
    fix: ["retry", "sweep", id],
  };
}

const states = chart.createStateConfig({
  initial: "new",
  meta: { status: "pending", wait },
  on: { open: ignore, write_off: ".done", "host.retired": ".done" },
  states: {
    new: { on: { open: [{ guard: "hasTwins", target: "destroying" }, { target: "lagging" }] } },
    lagging: { after: { listLag: "listing" } },
    listing: {
      entry: { type: "list", params: ({ context }) => through(context) },
      on: {
        "list.done": {
          target: "listed",
          actions: assign({ twins: ({ context, event }) => event.refs.filter((ref) => ref !== context.keep) }),
        },
        "list.failed": { target: "waiting_to_list", actions: recordFailure },
      },
    },
    listed: { always: [{ guard: "hasTwins", target: "destroying" }, { target: "done" }] },
    destroying: {
      entry: {
        type: "destroy",
        params: ({ context }) => ({ ...through(context), generation: context.generation, refs: context.twins }),
      },
      on: { "destroy.done": "done", "destroy.failed": { target: "waiting_to_destroy", actions: recordFailure } },
    },
    waiting_to_list: { after: { retry: "listing" }, on: { retry: "listing" } },
    waiting_to_destroy: { after: { retry: "destroying" }, on: { retry: "destroying" } },
    done: {
      tags: "ended",
      meta: { status: "done", history: true },
      on: { open: { guard: "hasTwins", target: "destroying" } },
    },
  },
});

/** Finds, records and destroys whatever a lease's unanswered `acquire` made besides its resource, or an orphan that `gc` found. */
export const sweepChart: ChartOf<"sweep"> = {
  name: "sweep",
  rank: 4,
  isSideJob: true,
  machine: chart.createMachine({
    id: "sweep",
    context: ({ input }) => input,
    ...handlingEveryResult<SweepCalls>()(states),
  }),
  context: quickSchema(SweepContext),
  // Only its reasons for failing are new.
  upgrades: [(stored) => stored],
  // A lease that gave up an unanswered `acquire` may have left a resource, so its permit stays taken until that is known.
  holds: ({ context: { keep, isPooled, host, driver }, tags }) =>
    keep !== null || tags.includes("ended")
      ? null
      : holding({ permit: "leases", agent: isPooled ? null : "", host, drivers: [driver] }),
};
