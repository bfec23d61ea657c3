import * as Schema from "effect/Schema";

/** Why a driver's call failed. */
export const DriverFailureReason = Schema.Literals([
  "unavailable",
  "capacity",
  "in_transition",
  "stale",
  "timeout",
  "outcome_unknown",
  "invalid_answer",
  "sdk_missing",
  "image_missing",
  "unauthorized",
  "invalid_spec",
  "not_found",
  "disk_full",
  "read_only",
  "resource_failed",
  "engine_missing",
  "workspace_moved",
]);
/** Why a driver's call failed. */
export type DriverFailureReason = typeof DriverFailureReason.Type;

interface Meaning {
  /** `wait`: try again at no cost. `retry`: try again, and count it. `fix`: a person must change something. */
  readonly remedy: "wait" | "retry" | "fix";
  /** The call may have taken effect, or may yet. */
  readonly unanswered: boolean;
  readonly message: string;
}

export const driverFailures: Record<DriverFailureReason, Meaning> = {
  unavailable: {
    remedy: "wait",
    unanswered: false,
    message: "the driver cannot reach its engine or service; check that it is running, at the address or socket given",
  },
  capacity: { remedy: "wait", unanswered: false, message: "the driver's service has no capacity" },
  in_transition: { remedy: "retry", unanswered: true, message: "the resource is still changing state" },
  stale: { remedy: "retry", unanswered: false, message: "the driver refused the call as late or superseded" },
  timeout: { remedy: "retry", unanswered: true, message: "the driver did not answer in time" },
  outcome_unknown: { remedy: "retry", unanswered: true, message: "the driver failed, and the outcome is unknown" },
  invalid_answer: { remedy: "retry", unanswered: true, message: "the driver's answer is not one that it may give" },
  sdk_missing: { remedy: "fix", unanswered: false, message: "the driver's SDK is not installed; install it" },
  image_missing: {
    remedy: "fix",
    unanswered: false,
    message: "the image or template does not exist; pull or build it",
  },
  unauthorized: { remedy: "fix", unanswered: false, message: "the driver's service refused its key; check the key" },
  invalid_spec: { remedy: "fix", unanswered: false, message: "the driver refused the lease's spec; correct it" },
  not_found: {
    remedy: "fix",
    unanswered: false,
    message: "a network, user or path that the driver's settings name does not exist; correct the name",
  },
  disk_full: { remedy: "wait", unanswered: true, message: "the driver's disk is full; free some space" },
  read_only: {
    remedy: "wait",
    unanswered: true,
    message: "the driver may not write to its disk; make its directory writable",
  },
  resource_failed: {
    remedy: "retry",
    unanswered: false,
    message: "the resource has failed at its service; recover it there, or discard the lease",
  },
  engine_missing: {
    remedy: "fix",
    unanswered: false,
    message:
      "no container engine was found on this machine; start one, or name its socket in DOCKER_HOST or socketPath",
  },
  workspace_moved: {
    remedy: "fix",
    unanswered: false,
    message: "the workspace is no longer at the path that the resource mounts; move it back, or discard the lease",
  },
};
