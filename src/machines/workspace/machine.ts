import { type AnyStateMachine, and, assign, not } from "xstate";
import { handlingEveryResult, ignore, refuse, send } from "../core/chart.ts";
import { lane } from "../core/lanes.ts";
import { to } from "../core/protocols.ts";
import { announce } from "../errand/protocol.ts";
import {
  addHolder,
  busy,
  chart,
  hasRoomFor,
  intend,
  nextGeneration,
  recordFailure,
  takeBranch,
  whileCalling,
} from "./chart.ts";
import { workspaceFailure } from "./failure.ts";
import { providerNeeds } from "./needs.ts";
import { preparation } from "./preparing.ts";
import type { WorkspaceCalls } from "./protocol.ts";
import { isInSandbox } from "./protocol.ts";
import { closed, ready } from "./stored.ts";
import { workspaceWaits } from "./waits.ts";

/** The intent is stored, and is seen through whatever happens. A run that comes now waits for a whole checkout. */
const removing = chart.createStateConfig({
  initial: "calling",
  meta: { wait: workspaceWaits.provider },
  exit: assign({ removal: null }),
  on: {
    reopen: { actions: busy },
    discard: [
      { guard: and(["isAsShown", not("isDiscarding")]), target: "#confirming" },
      { target: ".calling", actions: intend(true) },
    ],
  },
  states: {
    calling: {
      entry: {
        type: "remove",
        params: ({ context: { place, host, removal } }) => ({
          lane: lane(providerNeeds.cleanup(place.provider), host),
          provider: place.provider,
          removal,
        }),
      },
      on: {
        ...whileCalling,
        discard: { guard: "isDiscarding", ...ignore },
        "remove.done": {
          target: "#workspace.removed",
          actions: [
            assign({ failure: null, doubted: false }),
            send(({ context: { id, source, removals }, event }) =>
              announce(event, "onWorkspaceRemoved", [id, removals], { workspaceId: id, sourceId: source }),
            ),
          ],
        },
        "remove.kept": {
          target: "#workspace.closed.kept",
          actions: assign(({ event }) => ({ objection: { by: "provider", risks: event.risks }, failure: null })),
        },
        "remove.unsound": "unsound",
        "remove.failed": { target: "waiting", actions: recordFailure },
      },
    },
    waiting: { after: { cleanupRetry: "calling" }, on: { retry: "calling" } },
    unsound: { meta: { wait: workspaceWaits.unsound } },
  },
});

const unusable = workspaceFailure("provider", "configuration_unavailable");

const inUse = chart.enqueueActions(({ context, enqueue }) =>
  enqueue({
    type: "refuse",
    params: { code: "in_use", message: `workspace ${context.id} is held by a run; end that first` },
  }),
);

/** Forgets the storage, and what was in it. Runs that are waiting for it get a new one, made from its branch. */
const writeOff = chart.enqueueActions(({ context: { holders, arrivals, exports }, enqueue }) => {
  const lost = { type: "export.failed", failure: "workspace_lost" } as const;
  enqueue({ type: "send", params: exports.map(({ run }) => to("run", run, lost)) });
  enqueue.assign({
    holders: holders.filter(({ run }) => arrivals.some((arrival) => arrival.run === run)),
    exports: [],
    writtenOff: true,
    doubted: false,
    assessment: null,
    objection: null,
    failure: null,
  });
});
const unbind = chart.assign({ host: null });

/** The new generation has the provider refuse a `prepare` that is still on its way. */
const unprepared = chart.createStateConfig({
  ...preparation,
  meta: { wait: workspaceWaits.provider },
  on: {
    discard: [
      { guard: "isHeld", actions: inUse },
      { target: "removing", actions: [nextGeneration, intend(true)] },
    ],
  },
});

