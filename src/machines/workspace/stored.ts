import { and, assign, not } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { lane, needs } from "../core/lanes.ts";
import { to } from "../core/protocols.ts";
import {
  assessParams,
  busy,
  chart,
  intend,
  nextGeneration,
  providerParams,
  recordAssessment,
  recordFailure,
  whileCalling,
} from "./chart.ts";
import { providerNeeds } from "./needs.ts";
import { checking } from "./preparing.ts";
import { workspaceWaits } from "./waits.ts";

const inspecting = chart.createStateConfig({
  tags: "collectable",
  entry: { type: "assess", params: ({ context }) => assessParams(context) },
  on: {
    // One that is parked has no call in flight, and trying again would not help.
    retire: { guard: ({ context }) => context.finalizedHead !== null, actions: busy },
    retry: ignore,
    "assess.done": [
      { guard: "mayRemove", target: "#workspace.closed.approving", actions: recordAssessment },
      { target: "kept", actions: recordAssessment },
    ],
    "assess.failed": { target: "kept", actions: recordFailure },
  },
});

const kept = chart.createStateConfig({
  tags: "collectable",
  meta: { wait: workspaceWaits.delivery },
  after: { recheck: "inspecting" },
  on: { retry: "inspecting", reclaim: "#reclaiming" },
});

/** Deletes what can be made again, so it will have to be set up again. A run that comes now waits until that is over. */
const reclaiming = chart.createStateConfig({
  id: "reclaiming",
  entry: [
    assign({ setUpWith: null, reclaimedBytes: null }),
    {
      type: "reclaim",
      params: ({ context }) => ({
        ...providerParams(providerNeeds.cleanup, context),
        binding: context.storage?.binding ?? "",
      }),
    },
  ],
  on: {
    ...whileCalling,
    "reclaim.done": { target: "idle.inspecting", actions: assign({ reclaimedBytes: ({ event }) => event.bytes }) },
    "reclaim.failed": "idle.inspecting",
  },
});

const keep = chart.assign(({ context, event }) =>
  event.type === "keep" ? { holders: [...context.holders, event.holder] } : {},
);
const byHand = chart.assign({ reopened: true });
/** New rules start the cooldown again. */
const rulesChanged = {
  target: "#workspace.ready.in_use",
  actions: chart.assign(({ event }) => (event.type === "rules.changed" ? { rules: event.rules } : {})),
} as const;

/** A discard of what was shown. It goes ahead if a fresh look finds no more, or fails as the last one did. */
const confirming = chart.createStateConfig({
  id: "confirming",
  always: { guard: "isHeld", target: "in_use" },
  initial: "looking",
  states: {
    looking: {
      tags: "confirming",
      meta: { wait: "it is looked at once more before it is discarded" },
      entry: { type: "assess", params: ({ context }) => assessParams(context, providerNeeds.cleanup) },
      on: {
        ...whileCalling,
        "assess.done": [
          { guard: "losesNoMore", target: "#workspace.removing", actions: [recordAssessment, intend(true)] },
          { target: "spared", actions: [recordAssessment, assign({ objection: { by: "discard", risks: [] } })] },
        ],
        "assess.failed": [
          { guard: "hasFailed", target: "#workspace.removing", actions: intend(true) },
          { target: "spared", actions: recordFailure },
        ],
      },
    },
    spared: {
      meta: { wait: workspaceWaits.delivery },
      always: { guard: not("isWanted"), target: "#workspace.ready.idle.kept" },
      on: { retry: "#workspace.ready.in_use", reopen: "#checking" },
    },
  },
});

export const ready = chart.createStateConfig({
  initial: "in_use",
  meta: { wait: workspaceWaits.provider },
  on: { keep: { actions: keep } },
  states: {
    in_use: {
      meta: { wait: workspaceWaits.use },
      entry: assign({ assessment: null, objection: null, failure: null, attempts: 0 }),
      always: [
        { guard: "hasExports", target: "exporting" },
        { guard: and(["hasArrivals", not("hasSoleHolder")]), target: "checking" },
        { guard: not("isWanted"), target: "idle" },
      ],
      on: { reopen: ignore },
    },
    checking,
    exporting: {
      entry: {
        type: "finalize",
        params: ({ context }) => ({
          ...providerParams(providerNeeds.use, context),
          binding: context.storage?.binding ?? "",
          holder: context.exports[0] ?? { run: "", agent: "" },
        }),
      },
      exit: [
        send(({ context: { exports }, event }) =>
          exports
            .slice(0, 1)
            .map(({ run }) =>
              to(
                "run",
                run,
                event.type === "finalize.failed"
                  ? { type: "export.failed", failure: event.failure }
                  : { type: "export.done" },
              ),
            ),
        ),
        assign({ exports: ({ context }) => context.exports.slice(1) }),
      ],
      on: {
        ...whileCalling,
        reopen: ignore,
        "finalize.done": {
          target: "in_use",
          actions: assign(({ event: { head, branch } }) => ({
            finalizedHead: head,
            ...(branch !== undefined && { branchSeen: branch }),
          })),
        },
        "finalize.failed": "in_use",
      },
    },
    // Nobody wants it. Anything that changes that starts the cooldown again.
    idle: {
      initial: "cooling",
      always: { guard: "isWanted", target: "in_use" },
      on: { reopen: { target: "checking", actions: byHand }, "rules.changed": rulesChanged },
      states: {
        cooling: {
          meta: { wait: workspaceWaits.cooldown },
          after: { cooldown: { target: "inspecting", actions: assign({ reopened: false }) } },
        },
        inspecting,
        kept,
      },
    },
    confirming,
    reclaiming,
  },
});

const reopening = { guard: "isWanted", target: "#checking", actions: nextGeneration } as const;

export const closed = chart.createStateConfig({
  initial: "approving",
  tags: "collectable",
  meta: { wait: workspaceWaits.provider },
  always: reopening,
  on: {
    keep: { actions: keep },
    reopen: { target: "#checking", actions: [nextGeneration, byHand] },
    "rules.changed": rulesChanged,
  },
  states: {
    approving: {
      meta: { wait: workspaceWaits.approval },
      always: [reopening, { guard: not("hostApproves"), target: "#workspace.removing", actions: intend(false) }],
      entry: {
        type: "approve",
        params: ({ context: { source, storage, assessment } }) => ({
          lane: lane(needs.hook("approveRemoval")),
          source,
          path: storage?.path ?? null,
          assessment,
        }),
      },
      after: { stale: "inspecting" },
      on: {
        "approve.granted": { target: "#workspace.removing", actions: intend(false) },
        "approve.refused": { target: "kept", actions: assign({ objection: { by: "host", risks: [] } }) },
      },
    },
    kept,
    inspecting,
  },
});
