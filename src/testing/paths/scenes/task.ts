import { limits } from "../../../limits.ts";
import { to, toEnsured, toNew } from "../../../machines/core/protocols.ts";
import { announce } from "../../../machines/errand/protocol.ts";
import { type MonitorEvent, newMonitor, type Schedule } from "../../../machines/monitor/protocol.ts";
import { startKey } from "../../../machines/monitor/rules.ts";
import { newTask, type TaskEvent, TaskStatus } from "../../../machines/task/protocol.ts";
import { agent, hour, schedule, wake } from "../samples.ts";
import { find, type World } from "../world.ts";
import { facets, type Scene } from "./scene.ts";

const tell = (event: TaskEvent) => to("task", "t", event);
const create = toEnsured("task", newTask({ id: "t", assignee: agent }), { type: "create", status: "todo" });
const applicant = (run: string) => ({ run, agent, mode: null, key: null, cause: "work" });
const binding = { workspace: "w", source: "app", sourceRevision: 1, chosen: true };

const follow = (id: number) => tell({ type: "follow", follower: { kind: "preview", id: `${id}` } });

export const taskScenes: readonly Scene[] = [
  {
    name: "a task",
    kind: "task",
    id: "t",
    opening: create,
    commands: {
      create,
      ...Object.fromEntries(
        TaskStatus.literals.map((status) => [`set to ${status}`, tell({ type: "update", status })]),
      ),
      "a applies": tell({ type: "apply", applicant: applicant("a"), onBusy: "queue" }),
      "b insists": tell({ type: "apply", applicant: applicant("b"), onBusy: "refuse" }),
      "a's retry applies": tell({ type: "apply", applicant: applicant("c"), onBusy: "queue", retryOf: "a" }),
      "a ends": tell({ type: "run.ended", run: "a", key: null, fate: "reported" }),
      "a decides": tell({ type: "decide", run: "a", status: "done" }),
      "a blocks it": tell({ type: "block", run: "a", reason: "its export failed" }),
      release: tell({ type: "release" }),
      spend: tell({ type: "spend", cause: "work" }),
      bind: tell({ type: "bind", binding }),
      "its workspace is held": tell({ type: "workspace.held", workspace: binding.workspace }),
      choose: tell({ type: "choose", key: "key", revision: 0, binding }),
      "a monitor is set": ({ now }) => tell({ type: "monitor.set", schedule: schedule(now) }),
      wake: tell({ type: "wake", wake }),
      unwake: tell({ type: "unwake", key: wake.startKey }),
      "a child opens": tell({ type: "child.changed", open: true }),
    },
    facets: facets("task", (context) => [context.binding !== null, context.choice !== null]),
  },
  {
    name: "a task that is watched",
    kind: "task",
    id: "t",
    opening: [create, tell({ type: "apply", applicant: applicant("a"), onBusy: "queue" })],
    commands: {
      "set to done": tell({ type: "update", status: "done" }),
      "a ends": tell({ type: "run.ended", run: "a", key: null, fate: "reported" }),
      "is signalled": tell({ type: "signal", key: "ci" }),
      "vouches for a": tell({ type: "vouch", run: "a" }),
      "is asked for a monitor": tell({ type: "monitor.permit", agent }),
      "its monitor is live": tell({ type: "monitor.changed", mayWake: true, hasNews: false }),
      "a decides": tell({ type: "decide", run: "a", status: "done" }),
      "is followed": follow(0),
      "is unfollowed": tell({ type: "unfollow", follower: { kind: "preview", id: "0" } }),
    },
    facets: facets("task", ({ mayWake, hasNews, followers }) => [mayWake, hasNews, followers.length > 0]),
  },
  {
    name: "a task at its limits",
    kind: "task",
    id: "t",
    opening: [
      create,
      ...Array.from({ length: limits.queuedRunsMax + 1 }, (_, run) =>
        tell({ type: "apply", applicant: applicant(`${run}`), onBusy: "queue" }),
      ),
      ...Array.from({ length: limits.followersPerTaskMax }, (_, id) => follow(id)),
    ],
    commands: {
      "one more applies": tell({ type: "apply", applicant: applicant("more"), onBusy: "queue" }),
      "one more follows": follow(-1),
    },
    facets: () => null,
  },
];

