import { matchesState } from "xstate";
import { MoorlineError } from "../../../src/errors.ts";
import { type Entity, keyOf, type Message } from "../../../src/machines/core/entity.ts";
import { to, toEnsured } from "../../../src/machines/core/protocols.ts";
import type { Disposition } from "../../../src/machines/lease/protocol.ts";
import type { Schedule } from "../../../src/machines/monitor/protocol.ts";
import { ineligibility } from "../../../src/machines/monitor/rules.ts";
import { newRun, type RunSpec, type Verdict } from "../../../src/machines/run/protocol.ts";
import { startMessages } from "../../../src/machines/run/settlement.ts";
import type { SourceSettings } from "../../../src/machines/source/protocol.ts";
import { taskView } from "../../../src/machines/task/news.ts";
import { newTask } from "../../../src/machines/task/protocol.ts";
import { agent, driverTimeoutMs, hour, runSpec, schedule, settings } from "../../../src/testing/paths/samples.ts";
import { all, find, send } from "../../../src/testing/paths/world.ts";
import { type Box, type FarSide, type Move, type State, withoutWork } from "./state.ts";

/** Something that a host, an agent or an operator does. Null means that it was refused. */
export type Command = (state: State) => State | null;

function command(
  messages: (state: State) => readonly Message[] | null,
  outside?: (state: State) => Partial<FarSide>,
): Command {
  return (state) => {
    try {
      const sent = messages(state);
      return sent && { ...state, world: send(state.world, sent), far: { ...state.far, ...outside?.(state) } };
    } catch (error) {
      if (error instanceof MoorlineError) return null;
      throw error;
    }
  };
}

const plain = (message: Message) => command(() => [message]);
const disown = (task: string) => (state: State) => ({
  disowned: [...state.far.disowned, find(state.world, "task", task)?.context.owner?.run ?? ""],
});

const forgo =
  (isLost: (box: Box, run: string) => boolean) =>
  ({ far }: State) =>
    withoutWork(far, isLost);

export function define(changes: Partial<SourceSettings> = {}): Command {
  return command(({ world }) => {
    const edited = { ...(find(world, "source", "app")?.context.settings ?? settings), ...changes };
    const workspaces = all(world, "workspace")
      .filter((one) => !matchesState("retired", one.state))
      .map(({ id }) => id);
    return [
      toEnsured(
        "source",
        { id: "app", settings: edited, revision: 1 },
        { type: "define", settings: edited, workspaces },
      ),
    ];
  });
}

export function start(id: string, task: string, spec: Partial<RunSpec>, parent?: string): Command {
  return command(({ world }) => [
    ...(find(world, "task", task)
      ? []
      : [toEnsured("task", newTask({ id: task, parent, assignee: agent }), { type: "create", status: "in_progress" })]),
    ...startMessages(newRun({ id, task, agent, key: null, spec: runSpec(spec) }), "queue"),
  ]);
}

export function report(run: string, verdict: Verdict, disposition: Disposition | null = null): Command {
  return plain(to("run", run, { type: "report", digest: verdict, verdict, status: "succeeded", disposition }));
}

export function setMonitor(id: string, changes: (now: number) => Partial<Schedule> = () => ({})): Command {
  return command(({ world }) => {
    const task = find(world, "task", id)?.context;
    if (task === undefined || ineligibility(taskView(task), task.assignee) !== null) return null;
    const wanted = schedule(world.now, { run: task.owner?.run ?? null, ...changes(world.now) });
    return [to("task", id, { type: "monitor.set", schedule: wanted })];
  });
}

export function signal(id: string): Command {
  const came = (state: State) => find(state.world, "monitor", id)?.context.signals.came ?? 0;
  return command((state) => [to("task", id, { type: "signal", key: `${came(state)}` })]);
}

const setCheckout =
  (id: string, from: string, next: "clean" | "dirty"): Command =>
  (state) =>
    state.far.checkouts[id] === from
      ? { ...state, far: { ...state.far, checkouts: { ...state.far.checkouts, [id]: next } } }
      : null;

/** All that can be done to an entity from outside, by name. */
function commandsFor({ world }: State, { kind, id }: Entity): Record<string, Command> {
  const event = (type: string, rest = {}) => plain({ kind, id, event: { type, ...rest } });
  switch (kind) {
    case "task":
      return {
        finish: event("update", { status: "done" }),
        cancel: event("update", { status: "cancelled" }),
        reopen: event("update", { status: "todo" }),
        reassign: event("update", { assignee: "other" }),
        release: command(() => [to("task", id, { type: "release" })], disown(id)),
        signal: signal(id),
        monitor: setMonitor(id, (now) => ({ timeoutAt: now + 3 * hour, recoveryPolicy: "create_recovery_task" })),
      };
    case "run":
      return {
        complete: report(id, "done"),
        yield: report(id, "yielded"),
        fail: event("fail", { detail: "it broke", permanent: false }),
        cancel: event("cancel"),
        hold: event("hold", { reason: "unverified" }),
        "hold late": command(() => {
          const isUnsettled = all(world, "lease").some(
            (lease) => lease.context.holder.run === id && matchesState("pending_cleanup", lease.state),
          );
          const recall = { quietAt: world.now + driverTimeoutMs };
          return isUnsettled ? [to("run", id, { type: "hold", reason: "unverified", recall })] : null;
        }),
        resolve: event("resolve"),
        approve: event("approve"),
        deny: event("deny"),
        discard: command(
          () => [to("run", id, { type: "discard" })],
          forgo((_, run) => run === id),
        ),
        retry: event("retry"),
      };
    case "monitor":
      return {
        clear: event("clear", { run: null }),
        trigger: command(() => [to("monitor", id, { type: "trigger" })], disown(id)),
      };
    case "source":
      return {
        move: define({ place: { ...settings.place, repository: "moved.git" } }),
        relax: define({ rules: { ...settings.rules, cooldownMs: 0 } }),
      };
    case "workspace": {
      const isWorking = all(world, "run").some(
        (run) => run.context.workspace?.id === id && matchesState("work.running", run.state),
      );
      return {
        ...(isWorking ? { edit: setCheckout(id, "clean", "dirty") } : {}),
        push: setCheckout(id, "dirty", "clean"),
        retry: event("retry"),
        reopen: event("reopen"),
        reclaim: event("reclaim"),
        discard: event("discard"),
        "discard as shown": event("discard", { asShown: true }),
      };
    }
    case "lease":
      return {
        retry: event("retry"),
        discard: command(
          () => [to("lease", id, { type: "discard" })],
          forgo((box) => box.lease === id),
        ),
      };
    default:
      return { retry: event("retry") };
  }
}

export function commands(state: State, entity: Entity): Move[] {
  return Object.entries(commandsFor(state, entity)).map(([name, run]) => ({
    label: `${name} ${keyOf(entity)}`,
    play: () => run(state),
  }));
}

/** The label of the command that a `fix` stands for. */
export function labelOfFix(fix: readonly string[]): string {
  const [verb, first, second, third] = fix.flatMap((part) => part.split("="));
  if (verb === "task")
    return `${second === "--release" ? "release" : third === "done" ? "finish" : "reopen"} task/${first}`;
  if (verb === "monitor") return `${first} monitor/${third}`;
  return second === undefined ? `${verb} run/${first}` : `${verb} ${first}/${second}`;
}
