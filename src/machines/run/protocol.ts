import * as Schema from "effect/Schema";
import type { Meta } from "../core/states.ts";
import type { StoredWake } from "../errand/notices.ts";
import { DriverFailureReason } from "../lease/failure.ts";
import { type Disposition, LeaseTerms, WarmAgent } from "../lease/protocol.ts";
import { WakeReason } from "../monitor/protocol.ts";
import { Setup } from "../source/protocol.ts";
import { Binding, Conversation, WorkMode } from "../task/protocol.ts";
import { WorkspaceFailure } from "../workspace/failure.ts";
import { Risk } from "../workspace/storage.ts";
import type { RunCalls } from "./calls.ts";
import { Recovery, type Restart, type Standing } from "./recovery.ts";
import { Checkpoint, type Evidence, Exit, Runner, Usage } from "./runner.ts";
import { Trouble } from "./sandbox.ts";

/** How a run ended. */
export const EndStatus = Schema.Literals(["succeeded", "failed", "cancelled", "timed_out"]);
/** How a run ended. */
export type EndStatus = typeof EndStatus.Type;

/** What a run says of its task. */
export const Verdict = Schema.Literals(["done", "needs_review", "blocked", "yielded"]);
/** What a run says of its task. */
export type Verdict = typeof Verdict.Type;

const Ms = Schema.NullOr(Schema.Finite);

/** Where a git workspace that is made for a run lives. */
export const CheckoutPlace = Schema.Literals(["node", "sandbox"]);

/** What a workspace in a sandbox knows of its last one: which lease that was, and whether it was set up there. */
const InSandbox = Schema.Struct({ home: Schema.NullOr(Schema.String), isSetUp: Schema.Boolean });

/** What a run was asked to do. Its command, prompt and input are payloads, stored apart. */
export const RunSpec = Schema.Struct({
  execution: Schema.Literals(["hosted", "command", "acp"]),
  /** A digest of the command and its tools, which a warm agent must share. */
  toolContract: Schema.String,
  leases: Schema.Array(LeaseTerms),
  source: Schema.NullOr(
    Schema.Struct({
      id: Schema.String,
      branch: Schema.NullOr(Schema.String),
      checkout: Schema.optionalKey(CheckoutPlace),
    }),
  ),
  /** Read leniently: see `savedDisposition`. */
  disposition: Schema.optionalKey(Schema.Unknown),
  mode: Schema.NullOr(WorkMode),
  queueMs: Schema.Finite,
  deadlineMs: Ms,
  heartbeatMs: Ms,
  noProgressMs: Ms,
  retries: Schema.Int,
  cause: Schema.String,
  /** How long a request for approval waits, if not the default. */
  approvalMs: Schema.optionalKey(Schema.Finite),
  /** It takes up the task's last session, as a woken run always does. */
  continues: Schema.optionalKey(Schema.Literal(true)),
  priority: Schema.optionalKey(Schema.Int),
  /** If it is cancelled or times out, its leases are destroyed as soon as they hold no unexported work. */
  destroysIfInterrupted: Schema.optionalKey(Schema.Literal(true)),
});
export type RunSpec = typeof RunSpec.Type;

/** One of a run's leases: first those that it asked for, in order, then those that the host registered. */
const Slot = Schema.Struct({
  id: Schema.NullOr(Schema.String),
  ready: Schema.NullOr(Schema.Struct({ ref: Schema.String, generation: Schema.Int })),
});
export type Slot = typeof Slot.Type;

/** How the execution went. It becomes the run's status when the run ends. */
const Outcome = Schema.Struct({
  status: EndStatus,
  /** A code of ours, for all but success. */
  reason: Schema.NullOr(Schema.String),
  detail: Schema.NullOr(Schema.String),
  /** `retry`: another run might do better. `block`: a person must look first. */
  next: Schema.Literals(["nothing", "retry", "block"]),
});
export type Outcome = typeof Outcome.Type;

/** The latest request that its agent has made of a person. Its input and diff are a payload. */
export const Approval = Schema.Struct({
  id: Schema.String,
  title: Schema.String,
  tool: Schema.String,
  askedAt: Schema.Finite,
  expiresAt: Schema.Finite,
  answer: Schema.NullOr(Schema.Literals(["approved", "denied", "expired"])),
});

