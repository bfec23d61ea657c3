import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Ref } from "../core/entity.ts";
import type { Meta } from "../core/states.ts";
import type { StoredWake } from "../errand/notices.ts";
import type { Schedule } from "../monitor/protocol.ts";

/** Where a task stands. */
export const TaskStatus = Schema.Literals([
  "backlog",
  "todo",
  "in_progress",
  "in_review",
  "blocked",
  "done",
  "cancelled",
]);
/** Where a task stands. */
export type TaskStatus = typeof TaskStatus.Type;

/** What a run is there to do. Only `standard` runs take a task's assignment or may schedule its monitor. */
export const WorkMode = Schema.Literals(["standard", "planning", "ask", "review"]);
/** What a run is there to do. Only `standard` runs take a task's assignment or may schedule its monitor. */
export type WorkMode = typeof WorkMode.Type;

/** A run that wants the task. */
const Applicant = Schema.Struct({
  run: Schema.String,
  agent: Schema.String,
  mode: Schema.NullOr(WorkMode),
  key: Schema.NullOr(Schema.String),
  cause: Schema.String,
});
type Applicant = typeof Applicant.Type;

/** The workspace that a task's runs use. */
export const Binding = Schema.Struct({
  workspace: Schema.String,
  source: Schema.String,
  sourceRevision: Schema.Int,
  /** Someone picked it, so it is used whatever source a run names. */
  chosen: Schema.Boolean,
});
export type Binding = typeof Binding.Type;

/** An agent's session, and the lease in which it was held. */
export const Conversation = Schema.Struct({ agent: Schema.String, session: Schema.String, lease: Schema.String });
export type Conversation = typeof Conversation.Type;

export const TaskContext = Schema.Struct({
  id: Schema.String,
  parent: Schema.NullOr(Schema.String),
  assignee: Schema.NullOr(Schema.String),
  mode: WorkMode,
  /** The state of the `status` region, for the messages that carry it. */
  status: TaskStatus,
  revision: Schema.Int,
  blockedBy: Schema.NullOr(Schema.String),
  owner: Schema.NullOr(Applicant),
  queue: Schema.Array(Applicant),
  /** Only this run's decision counts. */
  newestRun: Schema.NullOr(Schema.String),
  /** The newest standard run, which a wake's successor is modelled on. */
  template: Schema.NullOr(Schema.String),
  /** Retries and recoveries spent, for the latest causes. */
  budgets: Schema.Array(Schema.Struct({ cause: Schema.String, spent: Schema.Int })),
  openChildren: Schema.Int,
  /** What its parent and workspaces were last told: whether it or any descendant is unfinished. */
  reportedOpen: Schema.Boolean,
  binding: Schema.NullOr(Binding),
  bindingRevision: Schema.Int,
  choice: Schema.NullOr(Schema.Struct({ key: Schema.String, binding: Binding })),
  workspaces: Schema.Array(Schema.String),
  /** That of its last run that had one. */
  conversation: Schema.optionalKey(Conversation),
  monitored: Schema.Boolean,
  /** Its monitor is scheduled, or has a wake out. */
  mayWake: Schema.Boolean,
  /** It has a signal that no run has been woken with. */
  hasNews: Schema.optionalKey(Schema.Boolean),
  /** The host's own entities that are to be told when it ends. */
  followers: Schema.Array(Schema.Struct({ kind: Schema.String, id: Schema.String })),
});
export type TaskContext = typeof TaskContext.Type;

export function newTask(
  task: Pick<TaskContext, "id"> & Partial<Pick<TaskContext, "parent" | "assignee" | "mode">>,
): TaskContext {
  return {
    id: task.id,
    parent: task.parent ?? null,
    assignee: task.assignee ?? null,
    mode: task.mode ?? "standard",
    status: "backlog",
    revision: 0,
    blockedBy: null,
    owner: null,
    queue: [],
    newestRun: null,
    template: null,
    budgets: [],
    openChildren: 0,
    reportedOpen: false,
    binding: null,
    bindingRevision: 0,
    choice: null,
    workspaces: [],
    monitored: false,
    mayWake: false,
    followers: [],
  };
}

export function isFinished(status: TaskStatus): boolean {
  return status === "done" || status === "cancelled";
}

export type TaskEvent =
  | { type: "create"; status: TaskStatus }
  | { type: "update"; status?: TaskStatus; assignee?: string | null; mode?: WorkMode }
  | { type: "release" }
  | { type: "choose"; key: string; revision: number; binding: Binding }
  | { type: "monitor.set"; schedule: Schedule }
  | { type: "signal"; key: string }
  | { type: "monitor.changed"; mayWake: boolean; hasNews: boolean }
  /** Refused unless this agent, or with null an operator, may give the task a monitor. It changes nothing. */
  | { type: "monitor.permit"; agent: string | null }
  /** Refused unless this run owns the task. It changes nothing. */
  | { type: "vouch"; run: string }
  | { type: "follow"; follower: Ref }
  | { type: "unfollow"; follower: Ref }
  | { type: "apply"; applicant: Applicant; onBusy: "queue" | "refuse"; retryOf?: string }
  | { type: "bind"; binding: Binding }
  /** One of its runs holds that workspace, which therefore takes the task to be open. */
  | { type: "workspace.held"; workspace: string }
  | { type: "spend"; cause: string }
  | { type: "decide"; run: string; status: TaskStatus }
  /** With no run, it is the monitor that gives up. */
  | { type: "block"; run: string | null; reason: string }
  | {
      type: "run.ended";
      run: string;
      key: string | null;
      fate: "reported" | "cancelled" | "retried" | "lost";
      conversation?: Conversation | undefined;
    }
  | { type: "wake"; wake: StoredWake }
  /** The wake that would have started a run with this key is called off. */
  | { type: "unwake"; key: string }
  | { type: "child.changed"; open: boolean };

export type TaskTag = "owned";

export type TaskMeta = Meta<TaskContext, TaskTag, TaskStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    task: { context: TaskContext; event: TaskEvent; calls: Nothing; tag: TaskTag; status: TaskStatus };
  }
}
