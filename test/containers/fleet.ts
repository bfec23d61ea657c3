import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import Docker from "dockerode";
import { inject, onTestFinished } from "vitest";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import type { DockerDriverOptions } from "../../src/drivers/docker/index.ts";
import { labelKeys } from "../../src/drivers/driver.ts";
import type { Moorline } from "../../src/index.ts";
import { createTestKit, type TestKit } from "../../src/testing/index.ts";
import { scratch } from "../drivers/support/probe.ts";
import type { Arrival, NodeSettings } from "../recovery/node.ts";
import { Forwarder } from "./forward.ts";

/** A supervisor with a name, a data directory and a way to the engine that are all its own. */
export interface FleetNode {
  readonly host: string;
  readonly process: ChildProcess;
  /** Cut, silence or close it to come between this node and the engine. */
  readonly network: Forwarder;
  /** Each call to the driver that it has begun, such as `acquire`. */
  readonly calls: string[];
  /** Kills it and deletes its data directory, as a deploy does. */
  discard(): Promise<void>;
}

/** Supervisors that share only a database and an engine, whose containers have a shell, Node and git. */
export class Fleet {
  /** A client, with a data directory of its own too. */
  readonly moorline: Moorline;
  readonly engine = new Docker(onlySocket(inject("engine").socketPath));
  readonly #kit: TestKit;
  readonly #docker: DockerDriverOptions;

  /** It lasts for the test. A repository can be shown to the containers through `mounts`. */
  static async open(docker: DockerDriverOptions = {}): Promise<Fleet> {
    const kit = await createTestKit({ databaseUrl: inject("postgresUrl"), supervise: false, claimTtl: "3s" });
    const fleet = new Fleet(kit, docker);
    onTestFinished(() => fleet.#close());
    return fleet;
  }

  private constructor(kit: TestKit, docker: DockerDriverOptions) {
    [this.#kit, this.#docker, this.moorline] = [kit, docker, kit.moorline];
  }

  get database(): { readonly databaseUrl: string; readonly schema: string } {
    return this.#kit.options;
  }

  async startNode(): Promise<FleetNode> {
    const { socketPath, nodeImage } = inject("engine");
    const network = await new Forwarder({ path: socketPath }).listen();
    const defaults = { image: nodeImage, network: "none", ...this.#docker.defaults };
    const docker = { ...this.#docker, defaults, remote: { url: `tcp://127.0.0.1:${network.port}` } };
    const { drivers: _drivers, providers: _providers, ...shared } = this.#kit.options;
    const own = { host: `node-${network.port}`, dataDir: scratch() };
    const settings: NodeSettings = { ...shared, ...own, supervise: true, docker };
    const child = fork(join(import.meta.dirname, "../recovery/node.ts"), [JSON.stringify(settings)], { execArgv: [] });
    const exited = once(child, "exit");

    async function discard(): Promise<void> {
      child.kill("SIGKILL");
      await exited;
      await Promise.all([network.close(), rm(own.dataDir, { recursive: true, force: true })]);
    }
    const node: FleetNode = { host: own.host, process: child, network, calls: [], discard };
    onTestFinished(discard);
    await new Promise<void>((resolve, reject) => {
      void exited.then(([code]) => reject(new Error(`The node exited with ${code}.`)));
      child.on("message", (message: Arrival | "ready") => {
        if (message === "ready") return resolve();
        if (message.point.startsWith("before ")) node.calls.push(message.point.slice("before ".length));
        child.send(message.id, () => {});
      });
    });
    return node;
  }

  /** The containers of a run's leases, running or not. */
  async containersOf(runId: string): Promise<Docker.ContainerInfo[]> {
    const { leases } = await this.moorline.explain({ kind: "run", id: runId });
    const all = await this.engine.listContainers({ all: true });
    return all.filter(({ Labels }) => leases.some(({ id }) => Labels?.[labelKeys.lease] === id));
  }

  /** Containers that are left go with the engine. */
  #close(): Promise<void> {
    return this.#kit.close();
  }
}
