// What an engine's states and errors mean to a driver.
import type Docker from "dockerode";
import type { DriverFailureReason } from "../../machines/lease/failure.ts";
import { hasCode } from "../../process/errors.ts";
import { statusOf, usualReason } from "../sdk.ts";

const stoppedStatuses = ["created", "configured", "initialized", "exited", "stopped", "dead"];

/** Engines give these with 400, 404 or 500, and some on create and others on start. Only the text tells. */
const missingNames = [
  /unable to find (user|group|network)/,
  /network \S+ not found/,
  /share net namespace|joining network namespace|join network of/,
  // Docker, of the container whose network is to be joined. Our own are named by their ids.
  /No such container: (?![0-9a-f]{64})/,
  /bind source path does not exist|error mounting .*no such file/,
];

export function stateOf({ State }: Docker.ContainerInspectInfo): "running" | "stopped" | "in_transition" {
  if (State.Status === "running") return "running";
  return stoppedStatuses.includes(State.Status) ? "stopped" : "in_transition";
}

/** We do not trust the engine's certificate, or it does not trust ours. */
const isTlsRefusal = (error: unknown): boolean =>
  error instanceof Error && "code" in error && /CERT|UNKNOWN_CA|UNABLE_TO_VERIFY/.test(String(error.code));

export function reasonOf(error: unknown): DriverFailureReason {
  if (statusOf(error) !== undefined && missingNames.some((text) => text.test(String(error)))) return "not_found";
  if (isTlsRefusal(error)) return "unauthorized";
  // We may not use the engine's socket.
  return hasCode(error, "EACCES") ? "unauthorized" : usualReason(error);
}

export function createReasonOf(error: unknown): DriverFailureReason {
  const reason = reasonOf(error);
  if (reason === "not_found") return reason;
  if (statusOf(error) === 404) return "image_missing";
  return statusOf(error) === 400 ? "invalid_spec" : reason;
}
