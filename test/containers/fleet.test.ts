import { expect, test } from "vitest";
import { eventually } from "../recovery/scene.ts";
import { Fleet } from "./fleet.ts";

test("a container that one node acquired is destroyed by another, once the first is gone with its disk", async () => {
  const fleet = await Fleet.open();
  const { moorline } = fleet;
  const first = await fleet.startNode();
  const { runId } = await moorline.runs.start({ taskId: "t", leases: [{ driver: "docker" }] });
  await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  expect(await fleet.containersOf(runId)).toMatchObject([{ State: "running", Mounts: [] }]);

  const second = await fleet.startNode();
  await first.discard();
  await moorline.runs.complete({ runId, verdict: "done", disposition: "destroy" });
  await eventually(async () => (await fleet.containersOf(runId)).length === 0);
  expect([first.calls, second.calls]).toEqual([
    expect.arrayContaining(["acquire"]),
    expect.arrayContaining(["destroy"]),
  ]);
});
