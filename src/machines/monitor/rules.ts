import { limits } from "../../limits.ts";
import type { Refusal } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import type { Message, Moment } from "../core/entity.ts";
import { to, toEnsured } from "../core/protocols.ts";
import type { StoredWake } from "../errand/notices.ts";
import { announce } from "../errand/protocol.ts";
import type { RunEvent } from "../run/protocol.ts";
import { newTask } from "../task/protocol.ts";
import type { MonitorContext, Schedule, TaskView, Yield } from "./protocol.ts";

/** Kept for the host's own recovery from provider limits. */
export const reservedService = "AI provider quota";

export function isReserved(serviceName: string | null | undefined): boolean {
  return serviceName?.trim().toLowerCase() === reservedService.toLowerCase();
}

/** Why a task cannot have a monitor for this agent, or null if it can. */
export function ineligibility(task: TaskView, agent: string | null): string | null {
  if (task.status !== "in_progress" && task.status !== "in_review") return `the task is ${task.status}`;
  if (task.assignee === null || task.assignee !== agent) return "the task is not assigned to this agent";
  return task.mode === "standard" ? null : `the task is in ${task.mode} mode`;
}

/** The bounds that depend on the time, or on the task's past. A replay is not held to them. */
export function outOfBounds(context: MonitorContext, schedule: Schedule, { now }: Moment): Refusal | null {
  const { nextCheckAt, timeoutAt, maxAttempts } = schedule;
  const invalid = (message: string) => ({ code: "invalid_input", message }) as const;
  if (nextCheckAt <= now) return invalid(`nextCheckAt must be in the future; it is now ${new Date(now).toISOString()}`);
  if ((timeoutAt ?? nextCheckAt) > now + limits.durationMsMax)
    return invalid("nextCheckAt and timeoutAt must be within ten years");
  if (timeoutAt !== null && timeoutAt <= nextCheckAt) return invalid("timeoutAt must be later than nextCheckAt");
  return maxAttempts !== null && maxAttempts <= context.attempts
    ? invalid(`maxAttempts counts the task's whole life, and ${context.attempts} are spent; give a higher number`)
    : null;
}

/** A start key holds the task's id and more, and must itself fit the limit on ids. */
export function shortened(task: string): string {
  return task.length > limits.idCharsMax - 40 ? derivedId("task", task) : task;
}

export function startKey({ wake }: MonitorContext): string | null {
  return wake && `${wake.key}:${wake.delivery}`;
}

/** Hands the wake to the host if it takes wakes, and otherwise has the task start a successor run. */
export function deliver(context: MonitorContext, moment: Moment): Message | null {
  const { id, agent, attempts, schedule } = context;
  if (context.wake === null) return null;
  const { key, reason, unscheduled } = context.wake;
  const wake: StoredWake = {
    taskId: id,
    agent,
    key,
    startKey: startKey(context) ?? key,
    reason,
    notes: unscheduled ? "" : (schedule?.notes ?? ""),
    attempt: attempts,
  };
  return announce(moment, "onWake", [wake.startKey, moment.now], wake) ?? to("task", id, { type: "wake", wake });
}

/** Blocks the task for a person to look at, under a new recovery task if asked. */
export function escalate(
  context: MonitorContext,
  moment: Moment,
  reason: string,
  withTask: boolean,
): (Message | null)[] {
  const { id, number, agent, schedule } = context;
  const recoveryTaskId = withTask ? derivedId("recovery", id, number) : null;
  const notice = { taskId: id, reason, notes: schedule?.notes ?? "", recoveryTaskId };
  return [
    to("task", id, { type: "block", run: null, reason: withTask ? `${reason}; see task ${recoveryTaskId}` : reason }),
    recoveryTaskId === null
      ? null
      : toEnsured("task", newTask({ id: recoveryTaskId, parent: id, assignee: agent }), {
          type: "create",
          status: "todo",
        }),
    announce(moment, "onEscalation", [id, number, moment.now], notice),
  ];
}

export function advanceYields({ yields }: MonitorContext, from: Yield["fate"], change: Partial<Yield>): Yield[] {
  return yields.map((entry) => (entry.fate === from ? { ...entry, ...change } : entry));
}

/** Whether a run that yielded may commit, asked in the transaction that would commit it. */
export function weigh({ yields, task, schedule }: MonitorContext, run: string): RunEvent {
  const entry = yields.find((candidate) => candidate.run === run);
  const owns = task?.owner === run;
  if (entry?.fate === "admitted" && entry.ownReceipt && !owns) {
    return { type: "yield.upheld", decision: "scheduled_monitor_dispatched" };
  }
  if (entry?.fate === "waiting" && owns && !isReserved(schedule?.serviceName)) {
    return { type: "yield.upheld", decision: "scheduled_monitor_waiting" };
  }
  const fired = entry === undefined || entry.fate === "fired" || entry.fate === "admitted";
  return fired ? { type: "yield.denied" } : { type: "yield.upheld", decision: "unchanged" };
}
