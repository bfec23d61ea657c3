import * as Schema from "effect/Schema";
import { limits } from "../../limits.ts";
import { isFinished, type TaskContext, type WorkMode } from "../task/protocol.ts";
import type { Checkpoint, Evidence } from "./runner.ts";

/** What came between a run and whoever was watching it. */
export const Restart = Schema.Literals(["graceful", "crash", "runner_lost"]);
/** What came between a run and whoever was watching it. */
export type Restart = typeof Restart.Type;

/** Whether the task still wants this run. */
export type Standing = "current" | "reassigned" | "finished";

export function standingOf({ status, assignee }: TaskContext, agent: string, mode: WorkMode | null): Standing {
  if (isFinished(status)) return "finished";
  // Only a standard run ever had the assignment.
  return mode === "standard" && assignee !== agent ? "reassigned" : "current";
}

/** Why a run cannot go on by itself, and what an operator should do about it. Its files are always kept. */
export const blockedReasons = {
  task_reassigned:
    "the task was given to another agent while the run was unwatched; cancel the run if it is still alive",
  task_finished: "the task was finished while the run was unwatched; cancel the run if it is still alive",
  checkpoint_failed: "the agent had failed before the restart; read the log, then start a new run",
  processes_alive: "its runner is gone, and its agent may still be alive; cancel the run to end its processes",
  attempts_spent: "it has been recovered as often as is allowed; find what kills its runner, then start a new run",
  resume_unsupported: "its runner is gone, and the agent cannot resume a session; check its work, then start a new run",
  outcome_unknown: "its runner is gone and left no exit record; check what the command did before running it again",
  checkpoint_mismatch:
    "its runner is gone, and its checkpoint is missing or another run's; check its work, then start a new run",
} as const;
type BlockedReason = keyof typeof blockedReasons;

/** The decision about a run after a restart. */
export const Recovery = Schema.Struct({
  kind: Schema.Literals([
    "already_finalized",
    "reattach_existing_runner",
    "resume_dead_runner",
    "bootstrap_incomplete",
    "blocked",
  ]),
  reason: Schema.NullOr(Schema.Literals(Object.keys(blockedReasons) as BlockedReason[])),
  /** The run's controller generation, which every recovery raises. */
  generation: Schema.Int,
  owner: Schema.String,
  expiresAt: Schema.Finite,
  restart: Restart,
});
/** The decision about a run after a restart. */
export type Recovery = typeof Recovery.Type;

/** What the database knows of the run that is being classified. */
interface Subject extends Pick<Checkpoint, "tenant" | "agent" | "task" | "run"> {
  /** Null if none was stored before the restart. */
  readonly session: string | null;
  readonly hasResult: boolean;
  readonly isPlainCommand: boolean;
  readonly standing: Standing;
  readonly spent: number;
}

function matches(checkpoint: Checkpoint, subject: Subject): boolean {
  const same = (["tenant", "agent", "task", "run"] as const).every((part) => checkpoint[part] === subject[part]);
  return same && (subject.session ?? checkpoint.session) === checkpoint.session;
}

export function mayBeAlive({ runner, processes }: Evidence): boolean {
  return runner !== "dead" || processes !== "dead";
}

/** Decides what a restart means for a run. The first line that applies wins. */
export function classify(subject: Subject, evidence: Evidence): Pick<Recovery, "kind" | "reason"> {
  const decided = (kind: Recovery["kind"]) => ({ kind, reason: null });
  const blocked = (reason: BlockedReason) => ({ kind: "blocked", reason }) as const;
  const { checkpoint, started } = evidence;

  if (subject.hasResult || evidence.exit !== null) return decided("already_finalized");
  if (subject.standing !== "current") return blocked(`task_${subject.standing}`);
  if (checkpoint?.failed) return blocked("checkpoint_failed");
  if (evidence.runner === "alive") return decided("reattach_existing_runner");
  if (mayBeAlive(evidence)) return blocked("processes_alive");
  if (subject.spent >= limits.recoveryAttemptsMax) return blocked("attempts_spent");
  if (checkpoint !== null && matches(checkpoint, subject) && started) {
    return checkpoint.resumable ? decided("resume_dead_runner") : blocked("resume_unsupported");
  }
  if (checkpoint === null && !started) return decided("bootstrap_incomplete");
  return blocked(subject.isPlainCommand ? "outcome_unknown" : "checkpoint_mismatch");
}
