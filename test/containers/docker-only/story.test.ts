import Docker from "dockerode";
import { inject, test } from "vitest";
import { onlySocket } from "../../../src/drivers/docker/engine.ts";
import type { DockerDriverOptions } from "../../../src/drivers/docker/index.ts";
import { servedFleet } from "../../remote/served.ts";
import { playStory } from "../../remote/story.ts";
import { Forwarder } from "../forward.ts";

const { socketPath, nodeImage } = inject("engine");

test("a task outlives its supervisor and its container", { timeout: 300_000 }, (context) =>
  playStory(async ({ origin }) => {
    const door = await new Forwarder({ path: socketPath }).listen();
    context.onTestFinished(() => door.close());
    const options: DockerDriverOptions = {
      remote: { url: `tcp://127.0.0.1:${door.port}` },
      defaults: { image: nodeImage, network: "none" },
      // With no network, this is the containers' way to the repository.
      mounts: [{ source: origin, target: origin }],
    };
    return {
      ...(await servedFleet(context, "docker", options)),
      repository: origin,
      // Other tests share the engine, and only this one's containers have that mount.
      left: async () =>
        (await new Docker(onlySocket(socketPath)).listContainers({ all: true }))
          .filter(({ Mounts }) => Mounts.some(({ Source }) => Source === origin))
          .map(({ Id }) => Id),
    };
  }),
);
