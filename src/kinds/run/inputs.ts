import * as Schema from "effect/Schema";
import { nestedTooDeeply, stringifyFields } from "../../json.ts";
import { limits, transcriptLimits } from "../../limits.ts";
import { Id, Line, text, unstorableEscape } from "../../machines/core/text.ts";
import { Disposition, Policy } from "../../machines/lease/protocol.ts";
import { CheckoutPlace, Verdict } from "../../machines/run/protocol.ts";
import { Restart } from "../../machines/run/recovery.ts";
import { Liveness } from "../../machines/run/runner.ts";
import { WorkMode } from "../../machines/task/protocol.ts";
import { TranscriptEntry } from "../../runner/transcript/events.ts";
import { between, Duration, listOf, Name, Remark, Seen, Tenant, Trimmed } from "../../scalars.ts";

const { optional } = Schema;

const Argument = text(0, limits.payloadBytesMax);

const Variable = Schema.String.check(
  Schema.isPattern(/^[A-Za-z_]\w{0,254}$/, { message: "must be a variable's name" }),
);

const Tokens = between(0, 2 ** 48);

const Retention = Schema.Union([Schema.Literal("forever"), Duration]);

const leaseTerms = {
  /** The driver's name, such as `local` or `docker`. */
  driver: Name,
  /** Who may use the resource next. The default is `ephemeral`: nobody. */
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
        return !unstorableEscape.test(json) || "must not hold NUL or a lone surrogate";
      }),
    ),
  ),
});

export const StartRun = Schema.Struct({
  /** Your id for the unit of work. Its first run makes it. */
  taskId: Id,
  /** Your name for whoever does the work. The default is `default`. */
  agent: optional(Id),
  /** Starting again with the same task and key gives the same run. */
  key: optional(Id),
  /** What to do if another run owns the task. The default is `queue`. */
  onBusy: optional(Schema.Literals(["queue", "refuse"])),
  /** What the run is for. Only a `standard` run may set a monitor. The default is the task's. */
  mode: optional(WorkMode),
  /** The task's parent. Used only if this run makes the task. */
  parentTaskId: optional(Id),
  /** Any JSON, kept for the host to read back. */
  input: optional(Schema.Unknown),
  /** Makes this a managed run, executed in its first lease. Without it, the host executes the run. */
  command: optional(
    listOf(Argument, limits.commandPartsMax).check(
      Schema.makeFilter((parts) => Boolean(parts[0]) || "must name a program"),
    ),
  ),
  /** The command is an agent that speaks the Agent Client Protocol. */
  acp: optional(
    Schema.Struct({
      /** What to ask the agent. */
      prompt: Schema.NonEmptyString,
      /** How its requests for permission are answered: `ask` waits for a person. The default is `deny`. */
      permissions: optional(Schema.Literals(["deny", "allow_reads", "allow", "ask"])),
      /** How long a request waits for a person under `ask`, before it is denied. The default is a day. */
      approvalTimeout: optional(Duration),
      /** Takes up the session of the task's last run, as a woken run always does. */
      continue: optional(Schema.Boolean),
      /** One of the agent's models, by its own name. By default the agent chooses. */
      model: optional(Trimmed),
      /** One of the agent's modes, by its own name. By default it follows from `permissions` and the run's `mode`. */
      mode: optional(Trimmed),
    }),
  ),
  /** Variables for the command. They are stored: pass secrets by name instead. */
  env: optional(Schema.Record(Schema.String, Argument)),
  /** Names of variables whose values are looked up as the command starts. */
  secrets: optional(listOf(Variable, limits.commandPartsMax)),
  /** The sandboxes that it needs. By default a managed run gets one `local` lease, and a hosted run none. */
  leases: optional(listOf(LeaseRequest, limits.leasesPerRunMax)),
  /** Gives the run its task's workspace, made from this source. */
  sourceId: optional(Id),
  /** The branch of a new workspace. By default the provider chooses. */
  branch: optional(Trimmed),
  /**
   * Where a git workspace that is made for this run lives. The default is `sandbox` for a managed run whose driver
   * executes remotely, and otherwise `node`. A workspace stays where it was made.
   */
  checkout: optional(CheckoutPlace),
  /** What is done with its leases when it ends. The default is `stop_and_retain`. */
  disposition: optional(Disposition),
  /** With `destroy`, a run that is cancelled or times out has its leases destroyed too, once its work is exported. */
  onInterrupt: optional(Schema.Literals(["stop_and_retain", "destroy"])),
  /** Of a tenant's waiting runs, those with a higher one go first. The default is 0. */
  priority: optional(between(-limits.priorityMax, limits.priorityMax)),
  /** How long it may wait to start. The default is a day. */
  queueTimeout: optional(Duration),
  /** How long it may run. By default there is no limit. */
  deadline: optional(Duration),
  /** How long a hosted run may go without a heartbeat. By default there is no limit. */
  heartbeatTimeout: optional(Duration),
  /** How long it may go without output, or if hosted without a heartbeat of `progress`. By default there is no limit. */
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
  /** False if the run is alive but has done nothing new. The default is true. */
  progress: optional(Schema.Boolean),
  /** The agent's session, which a checkpoint must match in `recover`. */
  session: optional(Line),
});

