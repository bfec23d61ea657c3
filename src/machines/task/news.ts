import { limits } from "../../limits.ts";
import type { Message } from "../core/entity.ts";
import { to } from "../core/protocols.ts";
import type { TaskView } from "../monitor/protocol.ts";
import { type Binding, isFinished, type TaskContext } from "./protocol.ts";

export function isOpen({ status, openChildren }: TaskContext): boolean {
  return !isFinished(status) || openChildren > 0;
}

export function taskView({ status, assignee, mode, owner, template }: TaskContext): TaskView {
  return { status, assignee, mode, owner: owner?.run ?? null, hasRun: template !== null };
}

/** What the task's monitor, parent and workspaces need to hear after it has changed. */
export function news(context: TaskContext): (Message | null)[] {
  const { id, parent, monitored, workspaces, reportedOpen } = context;
  const open = isOpen(context);
  const monitor = monitored ? to("monitor", id, { type: "task.changed", task: taskView(context) }) : null;
  if (open === reportedOpen) return [monitor];
  return [
    monitor,
    parent === null ? null : to("task", parent, { type: "child.changed", open }),
    ...workspaces.map((workspace) => to("workspace", workspace, { type: "task.changed", task: id, open })),
  ];
}

/**
 * A workspace takes the task of a run that holds it to be open. The task may have ended before it was bound, or before
 * the hold arrived, so on hearing of either it puts that right.
 */
export function unlessOpen({ id, reportedOpen }: TaskContext, workspace: string): Message | null {
  return reportedOpen ? null : to("workspace", workspace, { type: "task.changed", task: id, open: false });
}

/** Whether a choice made at this revision still stands. The first binding, which nobody chose, does not outdate it. */
export function isCurrent(revision: number, { bindingRevision, binding }: TaskContext): boolean {
  return revision === bindingRevision || (revision === 0 && bindingRevision === 1 && binding?.chosen === false);
}

export function bound(context: TaskContext, binding: Binding): Partial<TaskContext> {
  const others = context.workspaces.filter((workspace) => workspace !== binding.workspace);
  return {
    binding,
    bindingRevision: context.bindingRevision + 1,
    workspaces: [...others, binding.workspace].slice(-limits.workspacesPerTaskMax),
  };
}

/** Lets go of the oldest workspace when one more would not fit, so that it is not left waiting for this task. */
export function makeRoom({ id, workspaces }: TaskContext, binding: Binding): Message | null {
  const [oldest] = workspaces;
  const fits = workspaces.length < limits.workspacesPerTaskMax || workspaces.includes(binding.workspace);
  return fits || oldest === undefined ? null : to("workspace", oldest, { type: "task.changed", task: id, open: false });
}

export function spent({ budgets }: TaskContext, cause: string): number {
  return budgets.find((budget) => budget.cause === cause)?.spent ?? 0;
}

export function spend(context: TaskContext, cause: string): TaskContext["budgets"] {
  const others = context.budgets.filter((budget) => budget.cause !== cause);
  return [...others, { cause, spent: spent(context, cause) + 1 }].slice(-limits.causesPerTaskMax);
}
