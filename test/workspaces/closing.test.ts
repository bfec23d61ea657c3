import { describe, expect, test, vi } from "vitest";
import type { Hooks } from "../../src/index.ts";
import { callsOf, operations, type Scenario, scenario } from "../runs/scenario.ts";
import { finished, inApp, withContract } from "./checkout.ts";

type Finder = NonNullable<Hooks["findMergedPullRequest"]>;
const unmerged = { mergedIntoBase: false };
const findExactly: Finder = ({ branch, head }) => ({ number: 7, branch, headSha: head });

describe("a workspace closes", () => {
  test("a day after its task is finished, and not before", async () => {
    const s = await scenario();
    const { id } = await s.workspaceOf(await s.finish(inApp, { verdict: "needs_review" }));
    await s.advance("10 days", 2);
    await s.api.tasks.update({ taskId: "t", status: "cancelled" });
    await s.advance("23h");
    expect(operations(s.provider)).toEqual(["prepare", "finalize"]);
    await s.advance("1h");
    expect(await s.workspace(id)).toMatchObject({ status: "removed", onClose: [] });
  });

  test("only when every descendant of its task is finished too", async () => {
    const s = await scenario();
    const run = await s.start(inApp);
    await s.api.tasks.create({ taskId: "child", parentTaskId: "t", status: "done" });
    await s.settled(s.api.tasks.create({ taskId: "grandchild", parentTaskId: "child" }));
    await s.complete(run);
    await s.advance("10 days", 2);
    expect(await s.workspaceOf(run)).toMatchObject({ status: "ready", openTasks: ["t"] });
    await s.settled(s.api.tasks.update({ taskId: "grandchild", status: "done" }));
    await s.advance("1 day");
    expect(await s.workspaceOf(run)).toMatchObject({ status: "removed" });
  });

  test("only when no run holds it", async () => {
    const s = await scenario();
    const run = await s.start(inApp);
    await s.api.tasks.update({ taskId: "t", status: "done" });
    await s.advance("10 days", 2);
    expect(operations(s.provider)).toEqual(["prepare"]);
    await s.cancel(run);
    await s.advance("1 day");
    expect(await s.workspaceOf(run)).toMatchObject({ status: "removed" });
  });

  test("though a retry took it after its task was cancelled", async () => {
    const s = await scenario();
    const run = await s.start({ ...inApp, retries: 1 });
    await s.api.node.drain();
    await s.api.runs.fail({ runId: run, detail: "boom" });
    await s.api.tasks.update({ taskId: "t", status: "cancelled" });
    await s.api.node.resume();
    await s.advance("1m");
    await s.cancel((await s.task()).runs[1]!.id);
    await s.advance("1 day");
    expect(await s.workspaceOf(run)).toMatchObject({ status: "removed" });
  });

  test("only when it is clean and its work is delivered", async () => {
    const s = await scenario();
    await s.api.sources.define({ sourceId: "lax", provider: "fake", repository: "app.git", acceptPushed: true });
    const table = [
      ["app", {}, "removed"],
      ["app", { remotelyRecoverable: null }, "removed"],
      ["app", { dirty: true }, "ready"],
      ["app", { untracked: true }, "ready"],
      ["app", { localOnlyData: true }, "ready"],
      ["app", unmerged, "ready"],
      ["app", { mergedIntoBase: null }, "ready"],
      ["lax", unmerged, "removed"],
      ["lax", { ...unmerged, dirty: true }, "ready"],
      ["lax", { ...unmerged, remotelyRecoverable: false }, "ready"],
      ["lax", { ...unmerged, remotelyRecoverable: null }, "ready"],
    ] as const;
    const ids: string[] = [];
    for (const [n, [sourceId, state]] of table.entries()) {
      const { id, checkout } = await finished(s, { sourceId, taskId: `t${n}` });
      Object.assign(checkout, state);
      ids.push(id);
    }
    await s.advance("1 day");
    expect(await Promise.all(ids.map(s.workspace))).toMatchObject(table.map(([, , status]) => ({ status })));
    expect(callsOf(s.provider, "remove")).toHaveLength(3);
  });

  test("by itself once kept work has been delivered, and names the HEAD that it saw", async () => {
    const s = await scenario();
    const { id, checkout } = await finished(s);
    Object.assign(checkout, unmerged);
    await s.advance("1 day");
    expect(await s.workspace(id)).toMatchObject({ delivery: "pushed", wait: { stuck: true } });
    Object.assign(checkout, { mergedIntoBase: true, head: "later" });
    await s.advance("1 day");
    expect(callsOf(s.provider, "remove")).toMatchObject([{ expectedHead: "later" }]);
  });
});

