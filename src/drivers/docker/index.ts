import { extname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type Docker from "dockerode";
import { limits } from "../../limits.ts";
import { notRunning } from "../connection.ts";
import {
  type AcquireCall,
  type Driver,
  DriverError,
  type Execution,
  type Launch,
  type ResourceCall,
} from "../driver.ts";
import { fenced } from "../fence.ts";
import { hasLabels, refuseIfForeign } from "../resource.ts";
import { failWith, loadSdk, nullIfNotFound, statusOf } from "../sdk.ts";
import { createReasonOf, reasonOf, stateOf } from "./answers.ts";
import { containerFor } from "./container.ts";
import { addressOf } from "./engine.ts";
import { execIn } from "./execution.ts";
import { holdsDeletedCheckout, refuseIfMoved, workspacePaths } from "./kept.ts";
import type { DockerDriverOptions } from "./options.ts";
import { pullImage } from "./pull.ts";
import { type BridgeRequest, newDirectory, requestVariable } from "./request.ts";
import { connectName } from "./tunnel-scripts.ts";

export type { DockerDriverOptions, DockerSpec } from "./options.ts";

const thisFile = fileURLToPath(import.meta.url);
const bridgeFile = join(thisFile, `../bridge${extname(thisFile)}`);

/** Containers on Docker or Podman. A ref is a container id. Needs the `dockerode` package. */
export function dockerDriver(options: DockerDriverOptions = {}): Driver {
  const fail = failWith("Docker", reasonOf);
  const named = { ...options, socketPath: options.socketPath && resolve(options.socketPath) };
  let known: Docker.DockerOptions | undefined;
  // Found once, since another engine would take this one's containers for gone.
  const address = (): Docker.DockerOptions => (known ??= addressOf(named, process.env));

  async function engine(): Promise<Docker> {
    const sdk = await loadSdk("dockerode", () => import("dockerode"));
    return new sdk.default(address());
  }

  async function find(ref: string, abortSignal: AbortSignal) {
    // It becomes part of a URL.
    if (!/^\w[\w.-]*$/.test(ref)) throw new DriverError("invalid_spec", "The ref is not a container's id or name.");
    const container = (await engine()).getContainer(ref);
    const info = await container.inspect({ abortSignal }).catch(nullIfNotFound);
    return info && { container, info, state: stateOf(info) };
  }

  /** The container that a call is about to change. */
  async function take(call: ResourceCall) {
    const found = await find(call.ref, call.signal);
    refuseIfForeign(call, found?.info.Config.Labels);
    return found;
  }

  /** Engines disagree on the status that means "already so", so a refusal is judged by the state that follows. */
  async function bring<Goal extends "running" | "stopped">(
    call: ResourceCall,
    goal: Goal,
    ask: (container: Docker.Container, info: Docker.ContainerInspectInfo) => Promise<unknown>,
  ): Promise<Goal | "gone"> {
    const before = await take(call);
    if (!before) return "gone";
    if (before.state === goal) return goal;
    let refusal: unknown = new DriverError("in_transition", `The container is not ${goal} yet.`);
    await ask(before.container, before.info).catch((error: unknown) => {
      refusal = error;
    });
    const after = await take(call);
    if (!after) return "gone";
    if (after.state === goal) return goal;
    throw refusal;
  }

  const start = (call: ResourceCall) =>
    bring(call, "running", async (container, info) => {
      refuseIfMoved(workspacePaths(info, options));
      const asked = { abortSignal: call.signal };
      await (info.State.Paused ? container.unpause(asked) : container.start(asked));
    });

  const stop = (call: ResourceCall) =>
    bring(call, "stopped", async (container, { HostConfig, State }) => {
      if (HostConfig.AutoRemove) {
        throw new DriverError("invalid_spec", "Stopping would remove the container; make it without AutoRemove.");
      }
      if (State.Paused) await container.unpause({ abortSignal: call.signal });
      await container.stop({ t: limits.stopGraceMsMax / 1000, abortSignal: call.signal });
    });

  async function resume(call: ResourceCall): Promise<"running" | "gone"> {
    const found = await take(call);
    if (found?.state === "running") {
      const paths = workspacePaths(found.info, options);
      refuseIfMoved(paths);
      // Starting it again mounts what is there now.
      if (await holdsDeletedCheckout(found.container, paths, call.signal)) await stop(call);
    }
    return start(call);
  }

  async function create(call: AcquireCall, hasPulled = false): Promise<string> {
    const docker = await engine();
    const { pull, ...request } = await containerFor(call, options, docker);
    return docker.createContainer({ ...request, abortSignal: call.signal }).then(
      ({ id }) => id,
      async (error: unknown) => {
        if (statusOf(error) === undefined) throw error;
        // For a name in use Docker answers 409, and Podman 500.
        const earlier = await find(request.name, call.signal);
        if (!earlier && pull && !hasPulled && createReasonOf(error) === "image_missing") {
          await pullImage(docker, request.Image, options, call.signal);
          return create(call, true);
        }
        if (!earlier) return failWith("Docker", createReasonOf)(error);
        if (hasLabels(earlier.info.Config.Labels ?? {}, call.labels)) return earlier.info.Id;
        throw new DriverError("invalid_spec", `Another container is named ${request.name}; remove it.`);
      },
    );
  }

  async function acquire(call: AcquireCall): Promise<{ ref: string }> {
    const ref = await create(call);
    const state = await start({ ...call, ref }).catch(async (error: unknown) => {
      // Nobody sweeps up after a plain refusal, and it has never run.
      const isUnused =
        reasonOf(error) === "not_found" && (await find(ref, call.signal))?.info.State.Status === "created";
      if (isUnused) await destroy({ ...call, ref });
      throw error;
    });
    if (state === "gone") throw new DriverError("outcome_unknown", "The container vanished.");
    return { ref };
  }

  async function destroy(call: ResourceCall): Promise<"destroyed" | "gone"> {
    const found = await take(call);
    if (!found) return "gone";
    await found.container.remove({ force: true, v: true, abortSignal: call.signal }).catch(async (error: unknown) => {
      if (await find(call.ref, call.signal)) throw error;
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
    const found = (await start(call)) === "running" ? await take(call) : null;
    if (!found) throw new DriverError("outcome_unknown", "The container is gone.");
    if (cwd !== null && !found.info.Mounts.some(({ Destination }) => `${cwd}/`.startsWith(`${Destination}/`))) {
      refuseIfMoved(workspacePaths(found.info, options));
      throw new DriverError("invalid_spec", "The container was made for another workspace; use reuse_by_workspace.");
    }
    const directory = newDirectory();
    const { socketPath = "" } = address();
    const request: BridgeRequest = { socketPath, container: found.info.Id, command, env, cwd, directory };
    // An ACP agent is told this directory, so it must exist on both sides.
    return {
      command: [process.execPath, bridgeFile],
      env: { [requestVariable]: JSON.stringify(request), MOORLINE_MCP_SCRIPT: `${directory}/${connectName}` },
      cwd: cwd ?? "/tmp",
    };
  }

  async function exec(call: ResourceCall & { command: readonly string[] }): Promise<Execution> {
    const found = await take(call);
    if (found?.state !== "running") throw notRunning(found?.state ?? "gone");
    return execIn(found.container, call.command, call.signal);
  }

  const driver: Driver = {
    name: "docker",
    local: !options.remote,
    acquire: (call) => acquire(call).catch(fail),
    inspect: async ({ ref, signal }) => (await find(ref, signal).catch(fail))?.state ?? "gone",
    stop: (call) => stop(call).catch(fail),
    resume: (call) => resume(call).catch(fail),
    destroy: (call) => destroy(call).catch(fail),
    list: (query) => list(query).catch(fail),
    exec: (call) => exec(call).catch(fail),
    ...(!options.remote && { launch: (call) => launch(call).catch(fail) }),
  };
  return fenced(driver, { stateDirectory: options.stateDirectory });
}
