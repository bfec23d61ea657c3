import { type AnyStateMachine, and, assign, not } from "xstate";
import { handlingEveryResult, ignore, refuse, send } from "../core/chart.ts";
import { lane, needs } from "../core/lanes.ts";
import { announce } from "../errand/protocol.ts";
import { to } from "../protocols.ts";
import {
  addHolder,
  assessParams,
  chart,
  providerParams,
  recordAssessment,
  recordFailure,
  takeBranch,
  tellFailed,
  tellReady,
} from "./chart.ts";
import { workspaceFailure } from "./failure.ts";
import { intendRemoval } from "./judge.ts";
import type { WorkspaceCalls } from "./protocol.ts";

const busy = chart.enqueueActions(({ context, enqueue }) =>
  enqueue({
    type: "refuse",
    params: { code: "busy", message: `workspace ${context.id} is busy with its provider; try again` },
  }),
);
const whileCalling = { retire: { actions: busy } };
const intend = (discard: boolean) =>
  chart.assign(({ context }) => ({
    removal: intendRemoval(context, discard),
    removals: context.removals + 1,
    attempts: 0,
    failure: null,
  }));

/** `reserved` and `restoring` alike. A `prepare` that may have made storage is repeated until it is answered. */
const preparation = chart.createStateConfig({
  initial: "preparing",
  states: {
    preparing: {
      entry: {
        type: "prepare",
        params: ({ context }) => {
          const { holders, exports, mode, strategy, branch, storage } = context;
          const forRun = holders.length + exports.length > 0;
          const params = providerParams(forRun ? needs.checkout : needs.cleanup, context);
          return { ...params, forRun, mode, strategy, branch, binding: storage?.binding ?? null };
        },
      },
      on: {
        ...whileCalling,
        reopen: ignore,
        "prepare.done": {
          target: "#workspace.ready",
          actions: [
            assign(({ context, event: { storage, host } }) => ({
              storage,
              host,
              branch: storage.branch,
              doubted: false,
              owedInspection: context.holders.length === 0,
            })),
            send(({ context }) => tellReady(context, context.holders)),
          ],
        },
        "prepare.needless": "#workspace.removed",
        "prepare.failed": {
          target: "waiting",
          actions: [
            recordFailure,
            assign(({ context, event }) =>
              event.doubted ? { doubted: true, host: event.host } : { host: context.host },
            ),
          ],
        },
      },
    },
    waiting: {
      always: [
        {
          guard: and(["isHeld", "isHopeless"]),
          target: "waiting",
          reenter: true,
          actions: [send(({ context }) => tellFailed(context, context.failure)), assign({ holders: [], exports: [] })],
        },
        { guard: and(["isHopeless", "madeNothing"]), target: "#workspace.removed" },
      ],
      after: { prepareRetry: "preparing" },
      on: {
        retry: "preparing",
        reopen: "preparing",
        hold: {
          guard: "hasRoomForTask",
          target: "preparing",
          actions: [addHolder, takeBranch, assign({ attempts: 0 })],
        },
      },
    },
  },
});

/** What `ready` and `closed` both do. Leaving an inspection's state voids the inspection. */
const whileStored = chart.createStateConfig({
  on: {
    hold: {
      guard: "hasRoomForTask",
      actions: [addHolder, send(({ context, event }) => tellReady(context, [event.holder]))],
    },
    discard: [
      { guard: not("isHeld"), target: "removing", actions: intend(true) },
      { actions: refuse("in_use", ({ context }) => `workspace ${context.id} is held by a run; end that first`) },
    ],
  },
});

const inspecting = chart.createStateConfig({
  entry: { type: "assess", params: ({ context }) => assessParams(context) },
  on: {
    // One that is parked has no call in flight, and trying again would not help.
    retire: { guard: ({ context }) => context.finalizedHead !== null, actions: busy },
    retry: ignore,
    "assess.done": [
      { guard: "mayRemove", target: "#workspace.closed.approving", actions: recordAssessment },
      { target: "kept", actions: recordAssessment },
    ],
    "assess.failed": { target: "kept", actions: recordFailure },
  },
});

const kept = chart.createStateConfig({ after: { recheck: "inspecting" }, on: { retry: "inspecting" } });

/** Nobody wants it. Anything that changes that, or the rules, starts the cooldown again. */
const whileIdle = chart.createStateConfig({
  always: { guard: "isWanted", target: "#workspace.ready.in_use" },
  on: {
    reopen: { target: "#workspace.ready.in_use", actions: assign({ reopened: true }) },
    "rules.changed": { target: "#workspace.ready.in_use", actions: assign({ rules: ({ event }) => event.rules }) },
  },
});

