import { setup } from "xstate";
import { delays, limits } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects } from "../core/chart.ts";
import { lane } from "../core/lanes.ts";
import { to } from "../core/protocols.ts";
import { intendRemoval, judge, losesNoMore, originOf } from "./judge.ts";
import { providerNeeds } from "./needs.ts";
import type {
  ProviderParams,
  WorkspaceCalls,
  WorkspaceContext,
  WorkspaceEvent,
  WorkspaceMeta,
  WorkspaceTag,
} from "./protocol.ts";
import { Inspection, Prepared } from "./storage.ts";

const isHeld = ({ holders, exports }: WorkspaceContext) => holders.length + exports.length > 0;
const cleanupRetry = ({ id, attempts }: WorkspaceContext) =>
  backoff(id, attempts, delays.firstRetryMs, delays.lastRetryMs);

export function hasRoomFor(task: string, { openTasks }: WorkspaceContext): boolean {
  return openTasks.length < limits.tasksPerWorkspaceMax || openTasks.includes(task);
}

export const chart = setup({
  types: {} as {
    context: WorkspaceContext;
    input: WorkspaceContext;
    events: ChartEvent<WorkspaceEvent, WorkspaceCalls>;
    tags: WorkspaceTag;
    meta: WorkspaceMeta;
  },
  actions: declareEffects<WorkspaceCalls>(),
  guards: {
    isHeld: ({ context }) => isHeld(context),
    isWanted: ({ context }) => isHeld(context) || context.openTasks.length > 0,
    hasExports: ({ context }) => context.exports.length > 0,
    hasArrivals: ({ context }) => context.arrivals.length > 0,
    hasSoleHolder: ({ context: { holders, sole } }) => holders.some(({ run }) => run === sole),
    isAwaited: ({ context }) => context.arrivals.length + context.exports.length > 0,
    isWorkedIn: ({ context }) => context.holders.length > context.arrivals.length,
    hasRoomForTask: ({ context, event }) => "task" in event && hasRoomFor(event.task, context),
    isAsShown: ({ context, event }) => event.type === "discard" && event.asShown === true && context.storage !== null,
    losesNoMore: ({ context, event }) =>
      event.type === "assess.done" && losesNoMore(event.assessment.inspection, context.assessment?.inspection),
    isDiscarding: ({ context }) => context.removal?.discard === true,
    hasFailed: ({ context }) => context.failure !== null,
    isHopeless: ({ context: { failure, attempts } }) =>
      failure?.retryable === false || attempts >= limits.prepareAttemptsMax,
    /** The run that it was for has gone before anything had been sent. */
    isNeedless: ({ context, event }) =>
      event.type === "prepare.starting" &&
      event.params.forRun &&
      event.interrupted === null &&
      !context.doubted &&
      !context.reopened &&
      !isHeld(context),
    madeNothing: ({ context }) => !context.doubted,
    mayRemove: ({ context, event }) => event.type === "assess.done" && judge(event.assessment, context).remove,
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

/** The run's task is taken to be open. It is told so, since news of its end may have overtaken the hold. */
export const addHolder = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "hold") return;
  const { holder, task } = event;
  enqueue.assign({
    holders: [...context.holders, holder],
    arrivals: [...context.arrivals, { ...holder, task }],
    openTasks: [...new Set([...context.openTasks, task])],
    tasks: [...new Set([...context.tasks, task])].slice(-limits.tasksPerWorkspaceMax),
  });
  enqueue({ type: "send", params: to("task", task, { type: "workspace.held", workspace: context.id }) });
});

/** Only between calls, and only while nothing can have been made: a repeat of `prepare` must not differ. */
export const takeBranch = chart.assign(({ context, event }) =>
  event.type === "hold" && context.storage === null && !context.doubted ? { branch: event.branch } : {},
);

export const recordFailure = chart.assign(({ context, event }) =>
  "failure" in event ? { failure: event.failure, attempts: context.attempts + 1 } : {},
);

const foundAt = (storage: Prepared, { path }: Inspection) => (path === undefined ? storage : { ...storage, path });

export const recordAssessment = chart.assign(({ context, event }) =>
  event.type === "assess.done"
    ? {
        assessment: event.assessment,
        branchSeen: event.assessment.inspection.branch,
        storage: context.storage && foundAt(context.storage, event.assessment.inspection),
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
export function assessParams(
  context: WorkspaceContext,
  need = context.finalizedHead === null && !context.owedInspection ? providerNeeds.ancestry : providerNeeds.cleanup,
): WorkspaceCalls["assess"]["params"] {
  return { ...providerParams(need, context), binding: context.storage?.binding ?? "" };
}

export const busy = chart.enqueueActions(({ context, enqueue }) =>
  enqueue({
    type: "refuse",
    params: { code: "busy", message: `workspace ${context.id} is busy with its provider; try again` },
  }),
);
export const whileCalling = { retire: { actions: busy } };

export const intend = (discard: boolean): ReturnType<typeof chart.assign> =>
  chart.assign(({ context }) => ({
    removal: intendRemoval(context, discard),
    removals: context.removals + 1,
    attempts: 0,
    failure: null,
  }));

export const nextGeneration = chart.assign(({ context }) => ({
  generation: context.generation + 1,
  attempts: 0,
  failure: null,
}));
