import * as Schema from "effect/Schema";
import { kinds } from "../machines/core/entity.ts";
import { leaseStatuses } from "../machines/lease/lifecycle.ts";
import { Policy, Resource } from "../machines/lease/protocol.ts";
import { RecoveryPolicy, WakeReason } from "../machines/monitor/protocol.ts";
import { EndStatus, Verdict } from "../machines/run/protocol.ts";
import { Claim } from "../machines/run/recovery.ts";
import { TaskStatus, WorkMode } from "../machines/task/protocol.ts";
import { WorkspaceFailure } from "../machines/workspace/failure.ts";
import { workspaceStatuses } from "../machines/workspace/lifecycle.ts";
import { Inspection, Mode, Strategy } from "../machines/workspace/storage.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Array: Many, Struct, Literals } = Schema;
const Maybe = NullOr(Text);

export const Action = Literals(["cancel", "retry", "resolve", "release", "reopen", "discard", "trigger", "clear"]);
export type Action = typeof Action.Type;

export const RunStatus = Literals(["queued", "running", ...EndStatus.literals]);
/** Where a run stands. */
export type RunStatus = typeof RunStatus.Type;

/** What is known of an entity of any kind. Times are ISO 8601, by the database's clock. */
export const Summary = Struct({
  kind: Literals(kinds),
  id: Text,
  status: Text,
  /** Its machine's active states. They may change between releases: program against `status`. */
  state: Text,
  createdAt: Text,
  /** When it got this status. */
  since: Text,
  /** Null when it is at rest. */
  wait: NullOr(
    Struct({
      reason: Text,
      stuck: Flag,
      /** It is a task in progress that nothing will move. Nothing has failed, so it is not stuck. */
      idle: Schema.optionalKey(Schema.Literal(true)),
      /** When the wait began, or when it got stuck, and how long ago that is. */
      since: Text,
      ageMs: Int,
      /** Its next attempt or deadline. */
      nextAt: Maybe,
      /** The command that moves it on. */
      fix: Maybe,
    }),
  ),
});
/** What is known of an entity of any kind. */
export type Summary = typeof Summary.Type;

const view = <const K extends string, F extends Schema.Struct.Fields>(kind: K, fields: F) =>
  Struct({
    ...Summary.fields,
    kind: Schema.Literal(kind),
    actions: Many(Action),
    /** Give this to a destructive command, which is then refused if what it would act on has changed. */
    seen: Text,
    ...fields,
  });

export const MonitorState = Struct({
  status: Literals(["scheduled", "triggered", "cleared"]),
  nextCheckAt: Maybe,
  notes: Maybe,
  serviceName: Maybe,
  externalRef: Maybe,
  timeoutAt: Maybe,
  maxAttempts: NullOr(Int),
  recoveryPolicy: NullOr(RecoveryPolicy),
  scheduledBy: Literals(["agent", "operator"]),
  attempts: Int,
  clearedBecause: Maybe,
});
/** A task's monitor. */
export type MonitorState = typeof MonitorState.Type;

