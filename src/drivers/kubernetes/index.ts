import { kubernetesLimits } from "../../limits.ts";
import { driverFailures } from "../../machines/lease/failure.ts";
import { notRunning } from "../connection.ts";
import { type AcquireCall, type Driver, DriverError, type Execution, type ResourceCall } from "../driver.ts";
import { fenced } from "../fence.ts";
import { hasLabels, resourceName } from "../resource.ts";
import { readSpec } from "../sdk.ts";
import { fail } from "./answers.ts";
import { Api, type Connection, connect } from "./api.ts";
import { type Claim, placeOf, refOf } from "./claim.ts";
import { execute } from "./exec.ts";
import { claimFor, containerFor, podFor } from "./manifests.ts";
import { type KubernetesDriverOptions, KubernetesSpec } from "./options.ts";
import { stateOf } from "./pod.ts";
import { Sandbox } from "./sandbox.ts";
import { openSocket } from "./socket.ts";
import { readTemplates } from "./templates.ts";

export type { KubernetesDriverOptions, KubernetesSpec, KubernetesTemplate } from "./options.ts";

/**
 * Pods in a Kubernetes cluster, each with a volume claim that keeps its files. A ref is the claim's `NAMESPACE/NAME`.
 * Needs the `@kubernetes/client-node` package.
 */
export function kubernetesDriver(options: KubernetesDriverOptions = {}): Driver {
  const templates = readTemplates(options);
  const { silenceMs = kubernetesLimits.silenceMs } = options;
  if (!(silenceMs > 0 && silenceMs < 2 ** 31)) throw new DriverError("invalid_spec", "silenceMs is out of range.");
  let connection: Connection | undefined;

  // Found once, since another cluster would take this one's claims for gone.
  const apiFor = async (signal: AbortSignal): Promise<Api> => new Api((connection ??= await connect(options)), signal);
  const sandboxOf = async (call: ResourceCall) => new Sandbox(await apiFor(call.signal), placeOf(call.ref), call);
  const podOf = (claim: Claim) => podFor(claim, readSpec(KubernetesSpec, options.defaults, claim.spec), templates);

  async function acquire(call: AcquireCall): Promise<{ ref: string }> {
    const spec = readSpec(KubernetesSpec, options.defaults, call.spec);
    // Refuses a spec with no image before anything is made.
    containerFor(spec, templates);
    const api = await apiFor(call.signal);
    const place = { namespace: api.connection.namespace, name: resourceName(call) };
    const sandbox = new Sandbox(api, place, call);
    let claim = await api.claim(place);
    if (claim?.isDeleted) claim = await sandbox.destroy().then(() => null);
    while (!claim) {
      claim = (await api.createClaim(place, claimFor(place.name, call, spec, templates))) ?? (await api.claim(place));
    }
    if (!hasLabels(claim.labels, call.labels)) {
      throw new DriverError("invalid_spec", `Another volume claim is named ${place.name}; remove it.`);
    }
    const started = sandbox.start(podOf).then(async (state) => (state === "running" ? sandbox.take() : null));
    if (await started.catch(fail).catch((error: DriverError) => undo(sandbox, error))) return { ref: refOf(place) };
    throw new DriverError("in_transition", "The volume claim was deleted as its pod started.");
  }

  /** Nobody sweeps up after a plain refusal. If the claim cannot be removed, an unknown outcome has somebody do so. */
  async function undo(sandbox: Sandbox, error: DriverError): Promise<never> {
    if (driverFailures[error.reason].unanswered || error.reason === "stale") throw error;
    await sandbox
      .destroy(({ generation }) => generation === null)
      .catch(fail)
      .catch(({ reason }: DriverError) => {
        // Trying again cannot mend a role, and `gc` finds the claim once a person has.
        if (reason !== "unauthorized") throw new DriverError("outcome_unknown", error.message);
      });
    throw error;
  }

  async function inspect(call: ResourceCall): ReturnType<Driver["inspect"]> {
    const found = await (await sandboxOf(call)).look();
    if (!found) return "gone";
    const state = found.pod ? stateOf(found.pod) : "ended";
    if (state === "running") return state;
    return state === "ended" && !found.claim.isDeleted ? "stopped" : "in_transition";
  }

  async function resume(call: ResourceCall): Promise<"running" | "gone"> {
    const sandbox = await sandboxOf(call);
    return (await sandbox.take()) ? sandbox.start(podOf) : "gone";
  }

  async function list({ labels, signal }: Parameters<Driver["list"]>[0]): ReturnType<Driver["list"]> {
    return (await (await apiFor(signal)).claims(labels))
      .filter((claim) => hasLabels(claim.labels, labels))
      .map((claim) => ({ ref: refOf(claim), labels: claim.labels, createdAt: claim.createdAt }));
  }

  async function exec(call: ResourceCall & { readonly command: readonly string[] }): Promise<Execution> {
    const api = await apiFor(call.signal);
    const place = placeOf(call.ref);
    const found = await new Sandbox(api, place, call).take();
    if (!found?.pod) throw notRunning(found ? "stopped" : "gone");
    const { pod } = found;
    if (stateOf(pod) !== "running") throw notRunning(stateOf(pod));
    async function isCutOff(): Promise<boolean> {
      const now = await new Api(api.connection, AbortSignal.timeout(silenceMs)).pod(place);
      return !now || now.metadata?.uid !== pod.metadata?.uid || stateOf(now) !== "running";
    }
    return execute((...how) => openSocket(api, place, ...how), call.command, call.signal, { silenceMs, isCutOff });
  }

  return fenced({
    name: "kubernetes",
    acquire: (call) => acquire(call).catch(fail),
    inspect: (call) => inspect(call).catch(fail),
    stop: (call) =>
      sandboxOf(call)
        .then((sandbox) => sandbox.stop())
        .catch(fail),
    resume: (call) => resume(call).catch(fail),
    destroy: (call) =>
      sandboxOf(call)
        .then((sandbox) => sandbox.destroy())
        .catch(fail),
    list: (query) => list(query).catch(fail),
    exec: (call) => exec(call).catch(fail),
  });
}
