import { describe, expect, test, vi } from "vitest";
import type { Hooks } from "../../src/index.ts";
import { always, callsOf, operations, refusal, type Scenario, scenario } from "../runs/scenario.ts";
import { enable, finished, inApp, payload, redeclare, withContract } from "./checkout.ts";

const findPullRequest = () =>
  vi.fn<NonNullable<Hooks["findMergedPullRequest"]>>(({ branch, head }) => ({ number: 7, branch, headSha: head }));

/** A removal that is stored, and whose first call failed. With `hinted`, a pull request is its evidence. */
async function storedRemoval(hinted = false) {
  const hooks = { approveRemoval: vi.fn(() => true), findMergedPullRequest: findPullRequest() };
  const s = await scenario({ hooks });
  const { id, checkout } = await finished(s);
  checkout.mergedIntoBase = !hinted;
  s.provider.faults.fail("remove", new Error("the connection was reset"));
  await s.advance("1 day");
  return { s, id, checkout, hooks };
}

describe("a removal", () => {
  test("is stored before its call, and replayed unchanged after a crash", async () => {
    const s = await scenario();
    const { id } = await finished(s);
    s.provider.faults.pause("remove", "after");
    await s.advance("1 day");
    expect(await s.workspace(id)).toMatchObject({ status: "removing" });
    await s.restart();
    const [first, ...rest] = s.provider.calls.slice(3).map(payload);
    expect(rest).toEqual([first]);
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  });

  test("is replayed with no new inspection or check, though the provider and the source have changed", async () => {
    const { s, id, hooks } = await storedRemoval(true);
    await s.api.sources.define({ ...inApp, disposable: ["dist"] });
    await redeclare(s, { pullRequestHints: false, ancestry: false });
    await s.advance("30s");
    const [first, ...rest] = s.provider.calls.slice(4).map(payload);
    expect(first).toMatchObject({ operation: "remove", pullRequest: { number: 7 } });
    expect(rest).toEqual([first]);
    expect(hooks.approveRemoval).toHaveBeenCalledOnce();
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  });

  test.for([undefined, "default"])("waits while its provider is disabled (for tenant %s)", async (tenant) => {
    const { s, id } = await storedRemoval();
    await enable(s, false, tenant);
    await s.advance("1 day", 2);
    expect(callsOf(s.provider, "remove")).toHaveLength(1);
    expect(await s.stuck()).toMatchObject([{ id, status: "removing" }]);
    await enable(s, true, tenant);
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  });

  test("that is answered with kept is dropped, and the next has its own inspection and id", async () => {
    const { s, id, checkout } = await storedRemoval();
    checkout.untracked = true;
    await s.advance("30s");
    expect(await s.workspace(id)).toMatchObject({ status: "closed", reason: "The provider's last look found work." });
    checkout.untracked = false;
    await s.advance("1 day");
    expect(operations(s.provider).slice(2)).toEqual(["inspect", "remove", "remove", "inspect", "remove"]);
    expect(new Set(callsOf(s.provider, "remove").map(({ operationId }) => operationId)).size).toBe(2);
  });

  test.for([
    ["another HEAD", false, "expectedHead", "other"],
    ["another binding", false, "binding", "other"],
    ["leave to discard", false, "discard", true],
    ["another id", false, "operationId", "remove_0"],
    ["no id, and a hint", true, "operationId", null],
  ] as const)("whose record has come to hold %s is never sent", async ([, hinted, field, value]) => {
    const { s, id } = await storedRemoval(hinted);
    await s.tamper("workspace", id, `removal.${field}`, value);
    await s.advance("1 day", 2);
    expect(callsOf(s.provider, "remove")).toHaveLength(1);
    expect(await s.stuck()).toMatchObject([{ id, wait: { reason: expect.stringContaining("does not match its id") } }]);
  });

  test("with no id and no hint is sent under the id that it must have had", async () => {
    const { s, id } = await storedRemoval();
    await s.tamper("workspace", id, "removal.operationId", null);
    await s.advance("30s");
    const [first, ...rest] = callsOf(s.provider, "remove").map(payload);
    expect(rest).toEqual([first]);
  });

  test("is journalled with its evidence, and announced", async () => {
    const onWorkspaceRemoved = vi.fn();
    const s = await scenario({ hooks: { onWorkspaceRemoved } });
    const { id, checkout } = await finished(s);
    await s.advance("1 day");
    expect((await s.journal("workspace", id)).slice(-2)).toMatchObject([
      { detail: { assessment: { inspection: checkout } } },
      { state: "removed", detail: { evidence: { expectedHead: checkout.head, discard: false } } },
    ]);
    expect(onWorkspaceRemoved.mock.calls).toMatchObject([[{ workspaceId: id, sourceId: "app" }, {}]]);
  });

  test.for([
    ["removed", false],
    ["kept", true],
  ] as const)("makes a run wait, and gives it a whole checkout once it is %s", async ([, dirty]) => {
    const s = await scenario();
    const { id, checkout } = await finished(s);
    const removing = s.provider.faults.pause("remove");
    await s.advance("1 day");
    const run = await s.start(inApp);
    expect(await s.run(run)).toMatchObject({ status: "queued" });
    checkout.dirty = dirty;
    removing.resume();
    await s.api.waitFor({ kind: "run", id: run, status: "running" });
    expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2, heldBy: [run] });
    expect(s.provider.checkouts.has(id)).toBe(true);
  });

  test("cannot be forced under a run", async () => {
    const s = await scenario();
    const { id } = await s.workspaceOf(await s.start(inApp));
    expect(await refusal(s.api.discard({ kind: "workspace", id }))).toMatch(/^in_use: .* held by a run/);
  });
});

