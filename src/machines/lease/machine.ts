import { type AnyStateMachine, and, assign, not } from "xstate";
import { handlingEveryResult, ignore, refuse, send } from "../core/chart.ts";
import { clearRunner } from "../errand/protocol.ts";
import { acquiring, demandOf, toCreate } from "./acquiring.ts";
import {
  announceSettled,
  chart,
  end,
  giveUp,
  noteSettlement,
  passToHeir,
  recordAnswer,
  recordFailure,
  resourceParams,
  tellPool,
  tellReady,
  turnAway,
  writeOff,
} from "./chart.ts";
import { driverNeeds } from "./needs.ts";
import { abandoned, type LeaseCalls, newLease } from "./protocol.ts";
import { finalStatus, keepsWork } from "./rules.ts";
import { leaseWaits } from "./waits.ts";

const nameHeir = chart.assign(({ event }) => (event.type === "take" ? { heir: event.holder, terms: event.terms } : {}));
/** A restart is a passage from the holder to itself, so it waits out a late stop, and raises the generation, as any does. */
const restart = [
  { guard: not("isRestartOwed"), ...ignore },
  { guard: not("isDiscarded"), actions: chart.assign(({ context }) => ({ heir: context.holder, settlement: null })) },
] as const;
const adopt = chart.assign(({ context, event }) =>
  event.type === "register"
    ? { ...newLease({ ...context, ...event.lease }), ref: event.ref, generation: context.generation + 1 }
    : {},
);
const abandon = chart.assign({ settlement: abandoned });
const keepFor = (spell: "warmMs" | "stoppedMs") =>
  chart.assign(({ context: { terms }, event }) => ({
    keptUntil: terms[spell] === null ? null : event.now + terms[spell],
  }));

const destroyed = { target: "#lease.destroyed", actions: end("destroyed") } as const;
const discard = { target: "#lease.pending_cleanup.destroying", actions: giveUp } as const;

/** Stopping and destroying are separate states, so that no retry or restart can turn one into the other. */
const pendingCleanup = chart.createStateConfig({
  initial: "stopping",
  meta: { wait: leaseWaits.destroying },
  entry: [
    send(({ context: { warm } }) => warm && clearRunner(warm.runner, warm.host)),
    assign({ keptUntil: null, warm: null }),
  ],
  on: {
    discard: { target: ".destroying", actions: giveUp },
    write_off: writeOff,
    hold: {
      guard: and(["isFromHolder", "isSettled"]),
      target: ".on_hold",
      actions: [
        send(({ context }) => turnAway(context, context.heir?.run, false)),
        assign(({ event }) => ({ heir: null, quietAt: event.quietAt, resource: "unknown" })),
      ],
    },
  },
  states: {
    stopping: {
      tags: ["on_offer", "leaving"],
      meta: { wait: leaseWaits.stopping },
      entry: [
        assign(({ context, event }) =>
          (context.mayResumeUntil ?? Infinity) <= event.now ? { mayResumeUntil: null } : {},
        ),
        { type: "stop", params: ({ context }) => resourceParams(driverNeeds.release, context) },
      ],
      on: {
        "stop.done": [
          { guard: "mayBeResumedLate", target: "stopped_for_now", actions: recordAnswer },
          {
            target: "#lease.stopped",
            actions: [
              recordAnswer,
              assign({ resource: "stopped" }),
              keepFor("stoppedMs"),
              send(({ context, event }) => announceSettled(context, event)),
            ],
          },
        ],
        "stop.gone": destroyed,
        "stop.failed": { target: "waiting_to_stop", actions: recordFailure },
        take: { guard: "isReusable", actions: nameHeir },
        restart,
      },
    },
    stopped_for_now: {
      description: "An unanswered resume could still start it, so it is stopped again after that",
      tags: "on_offer",
      meta: { wait: leaseWaits.stopping },
      after: { lateResume: "stopping" },
      on: { restart, take: { guard: "isReusable", actions: nameHeir } },
    },
    waiting_to_stop: {
      tags: "on_offer",
      meta: { wait: leaseWaits.stopping },
      after: { cleanupRetry: "stopping" },
      on: { retry: "stopping", restart, take: { guard: "isReusable", actions: nameHeir } },
    },
    destroying: {
      tags: "leaving",
      entry: { type: "destroy", params: ({ context }) => resourceParams(driverNeeds.release, context) },
      on: {
        discard: { actions: giveUp },
        "destroy.done": destroyed,
        "destroy.failed": { target: "waiting_to_destroy", actions: recordFailure },
      },
    },
    waiting_to_destroy: {
      always: { guard: "holdsUnexportedWork", target: "awaiting_export" },
      after: { cleanupRetry: "destroying" },
      on: { retry: "destroying" },
    },
    awaiting_export: {
      meta: { wait: leaseWaits.export },
      always: { guard: not("holdsUnexportedWork"), target: "destroying" },
    },
    on_hold: {
      meta: { wait: leaseWaits.hold },
      on: {
        settle: { guard: "isFromHolder", target: "resolved", actions: noteSettlement },
      },
    },
    resolved: { always: [{ guard: "mustDestroy", target: "destroying" }, { target: "stopping" }] },
  },
});