export const views = {
  task: view("task", {
    status: TaskStatus,
    assignee: Maybe,
    mode: WorkMode,
    parentTaskId: Maybe,
    ownerRunId: Maybe,
    blockedBecause: Maybe,
    workspaceId: Maybe,
    bindingRevision: Int,
    /** The latest hundred, oldest first. */
    runs: Many(Struct({ id: Text, status: Text })),
    monitor: NullOr(MonitorState),
  }),
  run: view("run", {
    status: RunStatus,
    taskId: Text,
    agent: Text,
    key: Maybe,
    execution: Literals(["hosted", "command", "acp"]),
    mode: NullOr(WorkMode),
    startedAt: Maybe,
    phase: NullOr(
      Literals([
        "observed",
        "workspace_finalizing",
        "arbitrating",
        "committed",
        "retryable_failure",
        "terminal_failure",
      ]),
    ),
    verdict: NullOr(Verdict),
    decision: Maybe,
    /** A code for why it did not succeed, or why its finalization failed, and a sentence about it. */
    reason: Maybe,
    detail: Maybe,
    workspaceFailure: NullOr(WorkspaceFailure),
    hold: Maybe,
    exitCode: NullOr(Int),
    workspaceId: Maybe,
    workspacePath: Maybe,
    leases: Many(Struct({ id: Text, status: Text, resource: Resource, driver: Text, ref: Maybe })),
    /** A resource or a checkout that it would have reused was gone, and its files with it. */
    stateLost: Flag,
    /** It was the checkout, which has been made again from its branch. */
    checkoutRebuilt: Flag,
    session: Maybe,
    runnerPid: NullOr(Int),
    /** Removed when the run ends, unless it is blocked or its agent is kept warm. */
    runnerDirectory: Maybe,
    /** The run whose warm agent it took over. */
    handedOverFrom: Maybe,
    /** How it was last recovered, after a restart or the loss of its runner. */
    recovery: NullOr(
      Struct({ kind: Claim.fields.kind, reason: Maybe, generation: Int, restart: Claim.fields.restart }),
    ),
    retryOf: Maybe,
    wake: NullOr(Struct({ reason: WakeReason, notes: Text, attempt: Int })),
  }),
  lease: view("lease", {
    status: Literals(leaseStatuses),
    driver: Text,
    policy: Policy,
    resource: Resource,
    ref: Maybe,
    host: Maybe,
    runId: Text,
    generation: Int,
    attempts: Int,
    failure: Maybe,
    keptUntil: Maybe,
    holdsUnexportedWork: Flag,
  }),
  workspace: view("workspace", {
    status: Literals(workspaceStatuses),
    sourceId: Text,
    provider: Text,
    mode: Mode,
    strategy: Strategy,
    generation: Int,
    path: Maybe,
    host: Maybe,
    branch: Maybe,
    destinationRef: Schema.optionalKey(Maybe),
    heldBy: Many(Text),
    openTasks: Many(Text),
    /** As of the last inspection. Reading never calls the provider. */
    delivery: Literals(["merged", "pushed", "undelivered", "unknown"]),
    inspection: NullOr(Inspection),
    /** Why it was last kept or removed. */
    reason: Maybe,
    /** What closing it would do. */
    onClose: Many(Text),
    failure: NullOr(WorkspaceFailure),
  }),
  source: view("source", {
    provider: Text,
    repository: Text,
    baseRef: Maybe,
    mode: Mode,
    strategy: Strategy,
    disposable: Many(Text),
    cooldownMs: Int,
    acceptPushed: Flag,
    description: Maybe,
  }),
  monitor: view("monitor", { ...MonitorState.fields, taskId: Text }),
  handover: view("handover", { taskId: Text, runId: Text, fromRunId: Text, handoverId: Maybe, refusedBy: Maybe }),
  sweep: view("sweep", { leaseId: Text, driver: Text, twins: Many(Text) }),
  errand: view("errand", { job: Text, failures: Int }),
};

/** All that there is to say about an entity of one kind. */
export type Explanation<K extends keyof typeof views = keyof typeof views> = (typeof views)[K]["Type"];

export const Status = Struct({
  now: Text,
  /** By kind and status. A count that is `countLimit` means at least that many. */
  counts: Schema.Record(Text, Schema.Record(Text, Int)),
  countLimit: Int,
  /** The hundred that have been stuck longest. */
  stuck: Many(Summary),
  /** There are more, which `list` with `stuck` pages through. */
  moreStuck: Flag,
  /** Up to a hundred tasks that are in progress with no run and no wake to come. */
  idle: Many(Summary),
  restoring: Flag,
  drained: Flag,
});
/** Counts, and what needs attention. */
export type Status = typeof Status.Type;

export const Page = Struct({ items: Many(Summary), nextCursor: Maybe });
export type Page = typeof Page.Type;

export const JournalEntry = Struct({
  version: Int,
  at: Text,
  event: Text,
  state: Text,
  detail: Schema.Record(Text, Schema.Unknown),
});
export type JournalEntry = typeof JournalEntry.Type;

export const JournalPage = Struct({
  items: Many(JournalEntry),
  /** The `before` that gives the next page. Null on the last. */
  nextBefore: NullOr(Int),
});
export type JournalPage = typeof JournalPage.Type;

export const Health = Struct({
  status: Literals(["ok", "degraded"]),
  problems: Many(Text),
  listener: Literals(["idle", "listening", "down", "polling"]),
  supervising: Flag,
  drained: Flag,
  actors: Int,
  host: Text,
  drivers: Many(Text),
  providers: Many(Text),
});
/** How this process is doing. */
export type Health = typeof Health.Type;

export const Collected = Struct({
  dryRun: Flag,
  /** Every workspace that has storage and is not being prepared or removed. */
  workspaces: Many(
    Struct({
      id: Text,
      path: Maybe,
      decision: Literals(["remove", "keep"]),
      reason: Text,
      evidence: NullOr(Inspection),
    }),
  ),
  /** Resources with this database's label that no lease holds. */
  orphans: Many(Struct({ driver: Text, ref: Text, decision: Literals(["destroy", "keep"]), reason: Text })),
  /** What could not be looked at, and why. */
  skipped: Many(Text),
});
/** What `gc` did, or would do. */
export type Collected = typeof Collected.Type;

export const Retirement = Struct({
  host: Text,
  dryRun: Flag,
  /** Everything that was bound to the machine, in every tenant, and what becomes of it. */
  writtenOff: Many(Struct({ tenant: Text, kind: Literals(kinds), id: Text, loss: Text })),
  /** What could not be dealt with, and why. */
  skipped: Many(Text),
});
/** What retiring a machine did, or would do. */
export type Retirement = typeof Retirement.Type;
