import { and, not, setup, stateIn } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, effects, until } from "../core/chart.ts";
import type { Outcome, RunCalls, RunContext, RunEvent } from "./protocol.ts";
import type { Claim } from "./recovery.ts";

const plus = (at: number | null, ms: number | null) => (at === null || ms === null ? null : at + ms);

export function deadlineAt({ startedAt, spec }: RunContext): number | null {
  return plus(startedAt, spec.deadlineMs);
}

export const chart = setup({
  types: {} as { context: RunContext; input: RunContext; events: ChartEvent<RunEvent, RunCalls> },
  actions: effects<RunCalls>(),
  guards: {
    isHosted: ({ context }) => context.spec.execution === "hosted",
    hasResult: ({ context }) => context.result !== null,
    isInterrupted: ({ context: { outcome } }) => outcome?.status === "cancelled" || outcome?.status === "timed_out",
    isSpawning: and([stateIn("#spawning"), not("isInterrupted")]),
    hasRunner: ({ context }) => context.runner !== null,
    hasEnded: ({ context }) => context.status !== null,
    isCommitted: ({ context }) => context.decision !== null,
    isHeld: ({ context }) => context.hold !== null,
    losesExport: ({ context, event }) =>
      event.type === "host.retired" && event.withWorkspace && context.startedAt !== null && !context.exported,
    claims: ({ context }, kind: Claim["kind"]) => context.claim?.kind === kind,
  },
  delays: {
    queue: ({ context }) => context.spec.queueMs,
    retryBackoff: ({ context }) => backoff(context.id, context.spent, delays.firstSetUpRetryMs, delays.firstRetryMs),
    deadline: ({ context, event }) => until(deadlineAt(context), event),
    launchRetry: ({ context }) =>
      backoff(context.id, context.launchWaits, delays.firstLaunchRetryMs, delays.lastLaunchRetryMs),
    heartbeat: ({ context }) => context.spec.heartbeatMs ?? Infinity,
    progress: ({ context, event }) => until(plus(context.progressAt, context.spec.noProgressMs), event),
    finalizationRetry: ({ context }) =>
      typeof context.failure === "string"
        ? backoff(context.id, context.attempts, delays.firstRetryMs, delays.lastRetryMs)
        : delays.exportRetryMs,
  },
});

export function conclude(outcome: Outcome): ReturnType<typeof chart.assign> {
  return chart.assign({ outcome });
}

/** Its workspace has been written off, so there is nothing left to export, and nothing to keep its leases for. */
export const forgoExport = chart.assign(({ context: { result, decision } }) => ({
  exported: true,
  failure: result !== null && decision === null ? "workspace_lost" : null,
}));