const ready = chart.createStateConfig({
  initial: "in_use",
  on: whileStored.on,
  states: {
    in_use: {
      entry: assign({ assessment: null, objection: null, failure: null, attempts: 0 }),
      always: [
        { guard: "hasExports", target: "exporting" },
        { guard: not("isWanted"), target: "idle" },
      ],
      on: { reopen: ignore },
    },
    exporting: {
      entry: {
        type: "finalize",
        params: ({ context }) => ({
          ...providerParams(needs.checkout, context),
          binding: context.storage?.binding ?? "",
          holder: context.exports[0] ?? { run: "", agent: "" },
        }),
      },
      exit: [
        send(({ context: { exports }, event }) =>
          exports
            .slice(0, 1)
            .map(({ run }) =>
              to(
                "run",
                run,
                event.type === "finalize.failed"
                  ? { type: "export.failed", failure: event.failure }
                  : { type: "export.done" },
              ),
            ),
        ),
        assign({ exports: ({ context }) => context.exports.slice(1) }),
      ],
      on: {
        ...whileCalling,
        reopen: ignore,
        "finalize.done": { target: "in_use", actions: assign({ finalizedHead: ({ event }) => event.head }) },
        "finalize.failed": "in_use",
      },
    },
    idle: {
      ...whileIdle,
      initial: "cooling",
      states: {
        cooling: { after: { cooldown: { target: "inspecting", actions: assign({ reopened: false }) } } },
        inspecting,
        kept,
      },
    },
  },
});

const closed = chart.createStateConfig({
  initial: "approving",
  always: whileIdle.always,
  on: { ...whileStored.on, ...whileIdle.on, discard: { target: "removing", actions: intend(true) } },
  states: {
    approving: {
      always: [whileIdle.always, { guard: not("hostApproves"), target: "#workspace.removing", actions: intend(false) }],
      entry: {
        type: "approve",
        params: ({ context: { source, storage, assessment } }) => ({
          lane: lane(needs.hook("approveRemoval")),
          source,
          path: storage?.path ?? null,
          assessment,
        }),
      },
      after: { stale: "inspecting" },
      on: {
        "approve.granted": { target: "#workspace.removing", actions: intend(false) },
        "approve.refused": { target: "kept", actions: assign({ objection: { by: "host", risks: [] } }) },
      },
    },
    kept,
    inspecting,
  },
});

/** The intent is stored, and is seen through whatever happens. A run that comes now waits for a whole checkout. */
const removing = chart.createStateConfig({
  initial: "calling",
  exit: assign({ removal: null }),
  on: { reopen: { actions: busy } },
  states: {
    calling: {
      entry: {
        type: "remove",
        params: ({ context: { place, host, removal } }) => ({
          lane: lane(needs.cleanup(place.provider), host),
          provider: place.provider,
          removal,
        }),
      },
      on: {
        ...whileCalling,
        "remove.done": {
          target: "#workspace.removed",
          actions: [
            assign({ failure: null }),
            send(({ context: { id, source, removals }, event }) =>
              announce(event, "onWorkspaceRemoved", [id, removals], { workspaceId: id, sourceId: source }),
            ),
          ],
        },
        "remove.kept": {
          target: "#workspace.closed.kept",
          actions: [
            assign(({ event }) => ({ objection: { by: "provider", risks: event.risks }, failure: null })),
            send(({ context }) => tellReady(context, context.holders)),
          ],
        },
        "remove.unsound": "unsound",
        "remove.failed": { target: "waiting", actions: recordFailure },
      },
    },
    waiting: { after: { cleanupRetry: "calling" }, on: { retry: "calling" } },
    unsound: { on: { discard: { target: "calling", actions: intend(true) } } },
  },
});

const nextGeneration = chart.assign(({ context }) => ({
  generation: context.generation + 1,
  attempts: 0,
  failure: null,
}));
const unusable = workspaceFailure("provider", "configuration_unavailable");

const states = chart.createStateConfig({
  initial: "new",
  on: {
    hold: [
      { guard: "hasRoomForTask", actions: addHolder },
      { actions: send(({ event }) => to("run", event.holder.run, { type: "workspace.full" })) },
    ],
    release: {
      actions: assign({ holders: ({ context, event }) => context.holders.filter(({ run }) => run !== event.run) }),
    },
    export: { actions: assign({ exports: ({ context, event }) => [...context.exports, event.holder] }) },
    "task.changed": {
      actions: assign({
        openTasks: ({ context, event: { task, open } }) => [
          ...context.openTasks.filter((id) => id !== task),
          ...(open ? [task] : []),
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
  },
  states: {
    new: { on: { hold: { target: "reserved", actions: [addHolder, takeBranch] } } },
    reserved: preparation,
    ready,
    closed,
    removing,
    removed: {
      always: { guard: "isHeld", target: "restoring", actions: nextGeneration },
      on: {
        reopen: { target: "restoring", actions: [nextGeneration, assign({ reopened: true })] },
        hold: { guard: "hasRoomForTask", actions: [addHolder, takeBranch] },
        retire: "retired",
        discard: ignore,
      },
    },
    restoring: preparation,
    retired: {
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
      },
    },
  },
});

export const workspaceMachine: AnyStateMachine = chart.createMachine({
  id: "workspace",
  context: ({ input }) => input,
  ...handlingEveryResult<WorkspaceCalls>()(states),
});
