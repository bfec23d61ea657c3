import { type AnyStateMachine, and, assign, not } from "xstate";
import { handlingEveryResult, ignore, refuse, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { clearRunner } from "../errand/protocol.ts";
import {
  announceSettled,
  chart,
  end,
  giveUp,
  passToHeir,
  recordAnswer,
  recordFailure,
  resourceParams,
  setAside,
  sweepForTwins,
  tellReady,
  turnAway,
} from "./chart.ts";
import { driverNeeds } from "./needs.ts";
import { type LeaseCalls, newLease } from "./protocol.ts";
import { finalStatus } from "./rules.ts";
import { leaseWaits } from "./waits.ts";

const nameHeir = chart.assign(({ event }) => (event.type === "take" ? { heir: event.holder, terms: event.terms } : {}));
const noteSettlement = chart.assign(({ context, event }) =>
  event.type === "settle"
    ? { settlement: event.settlement, ...(context.heir?.run === event.run && { heir: null }) }
    : {},
);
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
const keepFor = (spell: "warmMs" | "stoppedMs") =>
  chart.assign(({ context: { terms }, event }) => ({
    keptUntil: terms[spell] === null ? null : event.now + terms[spell],
  }));

const destroyed = { target: "#lease.destroyed", actions: end("destroyed") } as const;
const discard = { target: "#lease.pending_cleanup.destroying", actions: giveUp } as const;
/** The resource may well be there still. If it has our labels, `gc` will take it for an orphan. */
const writeOff = { target: "#lease.destroyed", actions: [giveUp, end("unknown")] } as const;

/** A call that may be under way is always seen through: a run's end is only noted until it is answered. */
const acquiring = chart.createStateConfig({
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
        "acquire.failed": {
          target: "waiting_to_create",
          actions: [recordFailure, assign(({ context, event }) => ({ host: event.host ?? context.host }))],
        },
      },
    },
    waiting_to_create: {
      always: [
        {
          guard: "isSettled",
          target: "#lease.destroyed",
          actions: [end("destroyed"), send(({ context }) => sweepForTwins(context))],
        },
        {
          guard: "isHopeless",
          target: "#lease.destroyed",
          actions: [
            end("destroyed"),
            send(({ context }) => [
              sweepForTwins(context),
              to("run", context.holder.run, { type: "lease.failed", reason: context.failure ?? "outcome_unknown" }),
            ]),
          ],
        },
      ],
      after: { setUpRetry: "creating" },
      on: { retry: "creating" },
    },
    resuming: {
      entry: { type: "resume", params: ({ context }) => resourceParams(driverNeeds.acquire, context) },
      on: {
        "resume.done": { target: "#lease.active", actions: recordAnswer },
        "resume.gone": {
          target: "#lease.destroyed",
          actions: [end("destroyed"), send(({ context }) => turnAway(context, context.holder.run, true))],
        },
        "resume.failed": [
          {
            guard: "workspaceMoved",
            target: "#lease.pending_cleanup",
            actions: setAside,
          },
          { target: "waiting_to_resume", actions: recordFailure },
        ],
      },
    },
    // No failure that may pass gives the run a replacement: its state is in this resource.
    waiting_to_resume: {
      always: [
        { guard: "isDiscarded", target: "#lease.pending_cleanup.destroying", actions: recordAnswer },
        { guard: "isSettled", target: "#lease.pending_cleanup", actions: recordAnswer },
      ],
      after: { setUpRetry: "resuming" },
      on: { retry: "resuming" },
    },
  },
});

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
      tags: "on_offer",
      meta: { wait: leaseWaits.stopping },
      entry: { type: "stop", params: ({ context }) => resourceParams(driverNeeds.release, context) },
      on: {
        "stop.done": {
          target: "#lease.stopped",
          actions: [
            recordAnswer,
            assign({ resource: "stopped" }),
            keepFor("stoppedMs"),
            send(({ context, event }) => announceSettled(context, event)),
          ],
        },
        "stop.gone": destroyed,
        "stop.failed": { target: "waiting_to_stop", actions: recordFailure },
        take: { guard: "isReusable", actions: nameHeir },
        restart,
      },
    },
    waiting_to_stop: {
      tags: "on_offer",
      meta: { wait: leaseWaits.stopping },
      after: { cleanupRetry: "stopping" },
      on: { retry: "stopping", restart, take: { guard: "isReusable", actions: nameHeir } },
    },
    destroying: {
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
      always: { guard: not("holdsUnexportedWork"), target: "kept", actions: keepFor("stoppedMs") },
      on: { restart },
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
    restart: { actions: send(({ context, event }) => turnAway(context, event.run, true)) },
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
        open: "acquiring",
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
      ],
    },
    retained: {
      tags: "on_offer",
      meta: { wait: leaseWaits.warm },
      entry: [keepFor("warmMs"), send(({ context, event }) => announceSettled(context, event))],
      always: { guard: not("staysWarm"), target: "pending_cleanup.stopping" },
      after: { retention: "pending_cleanup.stopping" },
      on: {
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
