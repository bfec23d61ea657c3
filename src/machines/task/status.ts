import { to } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import { announce } from "../errand/protocol.ts";
import { changed, chart } from "./chart.ts";
import { tellOfEnd } from "./followers.ts";
import { isOpen } from "./news.ts";
import { TaskContext, TaskStatus } from "./protocol.ts";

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

const tellFollowers = chart.enqueueActions(({ context, event, enqueue }) => {
  if (context.followers.length === 0) return;
  enqueue({ type: "send", params: tellOfEnd(context, context.followers, event) });
  enqueue.assign({ followers: [] });
});

function idleness({ context: { id, mayWake } }: View<TaskContext>): Wait | null {
  const reason = "it is idle: no run has it and no wake is set, so start a run, set a monitor or finish it";
  return mayWake ? null : { reason, idle: true, fix: ["task", id, "--status", "done"] };
}

function blockage({ context: { id, blockedBy } }: View<TaskContext>): Wait | null {
  return blockedBy === null ? null : { reason: blockedBy, stuck: true, fix: ["task", id, "--status", "todo"] };
}

function isOver({ context }: View<TaskContext>): boolean {
  return !isOpen(context) && context.owner === null && !context.monitored;
}

/** Where the task stands, as the host and its runs have decided. */
export const statusRegion = chart.createStateConfig({
  initial: "backlog",
  on: {
    move: TaskStatus.literals.map((target) => ({
      guard: { type: "wants", params: target } as const,
      target: `.${target}`,
      actions: arrive,
    })),
  },
  states: {
    backlog: { meta: { status: "backlog" } },
    todo: { meta: { status: "todo" } },
    in_progress: { meta: { status: "in_progress", wait: idleness } },
    in_review: { meta: { status: "in_review" } },
    blocked: { meta: { status: "blocked", wait: blockage } },
    done: { meta: { status: "done", history: isOver }, entry: tellFollowers },
    cancelled: { meta: { status: "cancelled", history: isOver }, entry: tellFollowers },
  },
});
