import { and, assign, enqueueActions } from "xstate";
import { send } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import { needs } from "../core/lanes.ts";
import { to, toNew } from "../core/protocols.ts";
import { driverFailures } from "../lease/failure.ts";
import { driverNeeds } from "../lease/needs.ts";
import { newLease } from "../lease/protocol.ts";
import { reuseKey } from "../lease/rules.ts";
import { describeFailure } from "../workspace/failure.ts";
import { sandboxOf } from "./at-runner.ts";
import { chart, conclude } from "./chart.ts";
import { wantsToContinue } from "./conversation.ts";
import { checkoutNotes } from "./notes.ts";
import { cancelled, failed, hostRetired, timedOut } from "./outcomes.ts";
import type { RunContext, Slot } from "./protocol.ts";
import { runWaits } from "./waits.ts";

export function placeOf({ task, workspace, host, inSandbox }: RunContext): Parameters<typeof reuseKey>[1] {
  const { id = null, path = null } = workspace ?? {};
  return { task, workspace: id, path: inSandbox ? id : path, host };
}

/** For each lease that is still to be found: what a reusable one would be filed under. */
function reuseKeys(context: RunContext): (string | null)[] {
  return context.spec.leases.map((terms, index) =>
    context.leases[index]?.id ? null : reuseKey(terms, placeOf(context)),
  );
}

const reusesNothing = ({ context }: { context: RunContext }) => reuseKeys(context).every((key) => key === null);

function withSlot({ leases }: RunContext, lease: string, slot: Slot): Slot[] {
  return leases.map((other) => (other.id === lease ? slot : other));
}

/** Asks for each missing lease: the reusable one that was found, or else a new one. */
const requestLeases = chart.enqueueActions(({ context, event, enqueue }) => {
  const { id: run, agent, spec, host, workspace } = context;
  const holder = { run, agent };
  const keys = reuseKeys(context);
  let { leasesMade } = context;
  const leases = context.leases.map((slot, index) => {
    const terms = spec.leases[index];
    if (slot.id !== null || terms === undefined) return slot;
    const found = event.type === "findLeases.done" ? event.found[index] : null;
    const id = found ?? derivedId("lease", run, leasesMade++);
    const lease = newLease({
      id,
      terms,
      holder,
      host,
      reuseKey: keys[index] ?? null,
      workspacePath: workspace?.path ?? null,
    });
    enqueue({
      type: "send",
      params: found ? to("lease", id, { type: "take", holder, terms }) : toNew("lease", lease, { type: "open" }),
    });
    return { id, ready: null };
  });
  enqueue.assign({ leases, leasesMade });
});

const takeTask = chart.assign(({ context, event }) => {
  if (event.type !== "admit") return {};
  const { mode, spent, binding, conversation } = event;
  return { mode, spent, binding, ...(conversation && wantsToContinue(context) && { earlier: conversation }) };
});

/** A host's own agent is in a remote sandbox of ours only if its checkout is. */
const takeLease = chart.assign(({ context, event }) => {
  if (event.type !== "lease.ready") return {};
  const { lease, ref, generation, host, warm, remote } = event;
  const leases = withSlot(context, lease, { id: lease, ready: { ref, generation } });
  if (context.leases[0]?.id !== lease) return { leases };
  const isInside = remote && (context.spec.execution !== "hosted" || context.inSandbox !== undefined);
  return { leases, warm, host: host ?? context.host, ...(isInside && { remote }) };
});

/** A run is queued until it has its task, then its workspace, then its leases. */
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
      description: "If it is a retry, waits a while",
      meta: { wait: runWaits.backoff },
      always: { guard: "isFirstTry", description: "It is no retry", target: "preparing" },
      after: { retryBackoff: "preparing" },
    },
    preparing: {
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
    leasing: {
      initial: "finding",
      on: {
        "lease.ready": { actions: takeLease },
        "lease.refused": {
          target: ".finding",
          actions: assign(({ context, event }) => ({
            leases: withSlot(context, event.lease, { id: null, ready: null }),
            stateLost: context.stateLost || event.stateLost,
          })),
        },
        "lease.failed": {
          target: "#unreported",
          actions: enqueueActions(({ event: { reason }, enqueue }) => {
            const { message, remedy } = driverFailures[reason];
            enqueue(conclude(failed(reason, message, remedy === "fix" ? "nothing" : "retry")));
          }),
        },
      },
      states: {
        finding: {
          description: "Looks for sandboxes that earlier runs kept",
          entry: { type: "findLeases", params: ({ context }) => ({ lane: needs.database, keys: reuseKeys(context) }) },
          always: { guard: reusesNothing, target: "acquiring" },
          on: { "findLeases.done": { target: "acquiring", description: "It knows which to reuse" } },
        },
        acquiring: {
          description: "Asks for each lease, and waits for them all",
          entry: requestLeases,
          always: [
            {
              guard: and(["hasEveryLease", "hasNothingToReady"]),
              description: "Its sandboxes are ready",
              target: "#running",
            },
            { guard: "hasEveryLease", description: "Its checkout is not", target: "#readying" },
          ],
        },
      },
    },
  },
});