const tellMonitor = (event: MonitorEvent) => to("monitor", "t", event);
const view = { status: "in_progress", assignee: agent, mode: "standard", owner: "a" } as const;
const set =
  (changes: (now: number) => Partial<Schedule>) =>
  ({ now }: World) =>
    toEnsured("monitor", newMonitor("t"), { type: "set", schedule: schedule(now, changes(now)), task: view });
const keyOfWake = (world: World) => startKey(find(world, "monitor", "t")?.context ?? newMonitor("t"));
const wokenRunEnds = (fate: "reported" | "retried" | "lost") => (world: World) =>
  tellMonitor({ type: "run.ended", run: "b", key: keyOfWake(world), fate });

const signal = { type: "signal", key: "ci", task: { ...view, hasRun: true } } as const;

const monitoring = {
  kind: "monitor",
  id: "t",
  commands: {
    clear: tellMonitor({ type: "clear", run: null }),
    trigger: tellMonitor({ type: "trigger" }),
    yield: tellMonitor({ type: "yield", run: "a", agent }),
    weigh: tellMonitor({ type: "weigh", run: "a" }),
    "its task is freed": tellMonitor({ type: "task.changed", task: { ...view, owner: null } }),
    "its task is done": tellMonitor({ type: "task.changed", task: { ...view, status: "done" } }),
    "the woken run starts": (world: World) =>
      tellMonitor({ type: "run.admitted", run: "a", key: keyOfWake(world), agent }),
    "the woken run reports": wokenRunEnds("reported"),
    "the woken run is retried": wokenRunEnds("retried"),
    "the woken run is lost": wokenRunEnds("lost"),
    "no run can be woken": tellMonitor({ type: "undeliverable" }),
  },
  facets: facets("monitor", ({ task, wake: sent }) => [task?.status, task?.owner, sent?.delivery]),
} as const;

export const monitorScenes: readonly Scene[] = [
  { ...monitoring, name: "a monitor with one attempt", opening: set(() => ({ maxAttempts: 1 })) },
  { ...monitoring, name: "a monitor with a timeout", opening: set((now) => ({ timeoutAt: now + 2 * hour })) },
  {
    ...monitoring,
    name: "a monitor that is signalled",
    opening: toEnsured("monitor", newMonitor("t"), signal),
    commands: {
      set: set(() => ({})),
      "its task is freed": tellMonitor({ type: "task.changed", task: { ...view, hasRun: true, owner: null } }),
      "its task is done": monitoring.commands["its task is done"],
      "the woken run reports": wokenRunEnds("reported"),
      "another run starts": tellMonitor({ type: "run.admitted", run: "a", key: null, agent }),
      clear: monitoring.commands.clear,
    },
    facets: facets("monitor", ({ task, signals }) => [task?.status, task?.owner, signals.sent, signals.read]),
  },
  // Its two timers fall due together, as they do for a node that was away for both.
  {
    ...monitoring,
    name: "a monitor that is overdue",
    opening: set((now) => ({ timeoutAt: now + hour + 1 })),
    commands: {},
    overslept: 1,
  },
];

export const signalScenes: readonly Scene[] = [
  {
    name: "a signal",
    kind: "signal",
    id: "s",
    opening: toNew("signal", { id: "s", task: "t", number: 1, key: "ci" }, { type: "open" }),
    commands: { "is read": to("signal", "s", { type: "read", run: "a" }) },
    facets: () => null,
  },
];

const errand = announce({ now: 0, hooks: ["onRunEnded"] }, "onRunEnded", ["a"], {
  runId: "a",
  taskId: "t",
  status: "succeeded",
});
const id = errand?.id ?? "";

export const errandScenes: readonly Scene[] = [
  {
    name: "a notice for the host",
    kind: "errand",
    id,
    opening: errand ?? [],
    commands: Object.fromEntries(
      (["open", "retry", "discard"] as const).map((type) => [type, to("errand", id, { type })]),
    ),
    facets: () => null,
  },
];
