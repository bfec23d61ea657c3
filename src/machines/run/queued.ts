import { assign } from "xstate";
import { send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { driverNeeds } from "../lease/needs.ts";
import { describeFailure } from "../workspace/failure.ts";
import { sandboxOf } from "./at-runner.ts";
import { chart, conclude } from "./chart.ts";
import { wantsToContinue } from "./conversation.ts";
import { leasing } from "./leasing.ts";
import { checkoutNotes } from "./notes.ts";
import { cancelled, failed, hostRetired, timedOut } from "./outcomes.ts";
import { runWaits } from "./waits.ts";

const takeTask = chart.assign(({ context, event }) => {
  if (event.type !== "admit") return {};
  const { mode, spent, binding, conversation } = event;
  return { mode, spent, binding, ...(conversation && wantsToContinue(context) && { earlier: conversation }) };
});

/** A run is queued until it has its task, then its workspace, then its turn and its leases. */
export const queued = chart.createStateConfig({
  initial: "waiting",
  meta: { wait: runWaits.leases },
  after: {
    queue: { target: "#unreported", actions: conclude(timedOut("queue_expired", "it never started", "nothing")) },
  },
  on: {
    cancel: { target: "#unreported", actions: conclude(cancelled) },
    "host.retired": { target: "#unreported", actions: conclude(hostRetired) },
    disown: { target: "#unreported", actions: conclude(cancelled) },
  },
  states: {
    waiting: {
      tags: "unadmitted",
      description: "Waits for its task, which only one run may own",
      meta: { wait: runWaits.task },
      on: {
        admit: [
          { guard: "mustLocate", target: "locating", actions: takeTask },
          { target: "backing_off", description: "It owns the task", actions: takeTask },
        ],
      },
    },
    locating: {
      tags: "unadmitted",
      description: "Does its checkout belong on a node, or in its sandbox?",
      meta: { wait: runWaits.driver },
      entry: {
        type: "locate",
        params: ({ context }) => {
          const { driver } = sandboxOf(context);
          return { lane: driverNeeds.launch(driver), driver };
        },
      },
      on: {
        "locate.done": {
          target: "backing_off",
          actions: assign(({ context: { spec }, event: { checkout } }) => ({
            spec: { ...spec, source: spec.source && { ...spec.source, checkout } },
          })),
        },
      },
    },
    backing_off: {
      tags: "unadmitted",
      description: "If it is a retry, waits a while",
      meta: { wait: runWaits.backoff },
      always: { guard: "isFirstTry", description: "It is no retry", target: "preparing" },
      after: { retryBackoff: "preparing" },
    },
    preparing: {
      tags: "unadmitted",
      description: "Asks its source for a workspace",
      meta: { wait: runWaits.workspace },
      entry: send(({ context: { id, agent, task, spec, binding } }) => {
        if (spec.source === null) return null;
        const request = {
          holder: { run: id, agent },
          task,
          branch: spec.source.branch,
          binding,
          inSandbox: spec.source.checkout === "sandbox",
        };
        return to("source", binding?.chosen ? binding.source : spec.source.id, { type: "provision", ...request });
      }),
      always: { guard: "needsNoWorkspace", target: "leasing" },
      on: {
        "workspace.ready": {
          target: "leasing",
          description: "Its checkout is ready",
          actions: assign(({ context, event: { path, host, rebuilt = false, setup, notes, inSandbox } }) => ({
            workspace: context.workspace && { ...context.workspace, path },
            checkoutRebuilt: rebuilt,
            host,
            ...(setup && { setup: { ...setup, starts: 0 } }),
            ...checkoutNotes(context, notes),
            ...(inSandbox && { inSandbox }),
          })),
        },
        "workspace.failed": {
          target: "#unreported",
          actions: assign(({ event: { failure } }) => ({
            failure,
            outcome: failed("workspace_failed", describeFailure(failure), failure.retryable ? "retry" : "nothing"),
          })),
        },
        "workspace.full": {
          target: "#unreported",
          actions: conclude(failed("workspace_full", "its shared workspace has too many unfinished tasks", "retry")),
        },
      },
    },
    leasing,
  },
});
