import { type AnyStateMachine, assign, enqueueActions, stateIn } from "xstate";
import { limits } from "../../limits.ts";
import { ignore, refuse, send } from "../core/chart.ts";
import { keyOf } from "../core/entity.ts";
import { to, toEnsured } from "../core/protocols.ts";
import { newMonitor } from "../monitor/protocol.ts";
import { ineligibility } from "../monitor/rules.ts";
import { changed, chart, move } from "./chart.ts";
import { tellOfEnd } from "./followers.ts";
import { bound, isCurrent, isOpen, makeRoom, news, spend, taskView, unlessOpen } from "./news.ts";
import { applyChoice, ownership } from "./ownership.ts";
import { isFinished } from "./protocol.ts";
import { statusRegion } from "./status.ts";

export const taskMachine: AnyStateMachine = chart.createMachine({
  id: "task",
  context: ({ input }) => input,
  type: "parallel",
  states: { status: statusRegion, ownership },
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
      // The run did not know of a signal, so the task stays open for one that will.
      { guard: ({ context, event }) => context.hasNews === true && event.status === "done", ...ignore },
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
        enqueue({ type: "send", params: [makeRoom(context, binding), unlessOpen(context, binding.workspace)] });
        if (context.binding?.workspace !== binding.workspace) enqueue.assign(bound(context, binding));
      }),
    },
    "workspace.held": { actions: send(({ context, event }) => unlessOpen(context, event.workspace)) },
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
        assign({ monitored: true, mayWake: true }),
        send(({ context, event }) =>
          toEnsured("monitor", newMonitor(context.id), {
            type: "set",
            schedule: event.schedule,
            task: taskView(context),
          }),
        ),
      ],
    },
    signal: [
      {
        guard: "isFinished",
        actions: refuse(
          "not_accepted",
          ({ context }) => `task ${context.id} is ${context.status}, so nothing would read a signal`,
        ),
      },
      {
        actions: [
          assign({ monitored: true, mayWake: true, hasNews: true }),
          send(({ context, event }) =>
            toEnsured("monitor", newMonitor(context.id), { type: "signal", key: event.key, task: taskView(context) }),
          ),
        ],
      },
    ],
    "monitor.changed": [
      {
        guard: ({ context: { mayWake, hasNews = false }, event }) =>
          mayWake === event.mayWake && hasNews === event.hasNews,
        ...ignore,
      },
      { actions: assign(({ event: { mayWake, hasNews } }) => ({ mayWake, hasNews })) },
    ],
    "monitor.permit": {
      actions: enqueueActions(({ context, event: { agent }, enqueue }) => {
        const why = ineligibility(taskView(context), agent ?? context.assignee);
        const message = `${why}; a monitor needs a task in standard mode that is in_progress or in_review, and assigned`;
        enqueue(
          why === null
            ? "ignore"
            : { type: "refuse", params: { code: agent === null ? "not_accepted" : "forbidden", message } },
        );
      }),
    },
    vouch: [
      { guard: "isFromOwner", ...ignore },
      {
        actions: refuse("forbidden", ({ context }) => `this run no longer owns task ${context.id}; stop working on it`),
      },
    ],
    follow: [
      { guard: "isFinished", actions: send(({ context, event }) => tellOfEnd(context, [event.follower], event)) },
      {
        guard: ({ context }) => context.followers.length < limits.followersPerTaskMax,
        actions: assign({ followers: ({ context, event }) => [...context.followers, event.follower] }),
      },
      {
        actions: refuse(
          "limit_exceeded",
          ({ context }) => `task ${context.id} already has ${limits.followersPerTaskMax} followers`,
        ),
      },
    ],
    unfollow: [
      { guard: "isFinished", ...ignore },
      {
        actions: assign({
          followers: ({ context, event }) => context.followers.filter((one) => keyOf(one) !== keyOf(event.follower)),
        }),
      },
    ],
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
