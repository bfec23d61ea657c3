import { test } from "vitest";
import { playStory } from "../../remote/story.ts";
import { Fleet } from "../fleet.ts";

test("a task outlives its supervisor and its container", { timeout: 300_000 }, () =>
  playStory(async ({ origin }) => {
    const fleet = await Fleet.open({ mounts: [{ source: origin, target: origin }] });
    const nodes = await Promise.all([fleet.startNode(), fleet.startNode()]);
    return {
      client: fleet.moorline,
      database: fleet.database,
      supervisors: nodes.map(({ process, discard }) => ({ is: ({ pid }) => pid === process.pid, discard })),
      lease: { driver: "docker" },
      repository: origin,
      // Other tests share the engine, and only this one's containers have that mount.
      left: async () =>
        (await fleet.engine.listContainers({ all: true }))
          .filter(({ Mounts }) => Mounts.some(({ Source }) => Source === origin))
          .map(({ Id }) => Id),
    };
  }),
);
