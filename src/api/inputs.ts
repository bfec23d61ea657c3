import * as Schema from "effect/Schema";
import { hookNames } from "../hooks.ts";
import { nestedTooDeeply, stringifyFields } from "../json.ts";
import { limits } from "../limits.ts";
import { kinds } from "../machines/core/entity.ts";
import { Id, Line, text } from "../machines/core/text.ts";
import { Disposition, Policy } from "../machines/lease/protocol.ts";
import { Verdict } from "../machines/run/protocol.ts";
import { Restart } from "../machines/run/recovery.ts";
import { Liveness } from "../machines/run/runner.ts";
import { TaskStatus, WorkMode } from "../machines/task/protocol.ts";
import { Mode, Strategy } from "../machines/workspace/storage.ts";
import { monitorFields } from "../tools/definitions.ts";
import { between, Duration, Name, Remark, Tenant, Time } from "./scalars.ts";

const { optional } = Schema;
const list = <S extends Schema.Top>(item: S, most: number) => Schema.Array(item).check(Schema.isMaxLength(most));
const Kind = Schema.Literals(kinds);
const Argument = text(0, limits.payloadBytesMax);
const Variable = Schema.String.check(
  Schema.isPattern(/^[A-Za-z_]\w{0,254}$/, { message: "must be a variable's name" }),
);
const Retention = Schema.Union([Schema.Literal("forever"), Duration]);
const Trimmed = Schema.Trim.pipe(Schema.decodeTo(Line));

const leaseTerms = {
  driver: Name,
  /** The default is `ephemeral`. */
  policy: optional(Policy),
  /** Keeps apart resources that must not be reused for one another. */
  environment: optional(Id),
  /** How long `keep_running` keeps it warm before it is stopped. The default is ten minutes. */
  keepWarm: optional(Retention),
  /** How long it is kept stopped before it is destroyed. The default is seven days. */
  keepStopped: optional(Retention),
};

export const LeaseRequest = Schema.Struct({
  ...leaseTerms,
  /** Passed to the driver. It is stored, so keep secrets out of it. */
  spec: optional(
    Schema.Record(Schema.String, Schema.Json).check(
      Schema.makeFilter((spec) => {
        const json = stringifyFields(spec);
        if (json === null) return nestedTooDeeply;
        if (Buffer.byteLength(json) > limits.specBytesMax) return `must be at most ${limits.specBytesMax} bytes`;
        return !/(?<!\\)(\\\\)*\\u(0000|d[89a-f])/.test(json) || "must not hold NUL or a lone surrogate";
      }),
    ),
  ),
});

export const StartRun = Schema.Struct({
  taskId: Id,
  /** The default is `default`. */
  agent: optional(Id),
  /** Starting again with the same task and key gives the same run. */
  key: optional(Id),
  /** What to do if another run owns the task. The default is `queue`. */
  onBusy: optional(Schema.Literals(["queue", "refuse"])),
  /** The default is the task's. */
  mode: optional(WorkMode),
  /** Used only if this run makes the task. */
  parentTaskId: optional(Id),
  /** Any JSON, kept for the host to read back. */
  input: optional(Schema.Unknown),
  /** Makes this a managed run, executed in its first lease. Without it, the host executes the run. */
  command: optional(
    list(Argument, limits.commandPartsMax).check(
      Schema.makeFilter((parts) => Boolean(parts[0]) || "must name a program"),
    ),
  ),
  /** The command is an agent that speaks the Agent Client Protocol. */
  acp: optional(
    Schema.Struct({
      prompt: Schema.NonEmptyString,
      permissions: optional(Schema.Literals(["deny", "allow_reads", "allow"])),
    }),
  ),
  /** Variables for the command. They are stored: pass secrets by name instead. */
  env: optional(Schema.Record(Schema.String, Argument)),
  /** Names of variables whose values are looked up as the command starts. */
  secrets: optional(list(Variable, limits.commandPartsMax)),
  /** A managed run gets one `local` lease by default. */
  leases: optional(list(LeaseRequest, limits.leasesPerRunMax)),
  /** Gives the run its task's workspace, made from this source. */
  sourceId: optional(Id),
  /** For a new workspace. By default the provider chooses. */
  branch: optional(Trimmed),
  /** The default is `stop_and_retain`. */
  disposition: optional(Disposition),
  /** How long it may wait to start. The default is a day. */
  queueTimeout: optional(Duration),
  /** How long it may run. */
  deadline: optional(Duration),
  /** How long a hosted run may go without a heartbeat. */
  heartbeatTimeout: optional(Duration),
  noProgressTimeout: optional(Duration),
  /** How many new runs may follow automatically if it fails or times out. The default is none. */
  retries: optional(between(0, limits.retriesMax)),
  /** Runs of one task with the same cause share a budget of retries. By default a run is its own cause. */
  cause: optional(Id),
});
/** What `runs.start` takes. */
export type StartRunInput = typeof StartRun.Encoded;

export const Heartbeat = Schema.Struct({
  runId: Id,
  /** False if the run is alive but has done nothing new. */
  progress: optional(Schema.Boolean),
  /** The agent's session, which a checkpoint must match in `recover`. */
  session: optional(Line),
});

