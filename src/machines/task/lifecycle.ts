import { defineLifecycle, type Lifecycle } from "../core/lifecycle.ts";
import { taskMachine } from "./machine.ts";
import { isOpen } from "./news.ts";
import { TaskContext, TaskStatus } from "./protocol.ts";

/** The host's unit of work: its status, and which one run owns it. */
export const task: Lifecycle<TaskContext> = defineLifecycle({
  kind: "task",
  machine: taskMachine,
  context: TaskContext,
  statuses: TaskStatus.literals,
  status: ({ context }) => context.status,
  isHistory: ({ context }) => !isOpen(context) && context.owner === null && !context.monitored,
  wait: ({ context: { id, owner, blockedBy } }) => {
    if (owner !== null) return { reason: `run ${owner.run} owns it`, fix: ["task", id, "--release"] };
    return blockedBy === null ? null : { reason: blockedBy, stuck: true, fix: ["task", id, "--status", "todo"] };
  },
  stakes: ({ context }) => context.owner?.run ?? null,
  task: ({ id }) => id,
  pins: ({ context }) => context.template,
  violation: ({ context, is }) => {
    if (!is(`status.${context.status}`)) return "its status and its state disagree";
    return is("ownership.owned") === (context.owner !== null) ? null : "its owner and its state disagree";
  },
});
