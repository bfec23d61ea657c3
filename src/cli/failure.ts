import * as Data from "effect/Data";
import type { ErrorCode } from "../errors.ts";

/** Why a command did not do its job. The message is one line, with the cause and the fix. */
export class Failure extends Data.TaggedError("Failure")<{
  readonly message: string;
  /** `unreachable` means that no supervisor answered. */
  readonly code?: ErrorCode | "unreachable";
  /** The same request may succeed later. */
  readonly retryable?: boolean;
}> {
  get exitCode(): 1 | 2 {
    return this.code === "invalid_input" ? 2 : 1;
  }
}

export const failure = (message: string): Failure => new Failure({ message });

/** A mistake in how the command was typed. */
export const misuse = (message: string): Failure => new Failure({ message, code: "invalid_input" });

/** Keeps the message of anything that was thrown, and drops its stack. */
export function toFailure(thrown: unknown): Failure {
  return thrown instanceof Failure ? thrown : failure(thrown instanceof Error ? thrown.message : String(thrown));
}
