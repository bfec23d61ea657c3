import type { DiskFault } from "../../causes.ts";
import type { Outcome } from "./protocol.ts";
import { RunContext } from "./protocol.ts";
import type { Exit, ExitReason } from "./runner.ts";
import { troubles } from "./sandbox.ts";

export const succeeded: Outcome = { status: "succeeded", reason: null, detail: null, next: "nothing" };
export const cancelled: Outcome = { status: "cancelled", reason: "cancelled", detail: null, next: "nothing" };

export function failed(reason: string, detail: string, next: Outcome["next"]): Outcome {
  return { status: "failed", reason, detail, next };
}

export function timedOut(reason: string, detail: string, next: Outcome["next"] = "retry"): Outcome {
  return { status: "timed_out", reason, detail, next };
}

export const pastDeadline: Outcome = timedOut("deadline", "it ran past its deadline");
export const noProgress: Outcome = timedOut("no_progress", "it made no progress within its limit");

export const hostRetired: Outcome = failed("host_retired", "its machine was retired", "retry");

export function runnerFailed(fault: DiskFault | null = null): Outcome {
  const remedies = {
    disk_full: "the data directory's disk is full; free some space",
    read_only: "the data directory is read-only; make it writable",
  };
  const why = fault === null ? "; check the data directory" : `: ${remedies[fault]}`;
  return failed(fault ?? "runner_failed", `its runner could not be started${why}`, "retry");
}

const faults: Record<
  Exclude<ExitReason, "exited" | "turn_ended" | "deadline" | "no_progress">,
  [string, Outcome["next"]]
> = {
  cancelled: ["its runner was told to stop", "retry"],
  program_missing: ["its program was not found; check the name and the PATH", "nothing"],
  spawn_failed: ["its program could not be started; check that it is executable", "nothing"],
  agent_exited: ["the agent exited before its turn was over", "retry"],
  agent_error: ["the agent answered with an error, or not at all; see the log", "retry"],
  agent_refused: ["the agent refused the prompt", "nothing"],
  agent_limit: ["the agent stopped at its limit of tokens or requests", "nothing"],
  protocol_error: ["the agent wrote something that is not the Agent Client Protocol", "nothing"],
  output_flood: ["the agent wrote more than its limit", "nothing"],
  resume_unsupported: ["the agent cannot resume its session; check its work, then start a new run", "block"],
  permission_denied: [
    "its turn was cut short because a permission was denied; see the log, and the run's policy",
    "nothing",
  ],
  login_required: ["the agent is not logged in; give it its key as a secret, or log it in", "nothing"],
  rate_limited: ["the agent's model refused it for a rate limit or a quota", "retry"],
  model_error: ["the agent's model failed; see the log", "retry"],
  option_unsupported: [
    "the agent does not offer the model or mode that was asked for; the log lists its own",
    "nothing",
  ],
  abandoned: ["no node came back for its runner, so the runner ended it", "retry"],
};

export function outcomeOf({ reason, code, signal }: Exit): Outcome {
  if (reason === "turn_ended" || (reason === "exited" && code === 0)) return succeeded;
  if (reason === "exited")
    return failed("exit_code", signal ? `it was ended by ${signal}` : `it exited with ${code}`, "retry");
  if (reason === "deadline") return pastDeadline;
  return reason === "no_progress" ? noProgress : failed(reason, ...faults[reason]);
}

/** The command or turn ran to its end, which is a result even if the run reported none. */
export function isResult({ reason }: Exit): boolean {
  return reason === "exited" || reason === "turn_ended";
}

export function survivorsHold(survivors: readonly number[]): string | null {
  return survivors.length === 0 ? null : `its processes may still be alive: ${survivors.slice(0, 10).join(", ")}`;
}

export const setupLost: Outcome = failed(
  "setup_failed",
  "the runner of its set-up command was lost again and again",
  "retry",
);

/** Why a set-up command's end fails its run, or null if it does not. */
export function setupOutcome(exit: Exit, lastLines: string): Outcome | null {
  const { status, detail } = outcomeOf(exit);
  if (status === "succeeded" && exit.survivors.length === 0) return null;
  const what =
    exit.reason === "deadline"
      ? "it ran past the source's setupTimeout"
      : (detail ?? "it left processes that could not be ended");
  return failed(
    "setup_failed",
    `its set-up command failed: ${what}${lastLines && `. Its last lines:\n${lastLines}`}`,
    "retry",
  );
}

export const misplaced = {
  sandbox: failed(
    "workspace_elsewhere",
    "its task's workspace lives in a sandbox, so its first lease needs a driver that executes remotely",
    "nothing",
  ),
  node: failed(
    "workspace_elsewhere",
    "its task's checkout is on a node's disk, which a remote sandbox cannot see; use a local driver, or a new task",
    "nothing",
  ),
} as const;

export const chatty: Outcome = failed("sandbox_misbehaved", troubles.garbage, "nothing");

/** A plain command that was lost with its sandbox may have done anything, so it is not run again unasked. */
export function sandboxOutcome({ trouble, spec, startedAt, runner }: RunContext): Outcome {
  const { reason = "gone" } = trouble ?? {};
  if (reason === "node_missing") return failed(reason, troubles[reason], "nothing");
  if (reason === "disk_full" || reason === "read_only") return failed(reason, troubles[reason], "retry");
  if (reason !== "gone") return chatty;
  return spec.execution === "command" && startedAt !== null && runner !== null
    ? failed("sandbox_lost", `${troubles.gone}; check what the command did before running it again`, "block")
    : failed("sandbox_lost", troubles.gone, "retry");
}