describe("with no finalized HEAD and a provider that cannot tell ancestry, a workspace", () => {
  async function abandon(s: Scenario) {
    const run = await s.start(inApp);
    await s.cancel(run);
    await s.api.tasks.update({ taskId: "t", status: "cancelled" });
    return (await s.workspaceOf(run)).id;
  }
  const timers = (s: Scenario) => s.sql("select from $schema.schedule where due_ms is not null");

  async function parked() {
    const findMergedPullRequest = findPullRequest();
    const s = await withContract({ ancestry: false }, { hooks: { findMergedPullRequest } });
    const id = await abandon(s);
    await s.advance("1 day");
    return { s, id, findMergedPullRequest };
  }

  test("parks, with no timer, inspection or look-up, even after a restart", async () => {
    const { s, id, findMergedPullRequest } = await parked();
    await s.restart();
    await s.advance("10 days", 2);
    expect(await timers(s)).toEqual([]);
    expect(operations(s.provider)).toEqual(["prepare"]);
    expect(findMergedPullRequest).not.toHaveBeenCalled();
    expect(await s.stuck()).toMatchObject([{ id, wait: { reason: expect.stringContaining("what is merged") } }]);
  });

  test("is kept by gc, as its dry run says", async () => {
    const { s } = await parked();
    await s.advance("1h");
    expect((await s.api.gc({ dryRun: true })).workspaces).toMatchObject([{ decision: "keep" }]);
    expect((await s.api.gc({})).workspaces).toMatchObject([{ decision: "keep" }]);
    expect(operations(s.provider)).toEqual(["prepare"]);
  });

  test("keeps its source in use, and not busy", async () => {
    const { s } = await parked();
    expect(await refusal(s.api.sources.delete("app"))).toMatch(/^in_use: /);
  });

  test("is first prepared and inspected once, if its reservation was unfinished", async () => {
    const s = await withContract({ ancestry: false });
    s.provider.faults.loseReply("prepare", always);
    await abandon(s);
    s.provider.faults.clear();
    s.provider.calls.length = 0;
    await s.advance("10 days", 5);
    expect(operations(s.provider)).toEqual(["prepare", "inspect"]);
    expect(await timers(s)).toEqual([]);
  });

  test("still has a stored removal and a stored restoration finished", async () => {
    const { s, id } = await parked();
    s.provider.faults.loseReply("remove");
    s.provider.faults.loseReply("prepare");
    await s.settled(s.api.discard({ kind: "workspace", id }));
    await s.advance("1h");
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
    await s.settled(s.api.reopen({ kind: "workspace", id }));
    await s.advance("1h");
    expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2 });
  });

  test("sleeps through a new description, a disable and a status set to what it was", async () => {
    const { s, id } = await parked();
    const before = await s.journal("workspace", id);
    await s.api.sources.define({ ...inApp, description: "new" });
    await enable(s, true);
    await enable(s, false);
    await s.advance("10 days");
    expect(await s.journal("workspace", id)).toEqual(before);
    expect(operations(s.provider)).toEqual(["prepare"]);
  });

  test("wakes when its provider's contract changes", async () => {
    const { s, id } = await parked();
    await redeclare(s, { ancestry: true });
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  });

  test.for([undefined, "default"])("wakes when its provider is enabled (for tenant %s)", async (tenant) => {
    const { s, id } = await parked();
    await enable(s, false, tenant);
    await redeclare(s, { ancestry: true });
    expect(operations(s.provider)).toEqual(["prepare"]);
    await enable(s, true, tenant);
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  });
});
