// What a pod's status means to a driver.
import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { DriverError } from "../driver.ts";
import { sandboxName } from "./templates.ts";

/** `ended`: its processes are known to be dead. `unreachable`: its node has stopped reporting, so nothing is known. */
type PodState = "starting" | "running" | "unreachable" | "leaving" | "ended";

const sandboxOf = ({ status }: V1Pod): V1ContainerStatus | undefined =>
  status?.containerStatuses?.find(({ name }) => name === sandboxName);

const holds = ({ status }: V1Pod, condition: string): boolean =>
  status?.conditions?.find(({ type }) => type === condition)?.status === "True";

export function stateOf(pod: V1Pod): PodState {
  const state = sandboxOf(pod)?.state;
  if (state?.terminated || ["Failed", "Succeeded"].includes(pod.status?.phase ?? "")) return "ended";
  if (pod.metadata?.deletionTimestamp) return "leaving";
  if (!state?.running) return "starting";
  // The control plane takes `Ready` from a silent node's pods, and leaves the rest as the node last wrote it.
  const isCutOff = !holds(pod, "Ready") && holds(pod, "ContainersReady") && !pod.spec?.readinessGates?.length;
  return isCutOff ? "unreachable" : "running";
}

const waitsOf = ({ status }: V1Pod): string[] =>
  [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].flatMap(({ state }) =>
    state?.waiting ? [`${state.waiting.reason}: ${state.waiting.message}`] : [],
  );

const pullFailed = /^(ErrImagePull|ImagePullBackOff|RegistryUnavailable)/;
// A registry commonly answers for a missing repository as it does for a private one.
const pullRefused = /not found|manifest unknown|denied|unauthorized|authorization failed|forbidden|no such host/i;

/** Why a pod that was just made will never run, or null if it yet may. */
export function failureOf(pod: V1Pod): DriverError | null {
  if (stateOf(pod) === "ended") return endOf(pod);
  for (const wait of waitsOf(pod)) {
    if (/^(ErrImageNeverPull|InvalidImageName)/.test(wait) || (pullFailed.test(wait) && pullRefused.test(wait))) {
      return new DriverError("image_missing", "The image does not exist, or the pod may not pull it.");
    }
    if (/^CreateContainerConfigError.*(not found|couldn't find key)/.test(wait)) {
      return new DriverError("not_found", "The pod template names a secret or a config map that is missing.");
    }
    if (/^CreateContainerConfigError.*runAsNonRoot/.test(wait)) {
      return new DriverError("invalid_spec", "The pod may not run as root; set runAsUser in its template.");
    }
  }
  return null;
}

function endOf(pod: V1Pod): DriverError {
  if (/^(OutOf|Evicted|Preempting)/.test(pod.status?.reason ?? "")) {
    return new DriverError("capacity", "The pod's node has no room for it.");
  }
  const { reason, exitCode } = sandboxOf(pod)?.state?.terminated ?? {};
  return reason === "StartError" || exitCode === 127
    ? new DriverError("invalid_spec", "The container cannot start. Its image needs /bin/sh and sleep.")
    : new DriverError("resource_failed", "The pod ended as it started.");
}

/** What outside the pod keeps it from starting, or null if it is only slow. */
export function obstacleOf(pod: V1Pod): DriverError | null {
  if (!pod.spec?.nodeName) return new DriverError("capacity", "No node can take the pod, or its volume is not bound.");
  const cannotPull = waitsOf(pod).some((wait) => pullFailed.test(wait));
  return cannotPull ? new DriverError("unavailable", "The image's registry does not answer.") : null;
}
