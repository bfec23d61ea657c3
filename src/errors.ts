import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";

/** Every way in which Moorline refuses or fails. A code never changes its meaning. */
export const errorCodes = [
  "invalid_input",
  "invalid_options",
  "limit_exceeded",
  "not_found",
  "not_accepted",
  "forbidden",
  "conflict",
  "idempotency_conflict",
  "task_busy",
  "busy",
  "in_use",
  "not_reopenable",
  "unavailable",
  "unsupported",
  "unreadable",
  "schema_mismatch",
  "transaction_conflict",
  "database_unavailable",
  "database_error",
  "outcome_unknown",
] as const;

/** The stable name of a refusal or failure. */
export type ErrorCode = (typeof errorCodes)[number];

const passing: ReadonlySet<ErrorCode> = new Set(["task_busy", "busy", "transaction_conflict", "database_unavailable"]);

/** The only error that Moorline's API gives. Its message is one line that names the cause. */
export class MoorlineError extends Data.TaggedError("MoorlineError")<{
  readonly code: ErrorCode;
  readonly message: string;
  readonly cause?: unknown;
}> {
  /** The same call may succeed later. After `transaction_conflict`, repeat the whole transaction. */
  get retryable(): boolean {
    return passing.has(this.code);
  }
}

/** Ids may hold control characters, which are shown escaped so that the message stays one line. */
export function refusal(code: ErrorCode, message: string): MoorlineError {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return new MoorlineError({ code, message: message.replaceAll(/[\p{Cc}\p{Zl}\p{Zp}]/gu, escaped) });
}

export function closed(): MoorlineError {
  return refusal("unavailable", "this Moorline has been closed");
}

export function closedInMidCommand(): MoorlineError {
  return refusal("outcome_unknown", "this Moorline was closed during the command, which may or may not have happened");
}

/** The database may yet answer, so one of Moorline's own steps is tried again. */
export function isPassing(error: unknown): boolean {
  return error instanceof MoorlineError && (error.retryable || error.code === "outcome_unknown");
}

/** An effect that fails only as Moorline does. */
export type Fx<A> = Effect.Effect<A, MoorlineError>;