export const RunContext = Schema.Struct({
  id: Schema.String,
  task: Schema.String,
  agent: Schema.String,
  key: Schema.NullOr(Schema.String),
  spec: RunSpec,
  wake: Schema.NullOr(Schema.Struct({ reason: WakeReason, notes: Schema.String, attempt: Schema.Int })),
  retryOf: Schema.NullOr(Schema.String),
  /** Null until the task admits it. */
  mode: Schema.NullOr(WorkMode),
  /** Retries and recoveries spent on its cause. */
  spent: Schema.Int,
  binding: Schema.NullOr(Binding),
  workspace: Schema.NullOr(Schema.Struct({ id: Schema.String, path: Schema.NullOr(Schema.String) })),
  /** What the provider had to say as it made the checkout. */
  notes: Schema.optionalKey(Schema.Array(Schema.String)),
  /** Set if it is the run that must set its checkout up. `starts` counts the runners that it has had for that. */
  setup: Schema.optionalKey(Schema.NullOr(Schema.Struct({ ...Setup.fields, starts: Schema.Int }))),
  /** Its workspace lives in its first lease, and `checkout` is what it found or made there. */
  inSandbox: Schema.optionalKey(InSandbox),
  checkout: Schema.optionalKey(Schema.Struct({ baseCommit: Schema.String, isNew: Schema.Boolean })),
  /** What its last export could not save. */
  unsaved: Schema.optionalKey(Schema.Array(Risk)),
  leases: Schema.Array(Slot),
  leasesMade: Schema.Int,
  /** A resource that it would have reused was gone, and its files with it. */
  stateLost: Schema.Boolean,
  /** Its checkout had vanished, and was made again from its branch. */
  checkoutRebuilt: Schema.Boolean,
  host: Schema.NullOr(Schema.String),
  /** Its runner is inside its first lease, and on no host. The rest of this group is only for such a run. */
  remote: Schema.optionalKey(Schema.Literal(true)),
  trouble: Schema.optionalKey(Trouble),
  wasStopped: Schema.optionalKey(Schema.Boolean),
  /** Its processes have been ended, or given up. */
  isStill: Schema.optionalKey(Schema.Literal(true)),
  /** Counts checkpoints, losses, and requests that were taken back, which a hostile runner could send without end. */
  chatter: Schema.optionalKey(Schema.Int),

  startedAt: Ms,
  progressAt: Ms,
  /** The agent that the last run left in its first lease. */
  warm: Schema.NullOr(WarmAgent),
  runner: Schema.NullOr(Runner),
  /** A node of the first release started it, and copied its log to no store. */
  logsOnDisk: Schema.optionalKey(Schema.Boolean),
  /** How often its driver has had it wait to be launched, and why the last time. */
  launchWaits: Schema.Int,
  launchFailure: Schema.NullOr(DriverFailureReason),
  turn: Schema.Int,
  session: Schema.NullOr(Schema.String),
  /** The session that the task's last agent had, if this run is to take it up. */
  earlier: Schema.optionalKey(Conversation),
  lostSession: Checkpoint.fields.lostSession,
  mayNotAsk: Checkpoint.fields.mayNotAsk,
  approval: Schema.optionalKey(Schema.NullOr(Approval)),
  /** How it was last recovered. It has nothing to do with a node's claim, but is stored under this name. */
  claim: Schema.NullOr(Recovery),
  exit: Schema.NullOr(Exit),
  outcome: Schema.NullOr(Outcome),

  result: Schema.NullOr(Schema.Struct({ digest: Schema.String, verdict: Schema.NullOr(Verdict) })),
  /** What its host says that it used. A managed run's is in its exit. */
  usage: Schema.optionalKey(Usage),
  exported: Schema.Boolean,
  exportDisposition: Schema.optionalKey(Schema.Unknown),
  attempts: Schema.Int,
  failure: Schema.NullOr(
    Schema.Union([
      WorkspaceFailure,
      Schema.Literals([
        "workspace_retired",
        "workspace_lost",
        "sandbox_lost",
        "arbiter_failed",
        "monitor_wait_authority_lost",
      ]),
    ]),
  ),
  /** Set once, by the commit. */
  decision: Schema.NullOr(Schema.String),
  hold: Schema.NullOr(Schema.String),
  /** It has let go of its task, workspace and leases. */
  released: Schema.Boolean,
});
export type RunContext = typeof RunContext.Type;

