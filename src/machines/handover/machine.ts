import { assign, setup } from "xstate";
import { type ChartEvent, effects, handlingEveryResult, ignore, send } from "../core/chart.ts";
import { lane, needs } from "../core/lanes.ts";
import { defineLifecycle, type Lifecycle } from "../core/lifecycle.ts";
import { to } from "../protocols.ts";
import { refusalCode } from "./proof.ts";
import { type HandoverCalls, HandoverContext, type HandoverEvent } from "./protocol.ts";
import { handoverId } from "./receipt.ts";

const chart = setup({
  types: {} as { context: HandoverContext; input: HandoverContext; events: ChartEvent<HandoverEvent, HandoverCalls> },
  actions: effects<HandoverCalls>(),
  guards: {
    carriesItsId: ({ context: { receipt }, event }) =>
      event.type === "confirm.done" && receipt !== null && event.handoverId === handoverId(receipt),
    // Such a claim is no fault of the handover's: the node that staked it died or stalled. The run stakes another.
    claimLapsed: ({ event }) => "check" in event && (event.check === "claim_owner" || event.check === "claim_expired"),
  },
});

const params = ({ context }: { context: HandoverContext }) => ({
  lane: lane(needs.runner, context.host),
  handover: context,
});
const noteCheck = chart.assign(({ event }) => ({ refusedBy: "check" in event ? event.check : "completion_id" }));
const refused = [
  { guard: "claimLapsed", target: "#handover.stranded", actions: noteCheck },
  { target: "#handover.refused", actions: noteCheck },
] as const;
const addRoute = (side: "from" | "to") =>
  chart.assign(({ context, event }) =>
    event.type === "route.done"
      ? { routes: [...context.routes, context[side].run], journalDigest: event.journalDigest }
      : {},
  );

/** The runner died in mid-handover. A new one is admitted a step at a time, and then the handover rolls forward. */
const recovering = chart.createStateConfig({
  initial: "routing_earlier_run",
  on: {
    "route.refused": refused,
    "bootstrap.refused": refused,
    "spawn.refused": refused,
    "authenticate.refused": refused,
    "route.gone": "stranded",
    "bootstrap.gone": "stranded",
    "spawn.gone": "stranded",
    "authenticate.gone": "stranded",
  },
  states: {
    routing_earlier_run: {
      entry: { type: "route", params },
      on: { "route.done": { target: "routing_new_run", actions: addRoute("from") } },
    },
    routing_new_run: {
      entry: { type: "route", params },
      on: { "route.done": { target: "bootstrapping", actions: addRoute("to") } },
    },
    bootstrapping: { entry: { type: "bootstrap", params }, on: { "bootstrap.done": "spawning" } },
    spawning: {
      entry: { type: "spawn", params },
      on: { "spawn.done": { target: "authenticating", actions: assign({ runner: ({ event }) => event.runner }) } },
    },
    authenticating: { entry: { type: "authenticate", params }, on: { "authenticate.done": "#handover.activating" } },
  },
});

const states = chart.createStateConfig({
  initial: "new",
  on: { abort: ".abandoned" },
  states: {
    new: { on: { open: "attaching" } },
    attaching: {
      entry: { type: "attach", params },
      on: {
        "attach.done": { target: "activating", actions: assign({ receipt: ({ event }) => event.receipt }) },
        "attach.refused": { target: "refused", actions: noteCheck },
        // The runner died before it had agreed to anything, so the run starts afresh.
        "attach.gone": {
          target: "abandoned",
          actions: send(({ context }) => to("run", context.id, { type: "handover.abandoned" })),
        },
      },
    },
    activating: {
      entry: { type: "activate", params },
      on: { "activate.done": "confirming", "activate.gone": "stranded" },
    },
    confirming: {
      entry: { type: "confirm", params },
      on: {
        "confirm.done": [
          { guard: "carriesItsId", target: "confirmed" },
          { target: "refused", actions: noteCheck },
        ],
        "confirm.gone": "stranded",
      },
    },
    stranded: {
      entry: send(({ context }) => to("run", context.id, { type: "handover.stranded" })),
      on: {
        recover: {
          target: "recovering",
          actions: assign(({ event }) => ({ claim: event.claim, journalDigest: null, routes: [], refusedBy: null })),
        },
      },
    },
    recovering,
    confirmed: {
      entry: send(({ context: { id, runner } }) => to("run", id, { type: "handover.done", runner })),
      on: { abort: ignore },
    },
    refused: {
      entry: [
        assign({ routes: [] }),
        send(({ context: { id, refusedBy: check }, event }) => {
          // With a wrong id, it is a live runner that has been refused.
          const alive = !("alive" in event) || event.alive;
          return check === null
            ? null
            : to("run", id, { type: "handover.refused", reason: refusalCode(check), check, alive });
        }),
      ],
      on: { abort: ignore },
    },
    abandoned: { on: { abort: ignore } },
  },
});

const ends = ["confirmed", "refused", "abandoned"];

/** A warm agent's passage from one run to the next: a commit between node and runner, bound by a receipt. */
export const handover: Lifecycle<HandoverContext> = defineLifecycle({
  kind: "handover",
  machine: chart.createMachine({
    id: "handover",
    context: ({ input }) => input,
    ...handlingEveryResult<HandoverCalls>()(states),
  }),
  context: HandoverContext,
  statuses: ["pending", "recovering", ...ends],
  status: ({ is }) => ends.find(is) ?? (is("stranded") || is("recovering") ? "recovering" : "pending"),
  isHistory: ({ is }) => ends.some(is),
  wait: ({ context: { id, from }, is }) =>
    ends.some(is) ? null : { reason: `the agent of run ${from.run} is being handed over`, fix: ["cancel", id] },
  task: ({ task }) => task,
});
