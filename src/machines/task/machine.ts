import { type AnyStateMachine, assign, enqueueActions, setup, stateIn } from "xstate";
import { limits } from "../../limits.ts";
import { type ChartEvent, effects, ignore, type Nothing, refuse, send } from "../core/chart.ts";
import type { Moment } from "../core/entity.ts";
import { announce } from "../errand/protocol.ts";
import { newMonitor } from "../monitor/protocol.ts";
import { to, toEnsured } from "../protocols.ts";
import { bound, isCurrent, isOpen, makeRoom, news, spend, spent, taskView } from "./news.ts";
import { isFinished, type TaskContext, type TaskEvent, TaskStatus } from "./protocol.ts";

/** Raised within a step: `move` asks for a status, and `changed` spreads the news once all else has come to rest. */
type Internal = { type: "move"; status: TaskStatus; blockedBy: string | null } | { type: "changed" };

const chart = setup({
  types: {} as { context: TaskContext; input: TaskContext; events: ChartEvent<TaskEvent | Internal, Nothing> },
  actions: effects<Nothing>(),
  guards: {
    hasQueue: ({ context }) => context.queue.length > 0,
    isFromOwner: ({ context, event }) => "run" in event && event.run === context.owner?.run,
    wants: ({ context, event }, status: TaskStatus) =>
      event.type === "move" && event.status === status && context.status !== status,
  },
});

const at = ({ now, hooks }: Moment) => ({ now, hooks });
const move = (moment: Moment, status: TaskStatus, blockedBy: string | null = null) =>
  ({ type: "move", status, blockedBy, ...at(moment) }) as const;
const changed = chart.raise(({ event }) => ({ type: "changed", ...at(event) }));

const arrive = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "move") return;
  const { status, blockedBy } = event;
  const revision = context.revision + 1;
  const dropped = status === "cancelled" ? context.queue : [];
  enqueue.assign({ status, blockedBy, revision, queue: context.queue.slice(dropped.length) });
  enqueue({
    type: "send",
    params: [
      ...dropped.map(({ run }) => to("run", run, { type: "cancel" })),
      announce(event, "onTaskChanged", [context.id, revision, event.now], { taskId: context.id, status, revision }),
    ],
  });
  enqueue(changed);
});

const status = chart.createStateConfig({
  initial: "backlog",
  on: {
    move: TaskStatus.literals.map((target) => ({
      guard: { type: "wants", params: target } as const,
      target: `.${target}`,
      actions: arrive,
    })),
  },
  states: { backlog: {}, todo: {}, in_progress: {}, in_review: {}, blocked: {}, done: {}, cancelled: {} },
});

const applyChoice = chart.enqueueActions(({ context, enqueue }) => {
  const { id, choice } = context;
  if (choice === null) return;
  const claim = to("workspace", choice.binding.workspace, {
    type: "task.changed",
    task: id,
    open: context.reportedOpen,
  });
  enqueue({ type: "send", params: [makeRoom(context, choice.binding), claim] });
  enqueue.assign({ ...bound(context, choice.binding), choice: null });
});

const admitNext = chart.enqueueActions(({ context, event, enqueue }) => {
  const [owner, ...queue] = context.queue;
  if (owner === undefined) return;
  const { run, agent, key, cause } = owner;
  const mode = owner.mode ?? context.mode;
  const works = mode === "standard";
  enqueue.assign({
    owner,
    queue,
    newestRun: run,
    template: works ? run : context.template,
    assignee: works ? agent : (context.assignee ?? agent),
  });
  enqueue({
    type: "send",
    params: [
      to("run", run, { type: "admit", mode, spent: spent(context, cause), binding: context.binding }),
      context.monitored ? to("monitor", context.id, { type: "run.admitted", key, agent }) : null,
    ],
  });
  if (context.status !== "in_review") enqueue.raise(move(event, "in_progress"));
  enqueue(changed);
});

const enqueueRun = chart.assign(({ context, event }) => {
  if (event.type !== "apply") return {};
  return { queue: event.retryOf ? [event.applicant, ...context.queue] : [...context.queue, event.applicant] };
});

const tellMonitorOfEnd = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "run.ended" || !context.monitored) return;
  enqueue({ type: "send", params: to("monitor", context.id, { type: "run.ended", key: event.key, fate: event.fate }) });
});

