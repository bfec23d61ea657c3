import { assign, setup } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects, handlingEveryResult } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import { lane } from "../core/lanes.ts";
import type { ChartOf } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import {
  type ErasureCalls,
  ErasureContext,
  type ErasureEvent,
  type ErasureMeta,
  erasureNeed,
  newErasure,
} from "./protocol.ts";

const chart = setup({
  types: {} as {
    context: ErasureContext;
    input: ErasureContext;
    events: ChartEvent<ErasureEvent, ErasureCalls>;
    tags: "ended";
    meta: ErasureMeta;
  },
  actions: declareEffects<ErasureCalls>(),
  guards: { hasHosts: ({ context }) => context.hosts.length > 0 },
  delays: {
    look: ({ context }) => backoff(context.id, context.looks, delays.firstErasureLookMs, delays.lastErasureLookMs),
  },
});

const wait = {
  target: "waiting",
  actions: chart.assign(({ context, event }) =>
    "left" in event ? { left: event.left, looks: context.looks + 1 } : {},
  ),
} as const;

const dropHost = chart.assign(({ context: { hosts }, event }) => ({
  hosts: event.type === "host.retired" ? hosts.filter((host) => host !== event.host) : hosts.slice(1),
}));

function whatIsLeft({ context: { tenant, left } }: View<ErasureContext>): Wait {
  if (left.length === 0) return { reason: `the tenant ${tenant} is being erased` };
  const reason = `the tenant ${tenant} has yet to settle: ${left.map(({ kind, count }) => `${kind} (${count})`).join(", ")}`;
  return left.some(({ isStuck }) => isStuck)
    ? { reason, stuck: true, fix: ["status", "--tenant", tenant ?? ""] }
    : { reason };
}

const anywhere = { lane: erasureNeed };

const states = chart.createStateConfig({
  initial: "erased",
  states: {
    erasing: {
      initial: "settling",
      meta: { status: "erasing", wait: whatIsLeft },
      // Whoever asks again closes the tenant again, so it must go through to the end again.
      on: { open: ".settling", discard: { actions: assign({ isForced: true }) } },
      states: {
        settling: {
          description: "Cancels its runs, and destroys its sandboxes and checkouts",
          entry: { type: "settle", params: anywhere },
          on: {
            "settle.done": {
              target: "next_machine",
              actions: assign(({ event }) => ({ hosts: event.hosts, left: [] })),
            },
            "settle.pending": wait,
          },
        },
        waiting: { after: { look: "settling" }, on: { retry: "settling" } },
        next_machine: { always: [{ guard: "hasHosts", target: "wiping" }, { target: "purging" }] },
        wiping: {
          description: "Removes its logs and clones from one machine",
          entry: { type: "wipe", params: ({ context }) => ({ lane: lane(erasureNeed, context.hosts[0]) }) },
          on: {
            "wipe.done": { target: "next_machine", actions: dropHost },
            "host.retired": { target: "next_machine", actions: dropHost },
          },
        },
        purging: {
          description: "Deletes its rows and stored objects",
          entry: { type: "purge", params: anywhere },
          on: {
            "purge.done": { target: "#erasure.erased", actions: assign({ tenant: null, left: [] }) },
            "purge.pending": wait,
          },
        },
      },
    },
    erased: {
      tags: "ended",
      meta: { status: "erased", history: true },
      on: { open: { target: "erasing", actions: assign(({ event }) => newErasure(event.tenant)) } },
    },
  },
});

/** Removes all that one tenant has. It is stored outside that tenant, and keeps nothing of it. */
export const erasureChart: ChartOf<"erasure"> = {
  name: "erasure",
  rank: 6,
  machine: chart.createMachine({
    id: "erasure",
    context: ({ input }) => input,
    ...handlingEveryResult<ErasureCalls>()(states),
  }),
  context: quickSchema(ErasureContext),
  // It names the tenant.
  unjournalled: ["open"],
};
