import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { always, callsOf, refusal, scenario } from "../runs/scenario.ts";
import { finished, inApp, redeclare } from "./checkout.ts";

describe("a run in a workspace that exists", () => {
  test("starts only once the provider has been asked, with a new id each time and the same one for a repeat", async () => {
    const s = await scenario();
    const { id } = await finished(s);
    const asking = s.provider.faults.pause("prepare");
    const second = await s.start(inApp);
    expect(await s.run(second)).toMatchObject({ status: "queued" });
    asking.resume();
    await s.api.waitFor({ kind: "run", id: second, status: "running" });
    await s.complete(second);

    s.provider.faults.loseReply("prepare");
    const third = await s.start(inApp);
    await s.advance("1s");
    expect(await s.run(third)).toMatchObject({ status: "running", stateLost: false });
    const [created, ...reused] = callsOf(s.provider, "prepare");
    const existing = { intent: "existing", binding: `${id}.1`, generation: 1, branch: `moorline/${id}` };
    expect(reused).toMatchObject([second, third, third].map((run) => ({ ...existing, run })));
    expect(new Set([created, ...reused].map((call) => call?.operationId)).size).toBe(3);
  });

  test("fails if the provider cannot give it, which leaves the workspace stuck until it can", async () => {
    const s = await scenario();
    const { id } = await finished(s);
    s.provider.faults.fail("prepare", "disk_full", always);
    const run = await s.start(inApp);
    await s.advance("30s", limits.prepareAttemptsMax);
    expect(await s.run(run)).toMatchObject({ status: "failed", detail: expect.stringContaining("disk is full") });
    expect(await s.stuck()).toMatchObject([{ id, wait: { fix: `moorline retry workspace ${id}` } }]);
    s.provider.faults.clear();
    await s.retry("workspace", id);
    expect(await s.stuck()).toEqual([]);
  });

  test("is checked against the workspace's own mode, not the source's present one", async () => {
    const s = await scenario();
    await finished(s);
    await s.api.sources.define({ ...inApp, mode: "shared_workspace" });
    await redeclare(s, { modes: ["isolated_workspace"] });
    expect(await s.run(await s.finish(inApp))).toMatchObject({ status: "succeeded" });
    expect(await refusal(s.api.runs.start({ ...inApp, taskId: "new" }))).toMatch(/^unsupported: .*shared_workspace/);
    await redeclare(s, { modes: ["shared_workspace"] });
    expect(await refusal(s.api.runs.start({ ...inApp, taskId: "t" }))).toMatch(/^unsupported: .*isolated_workspace/);
  });
});

test.for(["by hand", "by a run"])(
  "a closed workspace that is reopened %s is prepared in a new generation",
  async (how) => {
    const s = await scenario({ hooks: { approveRemoval: () => false } });
    const { id } = await finished(s);
    await s.advance("1 day");
    expect(await s.workspace(id)).toMatchObject({ status: "closed", generation: 1 });
    await (how === "by hand" ? s.settled(s.api.reopen({ kind: "workspace", id })) : s.start(inApp));
    expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2 });
    expect(callsOf(s.provider, "prepare").slice(1)).toMatchObject([{ intent: "existing", generation: 2 }]);
  },
);

test("storage that has vanished is rebuilt, and the next run of each task that had work in it is told, once", async () => {
  const s = await scenario();
  await s.api.sources.define({ ...inApp, mode: "shared_workspace" });
  const work = async (taskId: string) => s.run(await s.finish({ ...inApp, taskId }, { verdict: "needs_review" }));
  const { workspaceId } = await work("a");
  await work("b");
  s.provider.checkouts.delete(workspaceId!);

  const told = [];
  for (const task of ["a", "a", "new", "b", "b"]) told.push((await work(task)).checkoutRebuilt);
  expect(told).toEqual([true, false, false, true, false]);
});

test.for(["", "  "])("a base ref of %j means none", async (baseRef) => {
  const s = await scenario();
  expect(await s.api.sources.define({ ...inApp, baseRef })).toMatchObject({ changed: false });
  await s.start(inApp);
  expect(s.provider.calls[0]?.source.baseRef).toBeNull();
});
