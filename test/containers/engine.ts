import type { ChildProcess } from "node:child_process";
import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import Docker from "dockerode";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import { buildImages, images } from "./images.ts";

/** What tests know of their private engine. Its containers have no network. */
export interface Engine {
  readonly socketPath: string;
  readonly image: string;
  readonly nodeImage: string;
  /** The engine's own files. Docker's certificates and `tls.sock` are among them. */
  readonly directory: string;
  /** A registry's host as the engine sees it, and the socket on which a test can serve it. */
  readonly registry: { readonly host: string; readonly socketPath: string };
  /** An archive of a small root file system. */
  readonly archive: string;
}

/** An engine's processes. */
export interface Service {
  readonly process: ChildProcess;
  readonly registryHost: string;
  stop(): Promise<void>;
}

export const socketIn = (directory: string): string => join(directory, "engine.sock");
export const registryIn = (directory: string): string => join(directory, "registry.sock");

/** Starts an engine in a directory of its own, and gives it the images. */
export async function startEngine(
  start: (directory: string) => Promise<Service>,
): Promise<{ engine: Engine; stop(): Promise<void> }> {
  // Podman limits the length of its run root.
  const directory = await mkdtemp("/tmp/moorline-engine-");
  const [service, archives] = await Promise.all([start(directory), buildImages(directory)]);
  const docker = new Docker(onlySocket(socketIn(directory)));

  async function stop(): Promise<void> {
    const containers = await docker.listContainers({ all: true }).catch(() => []);
    await Promise.allSettled(containers.map(({ Id }) => docker.getContainer(Id).remove({ force: true })));
    await service.stop();
    await rm(directory, { recursive: true, force: true });
  }

  try {
    while (!(await docker.ping().catch(() => false))) {
      if (service.process.exitCode !== null) throw new Error(`The engine exited with ${service.process.exitCode}.`);
      await sleep(50);
    }
    for (const [repo, archive] of Object.entries(archives)) {
      await text(await docker.importImage(createReadStream(archive), { repo, tag: "latest" }));
      await docker.getImage(repo).inspect();
    }
  } catch (error) {
    await stop();
    throw error;
  }
  const registry = { host: service.registryHost, socketPath: registryIn(directory) };
  const engine = { ...images, socketPath: socketIn(directory), directory, registry, archive: archives[images.image]! };
  return { engine, stop };
}
