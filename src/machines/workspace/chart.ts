import { setup } from "xstate";
import { delays, limits } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, effects } from "../core/chart.ts";
import type { Message } from "../core/entity.ts";
import { lane, needs } from "../core/lanes.ts";
import type { Holder } from "../lease/protocol.ts";
import { to } from "../protocols.ts";
import type { WorkspaceFailure } from "./failure.ts";
import { judge, originOf } from "./judge.ts";
import type { ProviderParams, WorkspaceCalls, WorkspaceContext, WorkspaceEvent } from "./protocol.ts";

const isHeld = ({ holders, exports }: WorkspaceContext) => holders.length + exports.length > 0;
const cleanupRetry = ({ id, attempts }: WorkspaceContext) =>
  backoff(id, attempts, delays.firstRetryMs, delays.lastRetryMs);

export const chart = setup({
  types: {} as {
    context: WorkspaceContext;
    input: WorkspaceContext;
    events: ChartEvent<WorkspaceEvent, WorkspaceCalls>;
  },
  actions: effects<WorkspaceCalls>(),
  guards: {
    isHeld: ({ context }) => isHeld(context),
    isWanted: ({ context }) => isHeld(context) || context.openTasks.length > 0,
    hasExports: ({ context }) => context.exports.length > 0,
    hasRoomForTask: ({ context: { openTasks }, event }) =>
      openTasks.length < limits.tasksPerWorkspaceMax || ("task" in event && openTasks.includes(event.task)),
    isHopeless: ({ context: { failure, attempts } }) =>
      failure?.retryable === false || attempts >= limits.prepareAttemptsMax,
    madeNothing: ({ context }) => !context.doubted,
    mayRemove: ({ context, event }) => event.type === "assess.done" && judge(event.assessment, context.rules).remove,
    hostApproves: ({ event }) => event.hooks.includes("approveRemoval"),
  },
  delays: {
    prepareRetry: ({ context }) =>
      isHeld(context)
        ? backoff(context.id, context.attempts, delays.firstSetUpRetryMs, delays.firstRetryMs)
        : cleanupRetry(context),
    cooldown: ({ context }) => Math.max(context.rules.cooldownMs, context.reopened ? delays.cooldownMs : 0),
    recheck: ({ context }) =>
      context.failure === null
        ? backoff(context.id, context.attempts, delays.firstRecheckMs, delays.lastRecheckMs)
        : cleanupRetry(context),
    cleanupRetry: ({ context }) => cleanupRetry(context),
    stale: delays.inspectionFreshMs,
  },
});

export const addHolder = chart.assign(({ context, event }) =>
  event.type === "hold"
    ? {
        holders: [...context.holders, event.holder],
        openTasks: [...new Set([...context.openTasks, event.task])],
      }
    : {},
);

/** Only between calls, and only while nothing can have been made: a repeat of `prepare` must not differ. */
export const takeBranch = chart.assign(({ context, event }) =>
  event.type === "hold" && context.storage === null && !context.doubted ? { branch: event.branch } : {},
);

export const recordFailure = chart.assign(({ context, event }) =>
  "failure" in event ? { failure: event.failure, attempts: context.attempts + 1 } : {},
);

export const recordAssessment = chart.assign(({ context, event }) =>
  event.type === "assess.done"
    ? {
        assessment: event.assessment,
        objection: null,
        failure: null,
        owedInspection: false,
        attempts: context.attempts + 1,
      }
    : {},
);

export function providerParams(need: (provider: string) => string, context: WorkspaceContext): ProviderParams {
  const { place, host, generation } = context;
  return { lane: lane(need(place.provider), host), provider: place.provider, source: originOf(context), generation };
}

/**
 * With no finalized HEAD, only ancestry can show that work was delivered. If the provider cannot tell it, no node
 * serves this lane, and the workspace is parked there without a timer until one does.
 */
export function assessParams(context: WorkspaceContext): WorkspaceCalls["assess"]["params"] {
  const need = context.finalizedHead === null && !context.owedInspection ? needs.ancestry : needs.cleanup;
  return { ...providerParams(need, context), binding: context.storage?.binding ?? "" };
}

export function tellReady({ storage, host }: WorkspaceContext, holders: readonly Holder[]): Message[] {
  return holders.map(({ run }) => to("run", run, { type: "workspace.ready", path: storage?.path ?? null, host }));
}

export function tellFailed({ holders, exports }: WorkspaceContext, failure: WorkspaceFailure | null): Message[] {
  if (failure === null) return [];
  return [
    ...holders.map(({ run }) => to("run", run, { type: "workspace.failed", failure })),
    ...exports.map(({ run }) => to("run", run, { type: "export.failed", failure })),
  ];
}