export function newRun(
  run: Pick<RunContext, "id" | "task" | "agent" | "key" | "spec"> & Partial<Pick<RunContext, "wake" | "retryOf">>,
): RunContext {
  const { id, task, agent, key, spec, wake = null, retryOf = null } = run;
  return {
    id,
    task,
    agent,
    key,
    spec,
    wake,
    retryOf,
    mode: null,
    spent: 0,
    binding: null,
    workspace: null,
    leasesMade: 0,
    stateLost: false,
    checkoutRebuilt: false,
    host: null,
    leases: spec.leases.map(() => ({ id: null, ready: null })),
    startedAt: null,
    progressAt: null,
    warm: null,
    runner: null,
    launchWaits: 0,
    launchFailure: null,
    turn: 1,
    session: null,
    claim: null,
    exit: null,
    outcome: null,
    result: null,
    exported: false,
    attempts: 0,
    failure: null,
    decision: null,
    hold: null,
    released: false,
  };
}

/** All that a restart is classified on. */
export type Findings = { evidence: Evidence; standing: Standing; restart: Restart; tenant: string; owner: string };

export type RunEvent =
  | { type: "open" }
  | { type: "heartbeat"; progress: boolean; session: string | null }
  | {
      type: "report";
      digest: string;
      verdict: Verdict;
      status: "succeeded" | "failed";
      disposition: Disposition | null;
      usage?: Usage | undefined;
    }
  | { type: "fail"; detail: string; permanent: boolean }
  | { type: "cancel" }
  | { type: "retry"; disposition?: Disposition }
  /** `recall` takes back a settlement that is not yet carried out. */
  | { type: "hold"; reason: string; recall?: { quietAt: number } }
  | { type: "host.retired"; withWorkspace: boolean }
  | { type: "resolve" }
  | { type: "discard" }
  | ({ type: "recover" } & Findings)
  | { type: "register"; lease: string; terms: LeaseTerms; ref: string; host: string | null }
  | { type: "admit"; mode: WorkMode; spent: number; binding: Binding | null; conversation?: Conversation | undefined }
  /** With an id, it is refused unless that is the request that waits. */
  | { type: "approve"; approval?: string | undefined }
  | { type: "deny"; approval?: string | undefined }
  | { type: "disown" }
  /** Refused unless its agent may change that task's monitor. It changes nothing. */
  | { type: "monitor.ask"; task: string; serviceName: string | null }
  | { type: "succeed"; wake: StoredWake }
  | { type: "workspace.bound"; workspace: string }
  | {
      type: "workspace.ready";
      path: string | null;
      host: string | null;
      rebuilt?: boolean;
      setup?: Setup;
      notes?: readonly string[];
      inSandbox?: typeof InSandbox.Type;
    }
  | { type: "workspace.failed"; failure: WorkspaceFailure }
  | { type: "workspace.full" }
  | { type: "export.done" }
  | { type: "export.failed"; failure: WorkspaceFailure | "workspace_retired" | "workspace_lost" }
  | {
      type: "lease.ready";
      lease: string;
      ref: string;
      host: string | null;
      generation: number;
      warm: WarmAgent | null;
      remote?: true | undefined;
    }
  | { type: "lease.refused"; lease: string; stateLost: boolean }
  | { type: "lease.failed"; reason: DriverFailureReason }
  | { type: "yield.upheld"; decision: "scheduled_monitor_waiting" | "scheduled_monitor_dispatched" | "unchanged" }
  | { type: "yield.denied" }
  | { type: "handover.done"; runner: Runner }
  | { type: "handover.abandoned" }
  | { type: "handover.stranded" }
  | { type: "handover.refused"; reason: string; check: string; alive: boolean };

/** How far a run's finalization has come. */
export const phases = [
  "observed",
  "workspace_finalizing",
  "arbitrating",
  "committed",
  "retryable_failure",
  "terminal_failure",
] as const;

export type RunTag =
  /** It has no more work to do, unless an operator has it export again. */
  | "ended"
  /** It has let go of its task, its workspace and its leases. */
  | "released"
  /** Its turn has not come, so no limit counts it. */
  | "unadmitted"
  /** Its processes are being ended, so a cancel would add nothing. */
  | "stopping"
  | (typeof phases)[number];

export const RunStatus = Schema.Literals(["queued", "running", ...EndStatus.literals]);
/** Where a run stands. */
export type RunStatus = typeof RunStatus.Type;
export function hasEnded(status: string): boolean {
  return status !== "queued" && status !== "running";
}

export type RunMeta = Meta<RunContext, RunTag, RunStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    run: { context: RunContext; event: RunEvent; calls: RunCalls; tag: RunTag; status: RunStatus };
  }
}