const states = chart.createStateConfig({
  initial: "new",
  on: {
    hold: [
      { guard: "hasRoomForTask", actions: addHolder },
      { actions: send(({ event }) => to("run", event.holder.run, { type: "workspace.full" })) },
    ],
    keep: ignore,
    release: {
      actions: assign(({ context: { holders, arrivals }, event }) => ({
        holders: holders.filter(({ run }) => run !== event.run),
        arrivals: arrivals.filter(({ run }) => run !== event.run),
      })),
    },
    set_up: [
      {
        guard: ({ context, event }) => context.sole === event.run,
        actions: assign(({ context, event }) => ({
          setUpWith: event.command,
          sole: isInSandbox(context) ? context.sole : null,
        })),
      },
      ignore,
    ],
    "sandbox.checked_out": {
      actions: assign(({ context, event: { lease, branch, isNew } }) => ({
        home: lease,
        branch: context.branch ?? branch,
        branchSeen: branch,
        setUpWith: isNew ? null : context.setUpWith,
      })),
    },
    "sandbox.saved": { actions: assign(({ event }) => ({ finalizedHead: event.head, branchSeen: event.branch })) },
    "sandbox.lost": { actions: assign(({ context }) => ({ home: null, bereft: context.openTasks })) },
    export: { actions: assign({ exports: ({ context, event }) => [...context.exports, event.holder] }) },
    // A task that finds no room is not counted. Its next run is told that the workspace is full.
    "task.changed": {
      actions: assign({
        openTasks: ({ context, event: { task, open } }) => [
          ...context.openTasks.filter((id) => id !== task),
          ...(open && hasRoomFor(task, context) ? [task] : []),
        ],
      }),
    },
    "rules.changed": { actions: assign({ rules: ({ event }) => event.rules }) },
    retire: {
      actions: refuse(
        "in_use",
        ({ context }) => `workspace ${context.id} still has storage from this source; remove it first`,
      ),
    },
    discard: [
      { guard: "isHeld", actions: inUse },
      { guard: "isAsShown", target: "#confirming" },
      { target: ".removing", actions: intend(true) },
    ],
    write_off: [
      { guard: "isWorkedIn", actions: inUse },
      { target: ".removed", actions: writeOff },
    ],
    "host.retired": { target: ".removed", actions: [writeOff, unbind] },
  },
  states: {
    new: { meta: { status: "reserved" }, on: { hold: { target: "reserved", actions: [addHolder, takeBranch] } } },
    reserved: unprepared,
    ready,
    closed,
    removing,
    // It can be reopened, so it is not history.
    removed: {
      always: { guard: "isHeld", target: "restoring", actions: nextGeneration },
      on: {
        reopen: { target: "restoring", actions: [nextGeneration, assign({ reopened: true })] },
        hold: { guard: "hasRoomForTask", actions: [addHolder, takeBranch] },
        export: {
          guard: ({ context }) => context.writtenOff,
          actions: send(({ event }) =>
            to("run", event.holder.run, { type: "export.failed", failure: "workspace_lost" }),
          ),
        },
        retire: "retired",
        discard: ignore,
        write_off: ignore,
        "host.retired": { actions: unbind },
      },
    },
    restoring: unprepared,
    retired: {
      tags: "ended",
      meta: { history: true },
      on: {
        reopen: {
          actions: refuse(
            "not_reopenable",
            ({ context }) => `workspace ${context.id} was retired when its source changed`,
          ),
        },
        hold: {
          actions: send(({ event }) => to("run", event.holder.run, { type: "workspace.failed", failure: unusable })),
        },
        export: {
          actions: send(({ event }) =>
            to("run", event.holder.run, { type: "export.failed", failure: "workspace_retired" }),
          ),
        },
        retire: ignore,
        discard: ignore,
        write_off: ignore,
        "host.retired": ignore,
      },
    },
  },
});

export const workspaceMachine: AnyStateMachine = chart.createMachine({
  id: "workspace",
  context: ({ input }) => input,
  ...handlingEveryResult<WorkspaceCalls>()(states),
});
