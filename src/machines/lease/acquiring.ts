import { assign, not } from "xstate";
import { delays } from "../../limits.ts";
import { backoff } from "../core/backoff.ts";
import { ignore, send } from "../core/chart.ts";
import type { Moment } from "../core/entity.ts";
import { type AwaitRoom, type Demand, demand, lines } from "../limit/demand.ts";
import {
  chart,
  end,
  giveUp,
  recordAnswer,
  recordFailure,
  resourceParams,
  setAside,
  sweepForTwins,
  tellFailed,
  turnAway,
  writeOff,
} from "./chart.ts";
import { driverNeeds } from "./needs.ts";
import type { LeaseContext } from "./protocol.ts";
import { lineOf } from "./rules.ts";
import { leaseWaits } from "./waits.ts";

/** What a lease asks for when no run has asked on its behalf. */
export function demandOf({ pool, holder, host, terms: { driver } }: LeaseContext): Demand {
  const leases = [{ driver, reuseKey: null, spareKey: null }];
  return demand({ agent: pool === undefined ? holder.agent : null, host, run: null, leases, isPatient: true });
}

function placeInLine({ context, event }: { context: LeaseContext; event: Moment }): AwaitRoom["params"] {
  const { id, failure, waits } = context;
  const pauseMs = backoff(id, waits, delays.firstSetUpRetryMs, delays.lastRoomRetryMs);
  return {
    lane: lines.room,
    queue: lineOf(context),
    isPatient: true,
    notBefore: failure === "capacity" ? event.now + pauseMs : null,
  };
}

const tryForRoom = chart.assign({ isTrying: true });
const noteLateResume = chart.assign(({ event }) =>
  "quietAt" in event && event.quietAt !== null ? { mayResumeUntil: event.quietAt } : {},
);
const noteHost = chart.assign(({ context, event }) => ("host" in event ? { host: event.host ?? context.host } : {}));
/** A machine that had no room made nothing, so another may be tried, unless an earlier call there went unanswered. */
const noteHostInDoubt = chart.assign(({ context, event }) =>
  "host" in event && context.quietAt !== null ? { host: event.host ?? context.host } : {},
);

export const toCreate = [
  { guard: "hasLineAhead", target: "#lease.acquiring.in_line_to_create" },
  { target: "#lease.acquiring.creating" },
] as const;

const neverCreate = {
  guard: "isSettled",
  target: "#lease.destroyed",
  actions: [end("destroyed"), send(({ context }: { context: LeaseContext }) => sweepForTwins(context))],
} as const;

const neverResume = [
  { guard: "isDiscarded", target: "#lease.pending_cleanup.destroying", actions: recordAnswer },
  { guard: "isSettled", target: "#lease.pending_cleanup", actions: recordAnswer },
] as const;

/** A call that may be under way is always seen through: a run's end is only noted until it is answered. */
export const acquiring = chart.createStateConfig({
  initial: "creating",
  meta: { wait: leaseWaits.acquiring },
  on: {
    discard: { guard: "hasFailed", actions: giveUp },
    write_off: writeOff,
    // It is being started already. A run that had let go of it meanwhile wants it after all.
    restart: [
      { guard: not("isRestartOwed"), ...ignore },
      { guard: not("isDiscarded"), actions: assign({ settlement: null }) },
    ],
  },
  states: {
    asking: {
      description: "A pool's lease waits for a permit that no run wants",
      tags: "unadmitted",
      meta: { wait: leaseWaits.turn },
      entry: { type: "awaitTurn", params: ({ context }) => demandOf(context) },
      always: neverCreate,
      on: {
        "awaitTurn.done": [
          { ...toCreate[0], actions: noteHost },
          { ...toCreate[1], actions: noteHost },
        ],
      },
    },
    creating: {
      entry: {
        type: "acquire",
        params: ({ context }) => ({
          ...resourceParams(driverNeeds.acquire, context),
          spec: context.terms.spec,
          workspacePath: context.workspacePath,
        }),
      },
      on: {
        "acquire.done": {
          target: "#lease.active",
          actions: [
            assign(({ event }) => ({ ref: event.ref, host: event.host })),
            recordAnswer,
            send(({ context }) => sweepForTwins(context)),
            assign({ quietAt: null }),
          ],
        },
        "acquire.failed": [
          { guard: "foundNoRoom", target: "in_line_to_create", actions: [recordFailure, noteHostInDoubt] },
          { target: "waiting_to_create", actions: [recordFailure, noteHost] },
        ],
      },
    },
    in_line_to_create: {
      description: "Its driver has no capacity",
      meta: { wait: leaseWaits.room },
      entry: { type: "awaitRoom", params: placeInLine },
      always: neverCreate,
      on: { "awaitRoom.done": { target: "creating", actions: tryForRoom }, retry: "creating" },
    },
    waiting_to_create: {
      always: [
        neverCreate,
        {
          guard: "isHopeless",
          target: "#lease.destroyed",
          actions: [end("destroyed"), send(({ context }) => [sweepForTwins(context), tellFailed(context)])],
        },
      ],
      after: { setUpRetry: "creating" },
      on: { retry: "creating" },
    },
    resuming: {
      tags: "starting",
      entry: { type: "resume", params: ({ context }) => resourceParams(driverNeeds.acquire, context) },
      on: {
        "resume.done": { target: "#lease.active", actions: [recordAnswer, noteLateResume] },
        // In its first generation it is a spare, which had no state to lose.
        "resume.gone": {
          target: "#lease.destroyed",
          actions: [
            end("destroyed"),
            send(({ context }) => turnAway(context, context.holder.run, context.generation > 1)),
          ],
        },
        "resume.failed": [
          { guard: "workspaceMoved", target: "#lease.pending_cleanup", actions: setAside },
          { guard: "foundNoRoom", target: "in_line_to_resume", actions: [recordFailure, noteLateResume] },
          { target: "waiting_to_resume", actions: [recordFailure, noteLateResume] },
        ],
      },
    },
    in_line_to_resume: {
      description: "Its driver has no capacity",
      meta: { wait: leaseWaits.room },
      entry: { type: "awaitRoom", params: placeInLine },
      always: neverResume,
      on: { "awaitRoom.done": { target: "resuming", actions: tryForRoom }, retry: "resuming" },
    },
    // No failure that may pass gives the run a replacement: its state is in this resource.
    waiting_to_resume: { always: neverResume, after: { setUpRetry: "resuming" }, on: { retry: "resuming" } },
  },
});