const stopped = chart.createStateConfig({
  initial: "kept",
  meta: { status: ({ context }) => (context.settlement === null ? "acquiring" : finalStatus(context)) },
  on: { discard: { guard: not("hasHeir"), ...discard }, write_off: writeOff },
  states: {
    kept: {
      tags: "on_offer",
      meta: { wait: leaseWaits.stopped },
      always: [
        { guard: "holdsUnexportedWork", target: "awaiting_export" },
        { guard: "hasHeir", target: "promised" },
        { guard: "mustDestroy", target: "#lease.pending_cleanup.destroying" },
      ],
      after: { retention: "#lease.pending_cleanup.destroying" },
      on: {
        take: { guard: "isReusable", actions: nameHeir },
        register: { guard: "isQuiet", target: "#lease.active", actions: adopt },
      },
    },
    awaiting_export: {
      meta: { wait: leaseWaits.export },
      entry: [send(({ context }) => turnAway(context, context.heir?.run, false)), assign({ heir: null })],
      always: [
        { guard: and(["hasHeir", "isLimited"]), target: "asking" },
        { guard: not("holdsUnexportedWork"), target: "kept", actions: keepFor("stoppedMs") },
      ],
      on: { restart },
    },
    asking: {
      description: "Its run wants it started again, to export, and it needs a permit",
      tags: "unadmitted",
      meta: { wait: leaseWaits.turn },
      entry: [keepFor("stoppedMs"), { type: "awaitTurn", params: ({ context }) => demandOf(context) }],
      always: { guard: not("hasHeir"), target: "kept" },
      on: { "awaitTurn.done": "kept", restart: ignore },
    },
    // An unanswered stop could still arrive, and end the heir's processes. So the heir waits out its deadline.
    promised: {
      meta: { wait: leaseWaits.promised },
      always: [
        { guard: "holdsUnexportedWork", target: "awaiting_export" },
        { guard: not("hasHeir"), target: "kept" },
        { guard: "isQuiet", target: "#lease.acquiring.resuming", actions: passToHeir },
      ],
      on: { restart: ignore },
      after: { quiet: { target: "#lease.acquiring.resuming", actions: passToHeir } },
    },
  },
});

const states = chart.createStateConfig({
  initial: "new",
  on: {
    settle: [
      { guard: "isFromHolder", actions: noteSettlement },
      { guard: "isFromHeir", actions: assign({ heir: null }) },
      ignore,
    ],
    hold: ignore,
    restart: { actions: send(({ context, event }) => turnAway(context, event.run, !keepsWork(context))) },
    "agent.lost": { actions: assign({ warm: null }) },
    "host.retired": { target: ".destroyed", actions: [giveUp, assign({ warm: null, resource: "destroyed" })] },
    take: { actions: send(({ context, event }) => turnAway(context, event.holder.run, false)) },
    register: {
      actions: refuse("in_use", ({ context }) => `that resource is in use or being settled, as lease ${context.id}`),
    },
  },
  states: {
    new: {
      on: {
        open: [{ guard: and(["isForPool", "isLimited"]), target: "acquiring.asking" }, ...toCreate],
        inherit: {
          target: "acquiring.resuming",
          actions: assign(({ event: { spare } }) => ({ ref: spare.ref, host: spare.host, resource: "running" })),
        },
        register: { target: "active", actions: assign(({ event }) => ({ ref: event.ref })) },
      },
    },
    acquiring,
    active: {
      meta: { wait: leaseWaits.active },
      entry: [assign({ resource: "running" }), send(({ context }) => (context.settlement ? null : tellReady(context)))],
      on: {
        settle: {
          guard: "isFromHolder",
          actions: assign(({ event }) => ({ settlement: event.settlement, warm: event.warm })),
        },
        restart,
      },
      always: [
        { guard: "hasHeir", description: "Its run wants it restarted", target: "pending_cleanup.stopping" },
        { guard: "staysWarm", target: "retained" },
        { guard: "mustDestroy", target: "pending_cleanup.destroying" },
        { guard: "isSettled", target: "pending_cleanup.stopping" },
        { guard: "isForPool", target: "spare" },
      ],
    },
    spare: {
      description: "Fresh, and ready for a run of any tenant",
      tags: "idle",
      meta: { status: "retained", wait: leaseWaits.spare },
      entry: keepFor("warmMs"),
      exit: send(({ context }) => tellPool(context)),
      always: { guard: "isSettled", target: "pending_cleanup.destroying" },
      after: { retention: { actions: abandon } },
      on: {
        drawn: { target: "drawn", actions: abandon },
        give_way: { actions: abandon },
        discard,
        write_off: writeOff,
      },
    },
    drawn: {
      description: "Its resource is now another lease's",
      tags: "ended",
      meta: { status: "released", history: true },
      entry: assign({ keptUntil: null }),
      on: { settle: ignore, "host.retired": ignore },
    },
    retained: {
      tags: ["on_offer", "idle"],
      meta: { wait: leaseWaits.warm },
      entry: [keepFor("warmMs"), send(({ context, event }) => announceSettled(context, event))],
      always: { guard: not("staysWarm"), target: "pending_cleanup.stopping" },
      after: { retention: "pending_cleanup.stopping" },
      on: {
        give_way: "pending_cleanup.stopping",
        take: { target: "acquiring.resuming", actions: [nameHeir, passToHeir] },
        register: { target: "active", actions: adopt },
        discard,
        write_off: writeOff,
      },
    },
    pending_cleanup: pendingCleanup,
    stopped,
    destroyed: {
      tags: "ended",
      meta: { status: ({ context }) => finalStatus(context), history: true },
      entry: [
        assign({ keptUntil: null }),
        send(({ context, event }) => [
          turnAway(context, context.heir?.run, true),
          context.warm && clearRunner(context.warm.runner, context.warm.host),
          announceSettled(context, event),
          tellPool(context),
        ]),
        assign({ heir: null, warm: null }),
      ],
      on: { settle: ignore, "host.retired": ignore, register: { target: "active", actions: adopt } },
    },
  },
});

export const leaseMachine: AnyStateMachine = chart.createMachine({
  id: "lease",
  context: ({ input }) => input,
  ...handlingEveryResult<LeaseCalls>()(states),
});
