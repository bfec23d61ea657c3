// What Daytona's states and errors mean to a driver.
import type { Sandbox } from "@daytona/sdk";
import type { DriverFailureReason } from "../machines/lease/failure.ts";
import { statusOf, usualReason } from "./sdk.ts";

/** A `paused` sandbox still has its processes, in memory. */
export type State = "running" | "paused" | "stopped" | "gone" | "failed" | "in_transition";

const restingStates: Readonly<Record<string, State>> = {
  started: "running",
  paused: "paused",
  stopped: "stopped",
  archiving: "stopped",
  archived: "stopped",
  destroyed: "gone",
};

/** A request sets only the desired state, so a sandbox is at rest only if the two agree. */
export function stateOf({ state, desiredState }: Sandbox): State {
  if (state === "error" || state === "build_failed") return desiredState === "destroyed" ? "gone" : "failed";
  const now = restingStates[state ?? ""];
  const isAtRest = now === "gone" || now === restingStates[desiredState ?? state ?? ""];
  return now && isAtRest ? now : "in_transition";
}

/** Daytona mends a full disk in place. After any other failure it may go back to a backup, and lose later files. */
export const recoversInPlace = ({ recoverable, errorReason }: Sandbox): boolean =>
  recoverable === true && /no space left|storage limit|disk quota/i.test(errorReason ?? "");

/** The SDK's error for a sandbox that failed as it was waited for has no class or status of its own. */
export const hasFailedMeanwhile = (error: unknown): boolean => /failed to (start|stop) with status/.test(String(error));

/** Whether a failed create may have left a sandbox, or met the one that an earlier attempt made. */
export const mayHaveSandbox = (error: unknown): boolean =>
  // A repeat is refused for its name, or for the quota that the first attempt used up.
  [400, 403, 409].includes(statusOf(error) ?? 0) || hasFailedMeanwhile(error);

export function reasonOf(error: unknown): DriverFailureReason {
  if (!(error instanceof Error)) return "outcome_unknown";
  if (error.name === "DaytonaAuthenticationError") return "unauthorized";
  // Only its text tells a full quota from a bad request or a missing right.
  const isQuota = [400, 403].includes(statusOf(error) ?? 0) && /quota|limit exceeded/i.test(error.message);
  return isQuota || error.name === "DaytonaQueueTimeoutError" ? "capacity" : usualReason(error);
}

export function createReasonOf(error: unknown): DriverFailureReason {
  const reason = reasonOf(error);
  if (reason !== "outcome_unknown" || ![400, 404, 422].includes(statusOf(error) ?? 0)) return reason;
  if (/snapshot.*not found/i.test(String(error))) return "image_missing";
  return statusOf(error) === 404 ? reason : "invalid_spec";
}