export const CompleteRun = Schema.Struct({
  runId: Id,
  /** Where the task stands, which decides its next status. */
  verdict: Verdict,
  /** How the run itself ended. The default is `succeeded`. */
  status: optional(Schema.Literals(["succeeded", "failed"])),
  /** Any JSON, which `runs.output` reads back. */
  output: optional(Schema.Unknown),
  /** What is done with its leases. It wins over the one that the run was started with. */
  disposition: optional(Disposition),
  /** What the agent used, which `usage` adds up. */
  usage: optional(
    Schema.Struct({
      /** Tokens sent to the model. */
      inputTokens: Tokens,
      /** Tokens that the model wrote. */
      outputTokens: Tokens,
      /** Tokens that came from its cache. */
      cachedTokens: optional(Tokens),
      /** What the run cost. */
      cost: optional(
        Schema.Struct({
          /** Zero or more. */
          amount: Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)),
          /** Such as `USD`. Each is added up apart. */
          currency: Name,
        }),
      ),
    }),
  ),
});

export const FailRun = Schema.Struct({
  runId: Id,
  /** What went wrong. It is never refused: it is cut to 4,096 characters, and NUL or half an emoji is replaced. */
  detail: Remark,
  /** True if it must not be retried. The default is false. */
  permanent: optional(Schema.Boolean),
});

export const HoldRun = Schema.Struct({
  runId: Id,
  /** Why its processes may be alive. Like the `detail` of `runs.fail`, it is cut and never refused. */
  reason: Remark,
});

export const RegisterLease = Schema.Struct({
  runId: Id,
  /** The driver's id for the resource. */
  ref: Line,
  /** The `host` of the supervisors that can reach it, if not all can. For a local driver, the default is this process's. */
  host: optional(Id),
  ...leaseTerms,
});

export const ReadLog = Schema.Struct({
  runId: Id,
  /** The `nextOffset` of the last page, in bytes. By default it is read from the start. */
  offset: optional(between(0, Number.MAX_SAFE_INTEGER)),
  /** Instead of `offset`: begins this many bytes before the end of what there is so far. */
  last: optional(between(1, limits.logPageBytesMax)),
});

export const ReadTranscript = Schema.Struct({
  runId: Id,
  /** The `nextCursor` of the last page. By default it is read from the start. */
  cursor: optional(Schema.String.check(Schema.isPattern(/^\d{1,15}$/, { message: "must be a page's nextCursor" }))),
  /** Instead of `cursor`: the whole events in this many bytes at the end of what there is so far. */
  last: optional(between(1, limits.logPageBytesMax)),
});

export const AppendEvents = Schema.Struct({
  runId: Id,
  /** Up to 1,000 transcript events, without their `at`. */
  events: listOf(TranscriptEntry, transcriptLimits.appendedEventsMax),
});

export const RecoverRun = Schema.Struct({
  runId: Id,
  /** What came between the run and your process. */
  restart: Restart,
  /** Whether the very process that executed the run is alive. */
  runner: Liveness,
  /** Whether anything that it started is. */
  processes: Liveness,
  /** False only if you can rule out that the agent was started. */
  started: Schema.Boolean,
  /** What you saved of the agent's session, or null. */
  checkpoint: Schema.NullOr(
    Schema.Struct({
      /** The tenant that it was saved for. The default is this call's. */
      tenant: optional(Tenant),
      /** The agent that it was saved for. */
      agent: Id,
      taskId: Id,
      runId: Id,
      /** It must be the last one that the run gave to `runs.heartbeat`. */
      session: Line,
      /** False if the agent cannot take the session up again. The default is true. */
      resumable: optional(Schema.Boolean),
      /** It records a failure that the restart did not cause. */
      failed: optional(Schema.Boolean),
    }),
  ),
});

export const CallTool = Schema.Struct({
  runId: Id,
  /** The tool that the model called. */
  name: Id,
  /** Its arguments, as the model gave them. */
  arguments: optional(Schema.Unknown),
});

export const RunAsSeen = Schema.Struct({ runId: Id, seen: Seen });

export const AnswerRequest = Schema.Struct({
  runId: Id,
  /** The `id` of the run's `approval`. With it, no later request can be answered by mistake. */
  approvalId: optional(Id),
  seen: Seen,
});
