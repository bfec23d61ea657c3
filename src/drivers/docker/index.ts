import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type Docker from "dockerode";
import { limits } from "../../limits.ts";
import type { DriverFailureReason } from "../../machines/lease/failure.ts";
import { hasCode } from "../../process/errors.ts";
import { type AcquireCall, type Driver, DriverError, type Launch, type ResourceCall } from "../driver.ts";
import { fenced } from "../fence.ts";
import { hasLabels } from "../resource.ts";
import { failWith, loadSdk, nullIfNotFound, statusOf, usualReason } from "../sdk.ts";
import { containerFor } from "./container.ts";
import { engineSocket, onlySocket } from "./engine.ts";
import type { DockerDriverOptions } from "./options.ts";
import { type BridgeRequest, requestVariable } from "./request.ts";

export type { DockerDriverOptions, DockerSpec } from "./options.ts";

const thisFile = fileURLToPath(import.meta.url);
const bridgeFile = join(thisFile, `../bridge${extname(thisFile)}`);
const stoppedStatuses = ["created", "configured", "initialized", "exited", "stopped", "dead"];

/** Containers on this machine's Docker or Podman. A ref is a container id. Needs the `dockerode` package. */
export function dockerDriver(options: DockerDriverOptions = {}): Driver {
  const fail = failWith("Docker", reasonOf);

  async function engine(): Promise<Docker> {
    const sdk = await loadSdk("dockerode", () => import("dockerode"));
    return new sdk.default(onlySocket(engineSocket(options.socketPath)));
  }

  async function find(ref: string, abortSignal: AbortSignal) {
    // It becomes part of a URL.
    if (!/^\w[\w.-]*$/.test(ref)) throw new DriverError("invalid_spec", "The ref is not a container's id or name.");
    const container = (await engine()).getContainer(ref);
    const info = await container.inspect({ abortSignal }).catch(nullIfNotFound);
    return info && { container, info, state: stateOf(info) };
  }

  /** Engines disagree on the status that means "already so", so a refusal is judged by the state that follows. */
  async function bring<Goal extends "running" | "stopped">(
    { ref, signal }: ResourceCall,
    goal: Goal,
    ask: (container: Docker.Container, info: Docker.ContainerInspectInfo) => Promise<unknown>,
  ): Promise<Goal | "gone"> {
    const before = await find(ref, signal);
    if (!before) return "gone";
    if (before.state === goal) return goal;
    let refusal: unknown = new DriverError("in_transition", `The container is not ${goal} yet.`);
    await ask(before.container, before.info).catch((error: unknown) => {
      refusal = error;
    });
    const after = await find(ref, signal);
    if (!after) return "gone";
    if (after.state === goal) return goal;
    throw refusal;
  }

  const resume = (call: ResourceCall) =>
    bring(call, "running", (container, { State }) =>
      State.Paused ? container.unpause({ abortSignal: call.signal }) : container.start({ abortSignal: call.signal }),
    );

  const stop = (call: ResourceCall) =>
    bring(call, "stopped", async (container, { HostConfig, State }) => {
      if (HostConfig.AutoRemove) {
        throw new DriverError("invalid_spec", "Stopping would remove the container; make it without AutoRemove.");
      }
      if (State.Paused) await container.unpause({ abortSignal: call.signal });
      await container.stop({ t: limits.stopGraceMsMax / 1000, abortSignal: call.signal });
    });

  async function acquire(call: AcquireCall): Promise<{ ref: string }> {
    const request = containerFor(call, options);
    const ref = await (await engine()).createContainer({ ...request, abortSignal: call.signal }).then(
      ({ id }) => id,
      async (error: unknown) => {
        if (statusOf(error) === undefined) throw error;
        // For a name in use Docker answers 409, and Podman 500.
        const earlier = await find(request.name, call.signal);
        if (!earlier) return failWith("Docker", createReasonOf)(error);
        if (hasLabels(earlier.info.Config.Labels ?? {}, call.labels)) return earlier.info.Id;
        throw new DriverError("invalid_spec", `Another container is named ${request.name}; remove it.`);
      },
    );
    if ((await resume({ ...call, ref })) === "gone")
      throw new DriverError("outcome_unknown", "The container vanished.");
    return { ref };
  }

  async function destroy({ ref, signal }: ResourceCall): Promise<"destroyed" | "gone"> {
    const found = await find(ref, signal);
    if (!found) return "gone";
    await found.container.remove({ force: true, v: true, abortSignal: signal }).catch(async (error: unknown) => {
      if (await find(ref, signal)) throw error;
    });
    return "destroyed";
  }

  async function list({ labels, signal }: Parameters<Driver["list"]>[0]): ReturnType<Driver["list"]> {
    const filters = { label: Object.entries(labels).map(([key, value]) => `${key}=${value}`) };
    const containers = await (await engine()).listContainers({ all: true, filters, abortSignal: signal });
    return containers
      .map(({ Id, Labels, Created }) => ({ ref: Id, labels: Labels ?? {}, createdAt: Created * 1000 }))
      .filter((resource) => hasLabels(resource.labels, labels));
  }

  async function launch(call: ResourceCall & { launch: Launch }): Promise<Launch & { cwd: string }> {
    const { command, env, cwd } = call.launch;
    const found = (await resume(call)) === "running" ? await find(call.ref, call.signal) : null;
    if (!found) throw new DriverError("outcome_unknown", "The container is gone.");
    if (cwd !== null && !found.info.Mounts.some(({ Destination }) => `${cwd}/`.startsWith(`${Destination}/`))) {
      throw new DriverError("invalid_spec", "The container was made for another workspace; use reuse_by_workspace.");
    }
    const socketPath = engineSocket(options.socketPath);
    const request: BridgeRequest = { socketPath, container: found.info.Id, command, env, cwd };
    // An ACP agent is told this directory, so it must exist on both sides.
    return {
      command: [process.execPath, bridgeFile],
      env: { [requestVariable]: JSON.stringify(request) },
      cwd: cwd ?? "/tmp",
    };
  }

  const driver: Driver = {
    name: "docker",
    local: true,
    acquire: (call) => acquire(call).catch(fail),
    inspect: async ({ ref, signal }) => (await find(ref, signal).catch(fail))?.state ?? "gone",
    stop: (call) => stop(call).catch(fail),
    resume: (call) => resume(call).catch(fail),
    destroy: (call) => destroy(call).catch(fail),
    list: (query) => list(query).catch(fail),
    launch: (call) => launch(call).catch(fail),
  };
  return fenced(driver, { stateDirectory: options.stateDirectory });
}

function stateOf({ State }: Docker.ContainerInspectInfo): "running" | "stopped" | "in_transition" {
  if (State.Status === "running") return "running";
  return stoppedStatuses.includes(State.Status) ? "stopped" : "in_transition";
}

function reasonOf(error: unknown): DriverFailureReason {
  // We may not use the engine's socket.
  return hasCode(error, "EACCES") ? "unauthorized" : usualReason(error);
}

function createReasonOf(error: unknown): DriverFailureReason {
  if (statusOf(error) === 404) return "image_missing";
  return statusOf(error) === 400 ? "invalid_spec" : reasonOf(error);
}
