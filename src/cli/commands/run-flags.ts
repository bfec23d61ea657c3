import * as Argument from "effect/cli/Argument";
import * as Flag from "effect/cli/Flag";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { Disposition } from "../../machines/lease/protocol.ts";
import { WorkMode } from "../../machines/task/protocol.ts";
import { argument, choice, duration, integer, many, optional, taskId, text, toggle } from "../flags.ts";

/** The settings of a source that `run` and `source define` share. */
export const sourceFlags = {
  repo: optional(text("repo", "PATH_OR_URL", "A git repository, of which each task gets a checkout")),
  base: optional(text("base", "REF", "What checkouts start from and are merged into (default: the default branch)")),
  disposable: many("disposable", "GLOB", "Ignored paths that may be lost, besides the defaults"),
  copy: many("copy", "GLOB", "Ignored files, such as .env, to copy into a new checkout"),
  setup: optional(text("setup", "COMMAND", "A shell command, such as 'npm ci', that makes a new checkout ready")),
  setupTimeout: duration("setup-timeout", "How long that may take (default: 15 minutes)"),
  cooldown: duration("cooldown", "How long a finished task's checkout is kept (default: 1 day)"),
};

export const spec = Flag.filterMap(
  text("spec", "JSON", "Settings for the driver"),
  Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Record(Schema.String, Schema.Json))),
  () => `a JSON object, such as '{"image": "node:24"}'`,
);

const variable = Flag.filterMap(
  text("env", "NAME=VALUE", "A variable for the command, which is stored (repeatable)"),
  (typed) => Option.map(Option.fromNullOr(/^(\w+)=(.*)$/s.exec(typed)), ([, name = "", value = ""]) => [name, value]),
  () => "NAME=VALUE; to pass one of the supervisor's own, use --secret NAME",
);

export const runFlags = {
  task: taskId,
  key: optional(text("key", "KEY", "Starting again with the same task and key gives the same run")),
  wait: toggle("wait", "Show the log until the run ends, and exit 1 unless it succeeded"),
  after: choice("after", Disposition.literals, "What becomes of the sandbox (default: stop_and_retain)"),
  onInterrupt: choice(
    "on-interrupt",
    ["stop_and_retain", "destroy"],
    "The same if it is cancelled or times out (default: stop_and_retain)",
  ),
  priority: integer("priority", "Of a tenant's waiting runs, the higher goes first (default: 0)"),
  ...sourceFlags,
  source: optional(text("source", "ID", "A source made with source define, instead of --repo")),
  branch: optional(text("branch", "NAME", "The branch of a new checkout")),
  acp: toggle("acp", "The command is an agent that speaks the Agent Client Protocol"),
  prompt: optional(text("prompt", "TEXT", "What to ask that agent")),
  permissions: choice(
    "permissions",
    ["deny", "allow_reads", "allow", "ask"],
    "What it may do; ask waits for a person (default: deny)",
  ),
  approvalTimeout: duration("approval-timeout", "How long it waits for that person (default: 1 day)"),
  continue: toggle("continue", "Take up the session of the task's last run"),
  model: optional(text("model", "NAME", "One of the agent's models")),
  agentMode: optional(text("agent-mode", "NAME", "One of the agent's own modes")),
  agent: optional(text("agent", "NAME", "Who does the work (default: default)")),
  parent: optional(text("parent", "ID", "The parent of a new task")),
  mode: choice("mode", WorkMode.literals, "What the run is for"),
  onBusy: choice("on-busy", ["queue", "refuse"], "If another run has the task (default: queue)"),
  driver: Flag.withDefault(text("driver", "NAME", "Where the command runs (default: local)"), "local"),
  spec: optional(spec),
  keepWarm: duration("keep-warm", "How long keep_running lasts before the sandbox is stopped (default: 10 minutes)"),
  keepStopped: duration("keep-stopped", "How long a stopped sandbox is kept (default: 7 days)"),
  deadline: duration("deadline", "How long it may run"),
  noProgressTimeout: duration("no-progress-timeout", "How long it may be silent"),
  queueTimeout: duration("queue-timeout", "How long it may wait to start (default: 1 day)"),
  retries: integer("retries", "How many new runs may follow a failure (default: 0)"),
  env: Flag.map(Flag.atLeast(variable, 0), (pairs) => Object.fromEntries(pairs) as Record<string, string>),
  secret: many("secret", "NAME", "A variable of the supervisor's to pass on, which is never stored"),
  command: Argument.atLeast(argument("command", "After --, the program and its arguments"), 0),
};
