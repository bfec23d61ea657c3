import { createHash } from "node:crypto";
import type { Agreement } from "../../machines/handover/agreement.ts";
import type { Checkpoint, Exit, ProcessIdentity, TurnIdentity } from "../../machines/run/runner.ts";
import type { Observation } from "../runners.ts";
import { readText } from "./files.ts";
import { keyOf, paths } from "./layout.ts";

const version = 1;

/** A run whose agent may have been started. */
export interface RunEntry {
  readonly run: string;
  readonly checkpoint: Checkpoint | null;
  /** How the run came out, noted before its processes are ended so that a crash cannot have it run again. */
  readonly outcome: Exit | null;
  /** The same, once they have been ended. */
  readonly exit: Exit | null;
}

/** The runner that last set out to start an agent, and that agent once it is known. */
export interface Launched {
  readonly runner: ProcessIdentity;
  readonly agent: ProcessIdentity | null;
  /** The real path in which the agent was started. Older records lack it. */
  readonly directory?: string;
}

/** All that a runner remembers. Only the directory's seated runner writes it, and it holds no secret or prompt. */
export interface RunnerRecord {
  readonly identity: TurnIdentity;
  readonly launched: Launched | null;
  /** The latest runs, oldest first. */
  readonly runs: readonly RunEntry[];
  readonly handover: {
    /** The agreement, under its stored name. */
    readonly receipt: Agreement;
    readonly phase: "attached" | "activated" | "confirmed";
    /** Rebound to the run that the agreement passes to. */
    readonly checkpoint: Checkpoint;
  } | null;
  readonly waits: { readonly lingerMs: number; readonly noProgressMs: number | null } | null;
  readonly credentialExpiresAt: number;
}

/** The text of a record's file, in which the record's stored name is `journal`. */
export function encodeRecord(record: RunnerRecord): string {
  return JSON.stringify({ version, checksum: sha256(JSON.stringify(record)), journal: record });
}

/** The record and the digest of its file. Null if it is missing, of another version, or changed by even a byte. */
export function readRecord(directory: string): { readonly record: RunnerRecord; readonly digest: string } | null {
  const text = readText(paths.record(directory));
  if (text === null) return null;
  try {
    const { journal: record } = JSON.parse(text) as { journal: RunnerRecord };
    return encodeRecord(record) === text ? { record, digest: sha256(text) } : null;
  } catch {
    return null;
  }
}

/** Undefined when no agent was started for `run`. */
export function entryOf(record: RunnerRecord, run: string): RunEntry | undefined {
  return record.runs.find((entry) => entry.run === run);
}

/** A run's answer is kept only until another run begins, by when a node has stored it. */
export function withoutAnswer(entry: RunEntry): RunEntry {
  const bare = ({ answer: _answer, ...exit }: Exit): Exit => exit;
  return { ...entry, outcome: entry.outcome && bare(entry.outcome), exit: entry.exit && bare(entry.exit) };
}

/** Whether it was this runner, and no predecessor, that last set out to start an agent. */
export function hasLaunched({ launched }: RunnerRecord, runner: ProcessIdentity): boolean {
  return launched !== null && keyOf(launched.runner) === keyOf(runner);
}

/** Where `run`'s session stands: as it left it, or as a handover gave it. */
export function checkpointOf(record: RunnerRecord, run: string): Checkpoint | null {
  const handedOver = record.handover?.checkpoint;
  return entryOf(record, run)?.checkpoint ?? (handedOver?.run === run ? handedOver : null);
}

/** What the record has to tell a node that knows `knownSession` of `run`. */
export function newsOf(record: RunnerRecord, run: string, knownSession: string | null): Observation | null {
  const exit = entryOf(record, run)?.exit;
  const checkpoint = checkpointOf(record, run);
  if (exit) return { type: "exited", exit, checkpoint };
  return checkpoint && checkpoint.session !== knownSession ? { type: "checkpoint", checkpoint } : null;
}

function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}