const ownership = chart.createStateConfig({
  initial: "new",
  on: {
    apply: [
      {
        // A retry is for the owner of an unfinished task. Otherwise somebody has moved on without it.
        guard: ({ context, event }) =>
          event.retryOf !== undefined && (event.retryOf !== context.owner?.run || isFinished(context.status)),
        actions: send(({ event }) => to("run", event.applicant.run, { type: "cancel" })),
      },
      {
        guard: ({ context, event }) => event.onBusy === "refuse" && context.owner !== null,
        actions: refuse("task_busy", ({ context }) => `task ${context.id} is owned by run ${context.owner?.run}`),
      },
      { actions: enqueueRun },
    ],
    "run.ended": {
      actions: [
        assign({ queue: ({ context, event }) => context.queue.filter(({ run }) => run !== event.run) }),
        tellMonitorOfEnd,
      ],
    },
  },
  states: {
    new: {
      on: {
        create: {
          target: "free",
          actions: [enqueueActions(({ event, enqueue }) => enqueue.raise(move(event, event.status))), changed],
        },
      },
    },
    free: {
      entry: [assign({ owner: null }), applyChoice],
      always: { guard: "hasQueue", target: "owned", actions: admitNext },
      on: { release: { actions: refuse("not_accepted", ({ context }) => `no run owns task ${context.id}`) } },
    },
    owned: {
      on: {
        "run.ended": { guard: "isFromOwner", target: "free", actions: [tellMonitorOfEnd, changed] },
        release: {
          target: "free",
          actions: [send(({ context: { owner } }) => owner && to("run", owner.run, { type: "disown" })), changed],
        },
      },
    },
  },
});

export const taskMachine: AnyStateMachine = chart.createMachine({
  id: "task",
  context: ({ input }) => input,
  type: "parallel",
  states: { status, ownership },
  on: {
    create: ignore,
    update: [
      {
        guard: ({ context, event: { status, assignee, mode } }) =>
          (status ?? context.status) === context.status &&
          (assignee === undefined || assignee === context.assignee) &&
          (mode ?? context.mode) === context.mode,
        ...ignore,
      },
      {
        actions: enqueueActions(({ context, event, enqueue }) => {
          const { assignee = context.assignee, mode = context.mode, status = context.status } = event;
          enqueue.assign({ assignee, mode });
          enqueue.raise(move(event, status));
          enqueue(changed);
        }),
      },
    ],
    decide: [
      {
        guard: ({ context, event }) => event.run === context.newestRun && context.status !== "cancelled",
        actions: enqueueActions(({ event, enqueue }) => enqueue.raise(move(event, event.status))),
      },
      ignore,
    ],
    block: [
      {
        guard: ({ context, event }) =>
          !isFinished(context.status) && (event.run ?? context.newestRun) === context.newestRun,
        actions: enqueueActions(({ event, enqueue }) => enqueue.raise(move(event, "blocked", event.reason))),
      },
      ignore,
    ],
    spend: { actions: assign({ budgets: ({ context, event }) => spend(context, event.cause) }) },
    bind: {
      actions: enqueueActions(({ context, event: { binding }, enqueue }) => {
        // A workspace takes the task of a run that holds it to be open.
        const finished = to("workspace", binding.workspace, { type: "task.changed", task: context.id, open: false });
        enqueue({ type: "send", params: [makeRoom(context, binding), context.reportedOpen ? null : finished] });
        if (context.binding?.workspace !== binding.workspace) enqueue.assign(bound(context, binding));
      }),
    },
    choose: [
      {
        guard: ({ context }) => context.choice !== null,
        actions: refuse("conflict", ({ context }) => `task ${context.id} already has a choice pending`),
      },
      {
        guard: ({ context, event }) => !isCurrent(event.revision, context),
        actions: refuse(
          "conflict",
          ({ context }) => `task ${context.id}'s binding is now at revision ${context.bindingRevision}; read it again`,
        ),
      },
      {
        actions: enqueueActions(({ event: { key, binding }, enqueue, check }) => {
          enqueue.assign({ choice: { key, binding } });
          if (check(stateIn({ ownership: "free" }))) enqueue(applyChoice);
        }),
      },
    ],
    "monitor.set": {
      actions: [
        assign({ monitored: true }),
        send(({ context, event }) =>
          toEnsured("monitor", newMonitor(context.id), {
            type: "set",
            schedule: event.schedule,
            task: taskView(context),
          }),
        ),
      ],
    },
    wake: {
      actions: send(({ context: { id, template, queue }, event: { wake } }) => {
        const orElse = to("monitor", id, { type: "undeliverable" });
        const isHopeless = template === null || queue.length >= limits.queuedRunsMax;
        return isHopeless ? orElse : { ...to("run", template, { type: "succeed", wake }), orElse };
      }),
    },
    // A run that has started ignores this.
    unwake: {
      actions: send(({ context: { owner, queue }, event }) =>
        [...queue, owner].map((run) => (run?.key === event.key ? to("run", run.run, { type: "disown" }) : null)),
      ),
    },
    "child.changed": {
      actions: [
        assign({ openChildren: ({ context, event }) => Math.max(0, context.openChildren + (event.open ? 1 : -1)) }),
        changed,
      ],
    },
    changed: {
      actions: [send(({ context }) => news(context)), assign({ reportedOpen: ({ context }) => isOpen(context) })],
    },
  },
});
