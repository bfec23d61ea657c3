import { setup } from "xstate";
import { delays, limits } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { type ChartEvent, declareEffects, until } from "../core/chart.ts";
import type { Message, Moment } from "../core/entity.ts";
import { lane } from "../core/lanes.ts";
import { to, toNew } from "../core/protocols.ts";
import { announce } from "../errand/protocol.ts";
import { gates, isGated } from "../limit/gates.ts";
import { newSweep } from "../sweep/protocol.ts";
import { driverFailures } from "./failure.ts";
import type { LeaseCalls, LeaseContext, LeaseEvent, LeaseMeta, LeaseTag, ResourceParams } from "./protocol.ts";
import { abandoned } from "./protocol.ts";
import { holdsUnexportedWork, isReusable, lineOf, plan } from "./rules.ts";

export const chart = setup({
  types: {} as {
    context: LeaseContext;
    input: LeaseContext;
    events: ChartEvent<LeaseEvent, LeaseCalls>;
    tags: LeaseTag;
    meta: LeaseMeta;
  },
  actions: declareEffects<LeaseCalls>(),
  guards: {
    isFromHolder: ({ context, event }) => "run" in event && event.run === context.holder.run,
    isFromHeir: ({ context, event }) => event.type === "settle" && event.run === context.heir?.run,
    // A run that ended during a restart was never told the generation that came of it.
    isRestartOwed: ({ context: { generation, holder, settlement }, event }) =>
      event.type === "restart" && event.run === holder.run && (event.generation === generation || settlement !== null),
    isSettled: ({ context }) => context.settlement !== null,
    isHopeless: ({ context: { failure, attempts } }) =>
      failure !== null && (driverFailures[failure].remedy === "fix" || attempts >= limits.acquireAttemptsMax),
    isForPool: ({ context }) => context.pool !== undefined,
    isLimited: ({ event }) => isGated(event, gates.limits),
    hasLineAhead: ({ context, event }) => event.gates !== undefined && isGated(event, gates.full(lineOf(context))),
    foundNoRoom: ({ event }) => "reason" in event && event.reason === "capacity",
    isReusable: ({ context }) => isReusable(context),
    // A run that has already worked in it cannot be given another.
    workspaceMoved: ({ context, event }) =>
      event.type === "resume.failed" && event.reason === "workspace_moved" && !context.isRestart,
    mayBeResumedLate: ({ context }) => typeof context.mayResumeUntil === "number",
    hasHeir: ({ context }) => context.heir !== null,
    isQuiet: ({ context, event }) => (context.quietAt ?? 0) <= event.now,
    holdsUnexportedWork: ({ context }) => holdsUnexportedWork(context),
    isDiscarded: ({ context }) => context.discarded,
    hasFailed: ({ context }) => context.failure !== null,
    staysWarm: ({ context }) => plan(context) === "keep_running",
    mustDestroy: ({ context }) => plan(context) === "destroy",
  },
  delays: {
    setUpRetry: ({ context }) =>
      backoff(context.id, context.attempts + context.waits, delays.firstSetUpRetryMs, delays.firstRetryMs),
    cleanupRetry: ({ context }) =>
      backoff(context.id, context.attempts + context.waits, delays.firstRetryMs, delays.lastRetryMs),
    retention: ({ context, event }) => until(context.keptUntil, event),
    lateResume: ({ context, event }) => until(context.mayResumeUntil, event),
    quiet: ({ context, event }) => until(context.quietAt, event),
  },
});

/** Notes a failure, and that the call may yet take effect. Waiting for an engine or for capacity costs no attempt. */
export const recordFailure = chart.assign(({ context, event }) => {
  if (!("reason" in event)) return {};
  const counted =
    driverFailures[event.reason].remedy === "wait" ? { waits: context.waits + 1 } : { attempts: context.attempts + 1 };
  const doubt = event.quietAt === null ? {} : { quietAt: event.quietAt, resource: "unknown" as const };
  return { failure: event.reason, ...counted, ...doubt, ...(context.isTrying && { isTrying: false }) };
});

export const recordAnswer = chart.assign(({ context, event }) => ({
  failure: null,
  attempts: 0,
  waits: 0,
  ...(context.isTrying && { isTrying: false }),
  ...("remote" in event && event.remote && { remote: true as const }),
  quietAt: ("quietAt" in event ? event.quietAt : null) ?? context.quietAt,
}));