export const CompleteRun = Schema.Struct({
  runId: Id,
  verdict: Verdict,
  /** The default is `succeeded`. */
  status: optional(Schema.Literals(["succeeded", "failed"])),
  /** Any JSON. */
  output: optional(Schema.Unknown),
  /** Saved with the export, and wins over the run's own. */
  disposition: optional(Disposition),
});

export const FailRun = Schema.Struct({ runId: Id, detail: Remark, permanent: optional(Schema.Boolean) });
export const HoldRun = Schema.Struct({ runId: Id, reason: Remark });
export const RegisterLease = Schema.Struct({
  runId: Id,
  ref: Line,
  /** The `host` of the supervisors that can reach it, if not all can. For a local driver, the default is this process's. */
  host: optional(Id),
  ...leaseTerms,
});
export const ReadLog = Schema.Struct({ runId: Id, offset: optional(between(0, Number.MAX_SAFE_INTEGER)) });

export const RecoverRun = Schema.Struct({
  runId: Id,
  restart: Restart,
  /** Whether the very process that executed the run is alive. */
  runner: Liveness,
  /** Whether anything that it started is. */
  processes: Liveness,
  /** False only if you can rule out that the agent was started. */
  started: Schema.Boolean,
  checkpoint: Schema.NullOr(
    Schema.Struct({
      tenant: optional(Tenant),
      agent: Id,
      taskId: Id,
      runId: Id,
      session: Line,
      resumable: optional(Schema.Boolean),
      /** It records a failure that the restart did not cause. */
      failed: optional(Schema.Boolean),
    }),
  ),
});

const taskFields = {
  taskId: Id,
  status: optional(TaskStatus),
  assignee: optional(Schema.NullOr(Id)),
  mode: optional(WorkMode),
};
export const CreateTask = Schema.Struct({ ...taskFields, parentTaskId: optional(Id) });
export const UpdateTask = Schema.Struct(taskFields);
export const ChooseWorkspace = Schema.Struct({
  taskId: Id,
  workspaceId: Id,
  bindingRevision: between(0, 2 ** 31),
  key: Id,
});

/** What is left out keeps its value, or takes its default in a new source. */
export const DefineSource = Schema.Struct({
  sourceId: Id,
  repository: optional(Trimmed),
  /** The default is `git`. */
  provider: optional(Schema.Trim.pipe(Schema.decodeTo(Name))),
  /** Null or blank means the repository's default branch. */
  baseRef: optional(Schema.NullOr(Schema.Trim.pipe(Schema.decodeTo(text(0, limits.lineCharsMax))))),
  mode: optional(Mode),
  strategy: optional(Strategy),
  /** Globs of ignored paths that may be lost. The default is `node_modules`. */
  disposable: optional(list(text(1, limits.idCharsMax), limits.disposableGlobsMax)),
  /** How long a workspace is kept after its tasks are finished. The default is a day. */
  cooldown: optional(Duration),
  /** Also remove a workspace whose work is pushed but not merged. */
  acceptPushed: optional(Schema.Boolean),
  description: optional(Schema.NullOr(Trimmed)),
});

export const SetMonitor = Schema.Struct({
  taskId: Id,
  key: Id,
  at: optional(Time),
  in: optional(Duration),
  ...monitorFields,
});
export const ClearMonitor = Schema.Struct({ taskId: Id, key: optional(Id), seen: optional(Id) });
export const CallTool = Schema.Struct({ runId: Id, name: Id, arguments: optional(Schema.Unknown) });

export const Target = Schema.Struct({ kind: Kind, id: Id });
/** The `seen` of an explanation. With it, the command is refused as `conflict` if what it acts on has changed. */
const seen = optional(Id);
export const RunAsSeen = Schema.Struct({ runId: Id, seen });
export const TaskAsSeen = Schema.Struct({ taskId: Id, seen });
export const Discard = Schema.Struct({
  ...Target.fields,
  seen,
  /** Calls nobody, and leaves whatever is there where it is. The journal says what that was. */
  writeOff: optional(Schema.Boolean),
});
export const RetireHost = Schema.Struct({ host: Id, dryRun: optional(Schema.Boolean) });
export const DropHook = Schema.Literals(hookNames);
export const Retry = Schema.Struct({ ...Target.fields, disposition: optional(Disposition) });
export const Reopen = Schema.Struct({ kind: Schema.Literal("workspace"), id: Id });
const limit = optional(between(1, limits.pageSizeMax));
export const ReadJournal = Schema.Struct({ ...Target.fields, before: optional(between(1, 2 ** 31 - 1)), limit });

export const List = Schema.Struct({
  kind: Kind,
  status: optional(Id),
  /** For runs, monitors and handovers. */
  taskId: optional(Id),
  /** Only ids that begin with this. */
  prefix: optional(Id),
  /** Only what is stuck. */
  stuck: optional(Schema.Boolean),
  cursor: optional(Line),
  limit,
});

export const WaitFor = Schema.Struct({
  ...Target.fields,
  /** Required, except for a run: without it, the wait is until the run has ended. */
  status: optional(Schema.Union([Id, Schema.NonEmptyArray(Id)])),
});

export const EnableProvider = Schema.Struct({
  provider: Name,
  enabled: Schema.Boolean,
  /** Without it, the change is for every tenant. */
  forTenant: optional(Tenant),
});

export const Reconcile = Schema.Struct({ except: optional(Schema.Array(Kind)) });
export const Collect = Schema.Struct({ dryRun: optional(Schema.Boolean) });
