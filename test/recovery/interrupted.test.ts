import { writeFileSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { runners } from "../../src/runner/client/index.ts";
import { paths } from "../../src/runner/state/layout.ts";
import { eventually, patienceMs } from "./scene.ts";
import { makeWreck, recoverUpTo, restore, runnerFiles, steps, type Wreck } from "./wreck.ts";

let wreck: Wreck;
beforeAll(async () => {
  wreck = await makeWreck();
}, patienceMs);
beforeEach(() => restore(wreck));
afterAll(() => wreck.scene.site.close());

const journal = async () => (await wreck.scene.moorline.journal({ kind: "handover", id: wreck.b })).items.toReversed();
const beginArchive = () => writeFileSync(paths.archiving(wreck.runner.directory), "");

test.for(steps)("a claim that passes to another node before %s stops the step, and is staked again", async (step) => {
  const { scene, b } = wreck;
  const node = await recoverUpTo(wreck, step);
  await scene.site.alter("run", b, "context.claim.owner", "another node");
  const [files, { length: before }] = [runnerFiles(wreck), await journal()];
  await node.node.resume();

  await eventually(async () => (await scene.run(b)).recovery?.generation === 2);
  const added = (await journal()).slice(before);
  expect(added[0]).toMatchObject({ event: expect.stringMatching(/\.refused$/), detail: { check: "claim_owner" } });
  expect(added.filter(({ event }) => event.endsWith(".done"))).toEqual([]);
  expect(runnerFiles(wreck)).toEqual(files);
  expect(await scene.log(b)).toBe("");
});

test.for(["before", "after"] as const)(
  "an archive that appears %s the proof for spawn starts no runner",
  async (when) => {
    const { scene, b } = wreck;
    const node = await recoverUpTo(wreck, "spawning");
    const files = runnerFiles(wreck);
    const real = { ...runners };
    const spawning = vi.spyOn(runners, "spawn").mockImplementation((...args) => {
      beginArchive();
      return real.spawn(...args);
    });
    if (when === "before") beginArchive();
    await node.node.resume();

    expect(await scene.ended(b)).toMatchObject({
      status: "failed",
      reason: "cleanup_quarantined",
      detail: expect.stringContaining("cleanup_archive_pending"),
    });
    await node.node.reconcile();
    expect(spawning).toHaveBeenCalledTimes(when === "before" ? 0 : 1);
    const marker = Object.keys(runnerFiles(wreck)).find((name) =>
      paths.archiving(wreck.runner.directory).endsWith(name),
    );
    expect(runnerFiles(wreck)).toEqual({ ...files, [marker!]: "" });
  },
);
