import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Meta } from "../core/states.ts";
import { TaskStatus, WorkMode } from "../task/protocol.ts";

/** What is done when a monitor times out or has spent its attempts. */
export const RecoveryPolicy = Schema.Literals(["wake_owner", "create_recovery_task", "escalate"]);
/** What is done when a monitor times out or has spent its attempts. */
export type RecoveryPolicy = typeof RecoveryPolicy.Type;

export const Schedule = Schema.Struct({
  nextCheckAt: Schema.Finite,
  notes: Schema.String,
  serviceName: Schema.NullOr(Schema.String),
  externalRef: Schema.NullOr(Schema.String),
  timeoutAt: Schema.NullOr(Schema.Finite),
  maxAttempts: Schema.NullOr(Schema.Int),
  recoveryPolicy: RecoveryPolicy,
  /** The run that scheduled it, or null for an operator. */
  run: Schema.NullOr(Schema.String),
});
export type Schedule = typeof Schedule.Type;

/** What a monitor knows of its task. It shares the task's lock, so this is never out of date. */
export const TaskView = Schema.Struct({
  status: TaskStatus,
  assignee: Schema.NullOr(Schema.String),
  mode: WorkMode,
  owner: Schema.NullOr(Schema.String),
  /** It has had a run that a woken one can be modelled on. */
  hasRun: Schema.optionalKey(Schema.Boolean),
});
export type TaskView = typeof TaskView.Type;

/** A run that yielded to this monitor, and what has become of the schedule that it yielded to. */
const Yield = Schema.Struct({
  run: Schema.String,
  agent: Schema.String,
  number: Schema.Int,
  ownReceipt: Schema.Boolean,
  fate: Schema.Literals(["waiting", "cleared", "fired", "admitted"]),
});
export type Yield = typeof Yield.Type;

export const WakeReason = Schema.Literals(["due", "triggered", "timed_out", "attempts_spent", "signalled"]);
export type WakeReason = typeof WakeReason.Type;

export const MonitorContext = Schema.Struct({
  /** The same as its task's. */
  id: Schema.String,
  task: Schema.NullOr(TaskView),
  schedule: Schema.NullOr(Schedule),
  /** Counts schedules. */
  number: Schema.Int,
  /** The task's assignee when it was scheduled. */
  agent: Schema.NullOr(Schema.String),
  /** Counts triggers, over the task's whole life. */
  attempts: Schema.Int,
  clearedBecause: Schema.NullOr(Schema.String),
  wake: Schema.NullOr(
    Schema.Struct({
      key: Schema.String,
      reason: WakeReason,
      delivery: Schema.Int,
      /** Signals alone caused it, so the notes of a schedule that is over do not go with it. */
      unscheduled: Schema.optionalKey(Schema.Boolean),
    }),
  ),
  yields: Schema.Array(Yield),
  /** Counts of its task's signals: all that have come, those that a wake has been sent for, and those that a run has answered. */
  signals: Schema.Struct({
    came: Schema.Int,
    sent: Schema.Int,
    read: Schema.Int,
    /** How many wakes they have caused, which keeps the keys of those apart. */
    wakes: Schema.Int,
    /** The key of the run that was last woken with any. */
    readBy: Schema.NullOr(Schema.String),
  }),
});
export type MonitorContext = typeof MonitorContext.Type;

export const noSignals: MonitorContext["signals"] = { came: 0, sent: 0, read: 0, wakes: 0, readBy: null };

export function newMonitor(id: string): MonitorContext {
  return {
    id,
    task: null,
    schedule: null,
    number: 0,
    agent: null,
    attempts: 0,
    clearedBecause: null,
    wake: null,
    yields: [],
    signals: noSignals,
  };
}

export type MonitorEvent =
  | { type: "set"; schedule: Schedule; task: TaskView }
  | { type: "clear"; run: string | null }
  | { type: "trigger" }
  | { type: "signal"; key: string; task: TaskView }
  | { type: "task.changed"; task: TaskView }
  | { type: "yield"; run: string; agent: string }
  | { type: "weigh"; run: string }
  /** In this and the next, the first release does not name the run. */
  | { type: "run.admitted"; run?: string; key: string | null; agent: string }
  | { type: "run.ended"; run?: string; key: string | null; fate: "reported" | "cancelled" | "retried" | "lost" }
  | { type: "undeliverable" };

/** Stands for a run that was not named. The task's own news, which names it, comes next. */
export const someRun = "";

export type MonitorTag = never;
export type MonitorStatus = "scheduled" | "triggered" | "cleared";
export type MonitorMeta = Meta<MonitorContext, MonitorTag, MonitorStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    monitor: { context: MonitorContext; event: MonitorEvent; calls: Nothing; tag: MonitorTag; status: MonitorStatus };
  }
}
