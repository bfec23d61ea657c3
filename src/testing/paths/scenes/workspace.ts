import { limits } from "../../../limits.ts";
import { to, toEnsured } from "../../../machines/core/protocols.ts";
import type { SourceSettings } from "../../../machines/source/protocol.ts";
import { newWorkspace, type WorkspaceEvent } from "../../../machines/workspace/protocol.ts";
import { agent, settings, setup } from "../samples.ts";
import { find, type World } from "../world.ts";
import { facets, type Scene } from "./scene.ts";

const holder = { run: "a", agent };
const source = { id: "app", settings, revision: 1 };
const tell = (event: WorkspaceEvent) => to("workspace", "w", event);
const holdFor = (task: string) =>
  toEnsured("workspace", newWorkspace("w", source), { type: "hold", holder, task, branch: null });
const leaveTasks = (world: World) =>
  (find(world, "workspace", "w")?.context.openTasks ?? []).map((task) =>
    tell({ type: "task.changed", task, open: false }),
  );
const leave = (world: World) => [tell({ type: "release", run: holder.run }), ...leaveTasks(world)];

const about = {
  kind: "workspace",
  id: "w",
  opening: holdFor("t"),
  facets: facets("workspace", ({ holders, arrivals, exports, openTasks, removal, finalizedHead, ...rest }) => [
    [holders, arrivals, exports, openTasks].map(({ length }) => length > 0),
    [rest.doubted, removal?.discard, finalizedHead !== null, rest.reopened],
  ]),
} as const;

const commands = {
  hold: holdFor("t"),
  "is left": leave,
  "its task reopens": tell({ type: "task.changed", task: "t", open: true }),
  "rules change": tell({ type: "rules.changed", rules: { ...settings.rules, acceptPushed: true } }),
  ...Object.fromEntries((["retry", "reopen", "discard", "retire"] as const).map((type) => [type, tell({ type })])),
};

const exporting = { export: tell({ type: "export", holder }) };

const asShown = { "is discarded as shown": tell({ type: "discard", asShown: true }) };
const lateHold = { "is kept for a late hold": tell({ type: "keep", holder }) };

const givingUp = {
  hold: holdFor("t"),
  "its run ends": tell({ type: "release", run: holder.run }),
  "is left": leave,
  ...Object.fromEntries((["retry", "reopen", "retire"] as const).map((type) => [type, tell({ type })])),
  ...asShown,
  "is written off": tell({ type: "write_off", left: {} }),
  "its host is retired": tell({ type: "host.retired", left: {} }),
  ...lateHold,
};

const crowd = Array.from({ length: limits.tasksPerWorkspaceMax }, (_, index) =>
  tell({ type: "task.changed", task: `t${index}`, open: true }),
);

export const workspaceScenes: readonly Scene[] = [
  { ...about, name: "a workspace", commands: { ...commands, ...exporting } },
  {
    ...about,
    name: "a workspace that is given up",
    commands: { ...givingUp, ...exporting },
    facets: facets("workspace", ({ holders, arrivals, openTasks, writtenOff, failure }) => [
      [holders, arrivals, openTasks].map(({ length }) => length > 0),
      [writtenOff, failure !== null],
    ]),
  },
  {
    ...about,
    name: "a workspace whose removal the host checks",
    hooked: true,
    commands: { ...commands, ...lateHold, ...asShown, reclaim: tell({ type: "reclaim" }) },
  },
  {
    ...about,
    name: "a workspace that is set up",
    opening: [holdFor("t"), tell({ type: "rules.changed", rules: { ...settings.rules, setup } })],
    commands: {
      "is set up": tell({ type: "set_up", run: holder.run, command: setup.command }),
      "is left": leave,
      "is checked out": tell({ type: "sandbox.checked_out", lease: "l", branch: "work", isNew: true }),
      "is saved": tell({ type: "sandbox.saved", head: "base", branch: "work" }),
      "loses its sandbox": tell({ type: "sandbox.lost" }),
      reclaim: tell({ type: "reclaim" }),
      retire: tell({ type: "retire" }),
    },
  },
  {
    ...about,
    name: "a full workspace",
    opening: [holdFor("t0"), ...crowd],
    commands: { "one more task comes": holdFor("late") },
    facets: () => null,
  },
];

const define = (changes: Partial<SourceSettings>) =>
  toEnsured("source", source, { type: "define", settings: { ...settings, ...changes }, workspaces: [] });

export const sourceScenes: readonly Scene[] = [
  {
    name: "a source",
    kind: "source",
    id: "app",
    opening: define({}),
    commands: {
      define: define({}),
      move: define({ place: { ...settings.place, repository: "moved.git" } }),
      delete: to("source", "app", { type: "delete", workspaces: [] }),
      provision: to("source", "app", { type: "provision", holder, task: "t", branch: null, binding: null }),
    },
    facets: () => null,
  },
];
