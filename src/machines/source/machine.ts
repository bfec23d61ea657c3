import { assign, enqueueActions, setup } from "xstate";
import { type ChartEvent, declareEffects, ignore, type Nothing, send } from "../core/chart.ts";
import { quickSchema } from "../core/context.ts";
import { canonical, derivedId } from "../core/digest.ts";
import type { Message } from "../core/entity.ts";
import type { ChartOf } from "../core/protocols.ts";
import { to, toEnsured } from "../core/protocols.ts";
import { workspaceFailure } from "../workspace/failure.ts";
import { newWorkspace, sandboxProvider } from "../workspace/protocol.ts";
import type { SourceMeta } from "./protocol.ts";
import { SourceContext, type SourceEvent } from "./protocol.ts";

const chart = setup({
  types: {} as {
    context: SourceContext;
    input: SourceContext;
    events: ChartEvent<SourceEvent, Nothing>;

    meta: SourceMeta;
  },
  actions: declareEffects<Nothing>(),
});

const same = (a: unknown, b: unknown) => canonical(a) === canonical(b);

/** A workspace that still has storage refuses this, and so refuses the edit. */
const retire = (workspaces: readonly string[]) => workspaces.map((id) => to("workspace", id, { type: "retire" }));

/** Binds the task to its workspace, reserving one if need be, and has the run hold it. */
function provision(source: SourceContext, event: Extract<SourceEvent, { type: "provision" }>): Message[] {
  const { id, revision, settings } = source;
  const { holder, task, branch } = event;
  const kept = event.binding?.source === id && event.binding.sourceRevision === revision ? event.binding : null;
  const workspace = derivedId("ws", id, revision, settings.mode === "shared_workspace" ? settings.strategy : [task]);
  const binding = kept ?? { workspace, source: id, sourceRevision: revision, chosen: false };
  const inSandbox = event.inSandbox === true && settings.place.provider === "git";
  if (inSandbox && kept === null && (settings.mode !== "isolated_workspace" || settings.strategy !== "git_worktree"))
    return [
      to("run", holder.run, { type: "workspace.failed", failure: workspaceFailure("provider", "sandbox_unsupported") }),
    ];
  const made = newWorkspace(binding.workspace, source);
  const placed = inSandbox ? { ...made, place: { ...made.place, provider: sandboxProvider } } : made;
  return [
    to("task", task, { type: "bind", binding }),
    to("run", holder.run, { type: "workspace.bound", workspace: binding.workspace }),
    toEnsured("workspace", placed, { type: "hold", holder, task, branch }),
  ];
}

const machine = chart.createMachine({
  id: "source",
  context: ({ input }) => input,
  initial: "new",
  states: {
    new: { meta: { status: "active" }, on: { define: "active" } },
    active: {
      on: {
        define: [
          { guard: ({ context, event }) => same(context.settings, event.settings), ...ignore },
          {
            actions: enqueueActions(({ context, event: { settings, workspaces }, enqueue }) => {
              const { place, rules } = settings;
              const moved = !same(place, context.settings.place);
              if (moved) enqueue({ type: "send", params: retire(workspaces) });
              else if (!same(rules, context.settings.rules)) {
                enqueue({
                  type: "send",
                  params: workspaces.map((id) => to("workspace", id, { type: "rules.changed", rules })),
                });
              }
              enqueue.assign({ settings, revision: context.revision + (moved ? 1 : 0) });
            }),
          },
        ],
        delete: { target: "deleted", actions: send(({ event }) => retire(event.workspaces)) },
        provision: { actions: send(({ context, event }) => provision(context, event)) },
      },
    },
    deleted: {
      on: {
        define: {
          target: "active",
          actions: assign(({ context, event }) => ({ settings: event.settings, revision: context.revision + 1 })),
        },
        delete: ignore,
        provision: {
          actions: send(({ event }) =>
            to("run", event.holder.run, {
              type: "workspace.failed",
              failure: workspaceFailure("provider", "configuration_unavailable"),
            }),
          ),
        },
      },
    },
  },
});

/** A repository's settings. It is never pruned: its revision must not start again. */
export const sourceChart: ChartOf<"source"> = {
  name: "source",
  rank: 1,
  machine,
  context: quickSchema(SourceContext),
};
