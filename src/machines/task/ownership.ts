import { assign, enqueueActions } from "xstate";
import { limits } from "../../limits.ts";
import { refuse, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { changed, chart, move } from "./chart.ts";
import { bound, makeRoom, spent } from "./news.ts";
import { isFinished } from "./protocol.ts";

export const applyChoice = chart.enqueueActions(({ context, enqueue }) => {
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
      to("run", run, {
        type: "admit",
        mode,
        spent: spent(context, cause),
        binding: context.binding,
        conversation: context.conversation,
      }),
      context.monitored ? to("monitor", context.id, { type: "run.admitted", run, key, agent }) : null,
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
  enqueue({
    type: "send",
    params: to("monitor", context.id, { type: "run.ended", run: event.run, key: event.key, fate: event.fate }),
  });
});

/** Which one run has the task, and which wait for it. */
export const ownership = chart.createStateConfig({
  initial: "new",
  on: {
    apply: [
      {
        guard: "isQueueFull",
        actions: refuse(
          "limit_exceeded",
          ({ context }) => `task ${context.id} already has ${limits.queuedRunsMax} runs queued`,
        ),
      },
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
      tags: "owned",
      meta: {
        wait: ({ context: { id, owner } }) => ({ reason: `run ${owner?.run} owns it`, fix: ["task", id, "--release"] }),
      },
      on: {
        "run.ended": {
          guard: "isFromOwner",
          target: "free",
          actions: [
            assign(({ event: { conversation } }) => (conversation ? { conversation } : {})),
            tellMonitorOfEnd,
            changed,
          ],
        },
        release: {
          target: "free",
          actions: [send(({ context: { owner } }) => owner && to("run", owner.run, { type: "disown" })), changed],
        },
      },
    },
  },
});
