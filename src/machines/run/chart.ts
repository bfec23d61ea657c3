import { and, not, setup, stateIn } from "xstate";
import { delays, limits } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects, until } from "../core/chart.ts";
import { deadlineAt, mayTakeOver } from "./at-runner.ts";
import type { RunCalls } from "./calls.ts";
import { failed } from "./outcomes.ts";
import type { Outcome, RunContext, RunEvent, RunMeta, RunTag } from "./protocol.ts";
import { EndStatus } from "./protocol.ts";
import { isBeyondHelp } from "./sandbox.ts";
import { mayFinalizeAgain } from "./settlement.ts";

/** Raised by the `work` region, to move the `status` region. */
type Internal = { type: "started" } | { type: EndStatus };

export const chart = setup({
  types: {} as {
    context: RunContext;
    input: RunContext;
    events: ChartEvent<RunEvent | Internal, RunCalls>;
    tags: RunTag;
    meta: RunMeta;
  },
  actions: declareEffects<RunCalls>(),
  guards: {
    isHosted: ({ context }) => context.spec.execution === "hosted",
    hasResult: ({ context }) => context.result !== null,
    isInterrupted: ({ context: { outcome } }) => outcome?.status === "cancelled" || outcome?.status === "timed_out",
    isSpawning: and([stateIn("#spawning"), not("isInterrupted")]),
    hasRunner: ({ context }) => context.runner !== null,
    hasEnded: stateIn({ status: "ended" }),
    isFirstTry: ({ context }) => context.retryOf === null,
    needsNoWorkspace: ({ context }) => context.spec.source === null,
    hasEveryLease: ({ context }) => context.leases.every(({ ready }) => ready !== null),
    mustLocate: ({ context: { spec } }) =>
      spec.source !== null && spec.source.checkout === undefined && spec.execution !== "hosted",
    isInSandbox: ({ context }) => context.inSandbox !== undefined,
    isMisplaced: ({ context: { inSandbox, remote, host } }) => (remote ? host !== null : inSandbox !== undefined),
    mustCheckOut: ({ context }) => context.inSandbox !== undefined && context.checkout === undefined,
    mayCheckOutAgain: ({ context, event }) =>
      event.type === "checkOut.failed" && event.failure.retryable && context.attempts + 1 < limits.prepareAttemptsMax,
    isRemote: ({ context }) => context.remote === true,
    mayBeStirring: ({ context: { remote, runner, isStill, exit } }) =>
      remote === true && runner !== null && !isStill && exit?.survivors.length !== 0,
    wasAdriftIn: ({ context }, { call }: { call: string }) => context.trouble?.during === call,
    isFromSandbox: ({ context, event }) => "lease" in event && event.lease === context.leases[0]?.id,
    isSandboxGone: ({ context }) => context.trouble?.reason === "gone",
    isSandboxStopped: ({ context }) => context.trouble?.reason === "stopped",
    isSandboxBeyondHelp: ({ context: { trouble, runner } }) =>
      trouble !== undefined && isBeyondHelp(trouble, runner !== null),
    isChatty: ({ context }) => (context.chatter ?? 0) > limits.chatterMax,
    hasNothingToReady: ({ context: { setup, inSandbox, remote, host } }) =>
      !setup && !inSandbox && !(remote && host !== null),
    mustSetUp: ({ context }) => Boolean(context.setup),
    hasOutcome: ({ context }) => context.outcome !== null,
    mayTakeOver: ({ context }) => mayTakeOver(context),
    foundWarmAgent: ({ context }) => context.warm !== null,
    wasInterrupted: ({ event }) => event.type === "watch.starting" && event.interrupted !== null,
    awaitsApproval: ({ context }) => context.approval?.answer === null,
    // The timer may be late, or not set, as while no node is up or the sandbox is out of reach.
    isWaitingRequest: ({ context: { approval }, event }) =>
      approval?.answer === null &&
      event.now < approval.expiresAt &&
      (("approval" in event && event.approval) || approval.id) === approval.id,
    hasExited: ({ context }) => context.exit !== null,
    runnerIsAlive: ({ event }) => event.type === "examine.done" && event.evidence.runner === "alive",
    hasSurvivors: ({ event }) => event.type === "terminate.done" && event.survivors.length > 0,
    needsExport: ({ context }) => context.workspace !== null && !context.exported,
    lostWorkspace: ({ event }) => event.type === "export.failed" && event.failure === "workspace_lost",
    mayExportAgain: ({ context, event }) =>
      (event.type === "export.failed" || event.type === "save.failed") &&
      typeof event.failure !== "string" &&
      event.failure.retryable &&
      context.attempts + 1 < limits.exportAttemptsMax,
    mayFinalizeAgain: ({ context, event }) =>
      event.type === "retry" && mayFinalizeAgain(context, event.disposition !== undefined),
    hasYielded: ({ context }) => context.result?.verdict === "yielded",
    hasArbiter: ({ event }) => event.hooks.includes("arbiter"),
    isCommitted: ({ context }) => context.decision !== null,
    isHeld: ({ context }) => context.hold !== null,
    isRecall: ({ event }) => event.type === "hold" && event.recall !== undefined,
    losesExport: ({ context, event }) =>
      event.type === "host.retired" && event.withWorkspace && context.startedAt !== null && !context.exported,
    isBlocked: ({ context }) => context.claim?.kind === "blocked",
    canResume: ({ context }) => context.claim?.kind === "resume_dead_runner",
    neverStarted: ({ context }) => context.claim?.kind === "bootstrap_incomplete",
  },
  delays: {
    queue: ({ context }) => context.spec.queueMs,
    retryBackoff: ({ context }) => backoff(context.id, context.spent, delays.firstSetUpRetryMs, delays.firstRetryMs),
    deadline: ({ context, event }) => until(deadlineAt(context), event),
    launchRetry: ({ context }) =>
      backoff(context.id, context.launchWaits, delays.firstLaunchRetryMs, delays.lastLaunchRetryMs),
    checkOutRetry: ({ context }) =>
      backoff(context.id, context.attempts, delays.firstSetUpRetryMs, delays.firstRetryMs),
    reachRetry: ({ context }) =>
      backoff(context.id, context.trouble?.count ?? 1, delays.firstReachMs, delays.lastReachMs),
    approvalTimeout: ({ context, event }) => until(context.approval?.expiresAt, event),
    heartbeat: ({ context }) => context.spec.heartbeatMs ?? Infinity,
    progress: ({ context: { progressAt, spec }, event }) =>
      until((progressAt ?? Infinity) + (spec.noProgressMs ?? Infinity), event),
    finalizationRetry: ({ context }) =>
      typeof context.failure === "string"
        ? backoff(context.id, context.attempts, delays.firstRetryMs, delays.lastRetryMs)
        : delays.exportRetryMs,
  },
});

/** A part of the chart whose own type is too large for the compiler to write out. It is checked where it is made. */
export type RunState = Parameters<typeof chart.createStateConfig>[0];

export function conclude(outcome: Outcome): ReturnType<typeof chart.assign> {
  return chart.assign({ outcome });
}

/** Its workspace has been written off, so there is nothing left to export, and nothing to keep its leases for. */
export const forgoExport = chart.assign(({ context: { result, decision } }) => ({
  exported: true,
  failure: result !== null && decision === null ? "workspace_lost" : null,
}));

export const recordRunner = chart.assign(({ context, event }) =>
  event.type === "spawn.done"
    ? { runner: event.runner, host: event.host, ...(context.wasStopped && { wasStopped: false }) }
    : {},
);

export const noteLaunchWait = chart.assign(({ context, event }) =>
  event.type === "watch.unreachable" || event.type === "setUp.unreachable"
    ? { launchWaits: context.launchWaits + 1, launchFailure: event.reason }
    : {},
);

export const failToStart = chart.assign(({ event }) =>
  event.type === "watch.failed" || event.type === "setUp.failed"
    ? { outcome: failed(event.reason, event.detail, event.permanent ? "nothing" : "retry") }
    : {},
);