export const passToHeir = chart.assign(({ context }) => ({
  holder: context.heir ?? context.holder,
  heir: null,
  ...(context.remote && { isRestart: context.heir?.run === context.holder.run }),
  generation: context.generation + 1,
  settlement: null,
  keptUntil: null,
}));

export function resourceParams(need: (driver: string) => string, context: LeaseContext): ResourceParams {
  const { terms, host, generation, holder, ref } = context;
  const { run, agent } = holder;
  return { lane: lane(need(terms.driver), host), driver: terms.driver, generation, run, agent, ref: ref ?? "" };
}

/** After an unanswered `acquire`, has someone look for what it may have made. */
export function sweepForTwins({ id, pool, terms, host, generation, ref, quietAt }: LeaseContext): Message | null {
  if (quietAt === null) return null;
  const lookAt = quietAt + delays.listLagMs;
  const sweep = newSweep({ id, lease: id, driver: terms.driver, host, generation, keep: ref, lookAt });
  return toNew("sweep", pool === undefined ? sweep : { ...sweep, isPooled: true }, { type: "open" });
}

export function tellReady({ id, pool, holder, ref, host, generation, warm, remote }: LeaseContext): Message {
  if (pool !== undefined) return to("pool", pool, { type: "spare.ready", lease: id });
  return to("run", holder.run, { type: "lease.ready", lease: id, ref: ref ?? "", host, generation, warm, remote });
}

export function tellFailed({ pool, holder, failure }: LeaseContext): Message | null {
  return pool === undefined
    ? to("run", holder.run, { type: "lease.failed", reason: failure ?? "outcome_unknown" })
    : null;
}

/** A pool is told that it cannot count on this lease, and why if it never had a resource. */
export function tellPool({ id, pool, ref, failure }: LeaseContext): Message | null {
  return pool === undefined
    ? null
    : to("pool", pool, { type: "spare.gone", lease: id, failure: ref === null ? failure : null });
}

/** Sends a run that was counting on this resource to look for another. */
export function turnAway({ id }: LeaseContext, run: string | undefined, stateLost: boolean): Message | null {
  return !run ? null : to("run", run, { type: "lease.refused", lease: id, stateLost });
}

export function announceSettled(
  { id, pool, holder, generation, resource, settlement }: LeaseContext,
  moment: Moment,
): Message | null {
  if (pool !== undefined || (settlement === null && resource === "stopped")) return null;
  return announce(moment, "onLeaseSettled", [id, holder.run, generation, resource], {
    leaseId: id,
    runId: holder.run,
    resource,
  });
}

/** Settles a lease on an operator's word. A run that was still waiting for it fails, or looks for another. */
export const giveUp = chart.enqueueActions(({ context, enqueue }) => {
  const { settlement, holder, ref, failure } = context;
  if (settlement === null) {
    const news = ref === null && failure !== null ? tellFailed(context) : turnAway(context, holder.run, ref !== null);
    enqueue({ type: "send", params: news });
  }
  enqueue.assign({ discarded: true, settlement: settlement ?? abandoned });
});

/** It can serve no run again, so its run gets another. Its files are kept for as long as its terms say. */
export const setAside = chart.enqueueActions(({ context, enqueue }) => {
  enqueue({ type: "send", params: turnAway(context, context.holder.run, true) });
  enqueue.assign({ reuseKey: null, settlement: { ...abandoned, disposition: "stop_and_retain", unused: false } });
});

export const noteSettlement = chart.assign(({ context, event }) =>
  event.type === "settle"
    ? { settlement: event.settlement, ...(context.heir?.run === event.run && { heir: null }) }
    : {},
);

/** `resource` says what is known of it now. */
export const end = (resource: "destroyed" | "unknown"): ReturnType<typeof chart.assign> =>
  chart.assign(({ context: { ref, quietAt } }) => ({
    // What an unanswered `acquire` made is for its sweep to find.
    resource: ref === null && quietAt !== null ? "unknown" : resource,
  }));

/** The resource may well be there still. If it has our labels, `gc` will take it for an orphan. */
export const writeOff = { target: "#lease.destroyed", actions: [giveUp, end("unknown")] } as const;