describe("a merged pull request", () => {
  test.for<[string, string, Finder]>([
    ["exactly its branch and HEAD", "removed", findExactly],
    ["another HEAD", "ready", ({ branch }) => ({ number: 7, branch, headSha: "older" })],
    ["another branch", "ready", ({ head }) => ({ number: 7, branch: "other", headSha: head })],
    ["a look-up that fails", "ready", () => Promise.reject(new Error("rate limited"))],
  ])("with %s leaves a workspace %s", async ([, status, findMergedPullRequest]) => {
    const s = await scenario({ hooks: { findMergedPullRequest } });
    const { id, checkout } = await finished(s);
    Object.assign(checkout, unmerged);
    await s.advance("1 day");
    expect(await s.workspace(id)).toMatchObject({ status });
  });

  test.for([true, false])("is sent as a hint only if the provider takes hints (%s)", async (pullRequestHints) => {
    const s = await withContract({ pullRequestHints }, { hooks: { findMergedPullRequest: findExactly } });
    Object.assign((await finished(s)).checkout, unmerged);
    await s.advance("1 day");
    const hint = pullRequestHints ? { number: 7, headSha: "base" } : undefined;
    expect(s.provider.calls.slice(-2).map(({ operation, pullRequest }) => [operation, pullRequest])).toEqual([
      ["inspect", hint],
      ["remove", hint],
    ]);
  });

  test("does not cover a commit that was made during the look-up", async () => {
    const findMergedPullRequest = vi.fn<Finder>();
    const s = await scenario({ hooks: { findMergedPullRequest } });
    const { checkout } = await finished(s);
    Object.assign(checkout, unmerged);
    findMergedPullRequest.mockImplementation((...asked) => ((checkout.head = "later"), findExactly(...asked)));
    await s.advance("1 day");
    expect(findMergedPullRequest).toHaveBeenCalledOnce();
    expect(callsOf(s.provider, "remove")).toEqual([]);
  });
});

describe("the host's last check", () => {
  test.for<[string, () => boolean | Promise<boolean>]>([
    ["refuses", () => false],
    ["throws", () => Promise.reject(new Error("down"))],
    ["says anything but true", () => "yes" as never],
  ])("comes after the inspection, and when it %s no intent is stored", async ([, answer]) => {
    const approveRemoval = vi.fn<NonNullable<Hooks["approveRemoval"]>>(() => true).mockImplementationOnce(answer);
    const s = await scenario({ hooks: { approveRemoval } });
    const { id, checkout } = await finished(s);
    await s.advance("1 day");
    expect(approveRemoval.mock.calls).toMatchObject([[{ workspaceId: id, inspection: checkout }, {}]]);
    expect(await s.workspace(id)).toMatchObject({ status: "closed", reason: expect.stringContaining("host") });
    await s.retry("workspace", id);
    const cleanup = operations(s.provider).filter((operation) => operation !== "prepare");
    expect(cleanup).toEqual(["finalize", "inspect", "inspect", "remove"]);
  });

  test("is not asked of an inspection that has grown stale, but of a new one", async () => {
    const s = await scenario({ hooks: { approveRemoval: () => true } });
    await finished(s);
    const inspecting = s.provider.faults.pause("inspect", "after");
    await s.advance("1 day");
    await s.api.node.drain();
    inspecting.resume();
    await s.kit.quiet();
    await s.advance("1 hour");
    await s.settled(s.api.node.resume());
    expect(operations(s.provider).slice(2)).toEqual(["inspect", "inspect", "remove"]);
  });
});

describe.for<[string, (s: Scenario, id: string) => Promise<unknown>]>([
  [
    "a hold, however short,",
    async (s) => {
      const { runId } = await s.api.runs.start({ ...inApp, taskId: "t" });
      await s.api.runs.cancel(runId);
      await s.api.tasks.update({ taskId: "t", status: "done" });
    },
  ],
  ["a reopen", (s, id) => s.api.reopen({ kind: "workspace", id })],
])("%s makes the evidence void", ([, interfere]) => {
  test("during the inspection", async () => {
    const s = await scenario();
    const { id } = await finished(s);
    const inspecting = s.provider.faults.pause("inspect", "after");
    await s.advance("1 day");
    await interfere(s, id);
    inspecting.resume();
    await s.kit.quiet();
    expect(await s.workspace(id)).toMatchObject({ status: "ready" });
    await s.advance("1 day");
    // Reuse asks the provider too, unless the run has gone by then.
    const asked = operations(s.provider).filter((operation) => operation !== "prepare");
    expect(asked).toEqual(["finalize", "inspect", "inspect", "remove"]);
  });

  test("during the host's check", async () => {
    const approveRemoval = vi.fn(async () => true);
    const s = await scenario({ hooks: { approveRemoval } });
    const { id } = await finished(s);
    let interfered: Promise<unknown> | undefined;
    approveRemoval.mockImplementationOnce(() => (interfered = interfere(s, id)).then(() => true));
    await s.advance("1 day");
    await s.settled(interfered!);
    expect(approveRemoval).toHaveBeenCalledOnce();
    expect(await s.workspace(id)).toMatchObject({ status: "ready" });
  });
});

test("when the inspection fails, no intent is stored, and cleanup is retried", async () => {
  const s = await scenario();
  const { id } = await finished(s);
  s.provider.faults.fail("inspect", "remote_incomplete");
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({
    status: "ready",
    failure: { reason: "remote_incomplete" },
    wait: { stuck: true, nextAt: expect.any(String) },
  });
  await s.advance("30s");
  expect(operations(s.provider).slice(2)).toEqual(["inspect", "inspect", "remove"]);
});
