import { assign, setup } from "xstate";
import { type ChartEvent, declareEffects, handlingEveryResult, ignore, send } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import { lane } from "../core/lanes.ts";
import type { ChartOf } from "../core/protocols.ts";
import { to } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import { runnerNeeds, sandboxNeeds } from "../run/needs.ts";
import { handoverId } from "./agreement.ts";
import { refusalCode } from "./proof.ts";
import type { HandoverMeta, HandoverTag } from "./protocol.ts";
import { type HandoverCalls, HandoverContext, type HandoverEvent } from "./protocol.ts";

const chart = setup({
  types: {} as {
    context: HandoverContext;
    input: HandoverContext;
    events: ChartEvent<HandoverEvent, HandoverCalls>;
    tags: HandoverTag;
    meta: HandoverMeta;
  },
  actions: declareEffects<HandoverCalls>(),
  guards: {
    carriesItsId: ({ context: { receipt: agreement }, event }) =>
      event.type === "confirm.done" && agreement !== null && event.handoverId === handoverId(agreement),
    // Such a claim is no fault of the handover's: the node that staked it died or stalled. The run stakes another.
    claimLapsed: ({ event }) => "check" in event && (event.check === "claim_owner" || event.check === "claim_expired"),
  },
});

const params = ({ context }: { context: HandoverContext }) => ({
  lane: context.sandbox ? sandboxNeeds.runner(context.sandbox.driver) : lane(runnerNeeds.runner, context.host),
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
  meta: { status: "recovering" },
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

function wait({ context: { id, from }, tags }: View<HandoverContext, HandoverTag>): Wait | null {
  return tags.includes("ended")
    ? null
    : { reason: `the agent of run ${from.run} is being handed over`, fix: ["cancel", id] };
}

const states = chart.createStateConfig({
  initial: "new",
  meta: { status: "pending", wait },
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
      meta: { status: "recovering" },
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
      tags: "ended",
      meta: { status: "confirmed", history: true },
      entry: send(({ context: { id, runner } }) => to("run", id, { type: "handover.done", runner })),
      on: { abort: ignore },
    },
    refused: {
      tags: "ended",
      meta: { status: "refused", history: true },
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
    abandoned: { tags: "ended", meta: { status: "abandoned", history: true }, on: { abort: ignore } },
  },
});

/** A warm agent's passage from one run to the next: a commit between node and runner, bound by an agreement. */
export const handoverChart: ChartOf<"handover"> = {
  name: "handover",
  rank: 0,
  machine: chart.createMachine({
    id: "handover",
    context: ({ input }) => input,
    ...handlingEveryResult<HandoverCalls>()(states),
  }),
  context: quickSchema(HandoverContext),
  leader: ({ task }) => ({ kind: "task", id: task }),
};
