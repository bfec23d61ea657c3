import * as Schema from "effect/Schema";

/** A process, told apart from any other that had or will have its pid. */
export const ProcessIdentity = Schema.Struct({
  host: Schema.String,
  boot: Schema.String,
  pid: Schema.Int,
  startedAt: Schema.String,
});
export type ProcessIdentity = typeof ProcessIdentity.Type;

/** `unknown` is what could not be read, and counts as possibly alive. */
export const Liveness = Schema.Literals(["alive", "dead", "unknown"]);
export type Liveness = typeof Liveness.Type;

/** The build of the runner. */
export const Program = Schema.Struct({ version: Schema.String, digest: Schema.String });
export type Program = typeof Program.Type;

/** A runner as the database knows it. The token for its socket stays in its directory. */
export const Runner = Schema.Struct({
  id: Schema.String,
  directory: Schema.String,
  process: ProcessIdentity,
  program: Program,
});
export type Runner = typeof Runner.Type;

/** Whom a runner works for. A handover changes `run` and `turn` and nothing else. */
export const LocalIdentity = Schema.Struct({
  agent: Schema.String,
  task: Schema.String,
  run: Schema.String,
  turn: Schema.Int,
  runner: Schema.String,
  lease: Schema.String,
});
export type LocalIdentity = typeof LocalIdentity.Type;

/** The same with the tenant, which machines are not told. */
export const TurnIdentity = Schema.Struct({ tenant: Schema.String, ...LocalIdentity.fields });
export type TurnIdentity = typeof TurnIdentity.Type;

/** Where an agent's session stands. */
export const Checkpoint = Schema.Struct({
  tenant: Schema.String,
  agent: Schema.String,
  task: Schema.String,
  run: Schema.String,
  session: Schema.String,
  /** The agent said that it can load this session in a new process. */
  resumable: Schema.Boolean,
  /** A failure that no restart caused. */
  failed: Schema.Boolean,
  /** The agent's processes, as last recorded. */
  processes: Schema.Array(ProcessIdentity),
  /** The agent was asked to take a session up again, and this is a new one instead. */
  lostSession: Schema.optionalKey(Schema.Literals(["agent_lost_it", "agent_cannot_resume"])),
  /** The policy is not `allow`, and we cannot tell that this agent will ask before it acts. */
  mayNotAsk: Schema.optionalKey(Schema.Literal(true)),
});
export type Checkpoint = typeof Checkpoint.Type;

/** Why a runner's run ended. */
export const ExitReason = Schema.Literals([
  "exited",
  "turn_ended",
  "cancelled",
  "deadline",
  "no_progress",
  "program_missing",
  "spawn_failed",
  "agent_exited",
  "agent_error",
  "agent_refused",
  "agent_limit",
  "protocol_error",
  "output_flood",
  "resume_unsupported",
  "abandoned",
  "permission_denied",
  "login_required",
  "rate_limited",
  "model_error",
  "option_unsupported",
]);
export type ExitReason = typeof ExitReason.Type;

/** What a run's agent used, as far as it says. */
export const Usage = Schema.Struct({
  inputTokens: Schema.Finite,
  outputTokens: Schema.Finite,
  /** Input that was read from a cache. */
  cachedTokens: Schema.NullOr(Schema.Finite),
  totalTokens: Schema.Finite,
  cost: Schema.NullOr(Schema.Struct({ amount: Schema.Finite, currency: Schema.String })),
});
export type Usage = typeof Usage.Type;

/** What an agent asks a person to allow. Its id is unique within the run, even across runners. */
export const ApprovalRequest = Schema.Struct({
  id: Schema.String,
  title: Schema.String,
  /** ACP's kind of tool, such as `edit` or `execute`. */
  tool: Schema.String,
  input: Schema.Unknown,
  diff: Schema.Array(
    Schema.Struct({ path: Schema.String, oldText: Schema.NullOr(Schema.String), newText: Schema.String }),
  ),
});
export type ApprovalRequest = typeof ApprovalRequest.Type;

/** A runner's record of how a run ended, written after it has ended the run's processes. */
export const Exit = Schema.Struct({
  reason: ExitReason,
  code: Schema.NullOr(Schema.Int),
  signal: Schema.NullOr(Schema.String),
  /** Pids that outlived KILL, or could not be checked. */
  survivors: Schema.Array(Schema.Int),
  /** The agent and its session are still there for another run. */
  warm: Schema.Boolean,
  usage: Schema.optionalKey(Usage),
  /** The agent's last message. The node stores it apart, and takes it out before the run's machine sees this. */
  answer: Schema.optionalKey(Schema.String),
});
export type Exit = typeof Exit.Type;

/** What can be found out about a run's execution after a restart. */
export const Evidence = Schema.Struct({
  runner: Liveness,
  /** The runner's process group and every process of the agent, taken together. */
  processes: Liveness,
  /** The agent may have been started for this run. False only when that can be ruled out. */
  started: Schema.Boolean,
  checkpoint: Schema.NullOr(Checkpoint),
  exit: Schema.NullOr(Exit),
});
export type Evidence = typeof Evidence.Type;
