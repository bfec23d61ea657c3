import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { fakeProvider } from "../../src/testing/index.ts";
import { always, callsOf, operations, refusal, type Scenario, scenario } from "../runs/scenario.ts";
import { enable, finished, inApp, payload, redeclare, removed, withContract } from "./checkout.ts";

const workspaces = async (s: Scenario) => (await s.api.list({ kind: "workspace" })).items;

describe("a workspace", () => {
  test("is reserved and bound to its task before it is prepared, and the provider is told no path of ours", async () => {
    const s = await scenario();
    s.provider.faults.pause("prepare");
    const run = await s.start({ ...inApp, agent: "ada", branch: "fix" });
    const { id, status } = await s.workspaceOf(run);
    expect([status, (await s.task()).workspaceId]).toEqual(["reserved", id]);
    expect(s.provider.calls.map(payload)).toEqual([
      {
        operation: "prepare",
        task: "t",
        operationId: expect.any(String),
        tenant: "default",
        workspace: id,
        generation: 1,
        run,
        agent: "ada",
        intent: "create",
        binding: null,
        mode: "isolated_workspace",
        strategy: "git_worktree",
        branch: "fix",
        source: { id: "app", repository: "app.git", baseRef: null, disposable: ["node_modules"] },
      },
    ]);
  });

  test("gives its provider 300 s for a call, and 30 s to finalize", async () => {
    const s = await scenario();
    const before = Date.now();
    await removed(s);
    const after = Date.now();
    expect(operations(s.provider)).toEqual(["prepare", "finalize", "inspect", "remove"]);
    for (const { operation, deadline } of s.provider.calls) {
      const sentAt = deadline - (operation === "finalize" ? 30_000 : 300_000);
      expect(before <= sentAt && sentAt <= after).toBe(true);
    }
  });

  test("stores its destination ref as it was returned: a value, null or absent", async () => {
    const s = await scenario();
    for (const [n, returned] of [{ destinationRef: "refs/for/main" }, { destinationRef: null }, {}].entries()) {
      s.provider.faults.answer("prepare", { binding: "b", branch: null, baseCommit: "base", ...returned });
      const shown = await s.workspaceOf(await s.start({ ...inApp, taskId: `t${n}` }));
      expect(Object.entries(shown).filter(([key]) => key === "destinationRef")).toEqual(Object.entries(returned));
    }
  });

  test("is the same for every run of its task, and in shared mode for every task", async () => {
    const s = await scenario();
    const ids = async (...tasks: string[]) => {
      const found = new Set<string>();
      for (const taskId of tasks) found.add((await finished(s, { taskId })).id);
      return found.size;
    };
    expect(await ids("t", "t", "u")).toBe(2);
    await s.api.sources.define({ ...inApp, mode: "shared_workspace" });
    expect(await ids("v", "w")).toBe(1);
  });

  test("is brought back with its saved mode, strategy and null branch, whatever the defaults have become", async () => {
    const s = await scenario();
    s.provider.faults.answer("prepare", { binding: "b", branch: null, baseCommit: "base" });
    s.provider.faults.answer("remove", { binding: "b", outcome: "removed" });
    const first = await s.start(inApp);
    await s.cancel(first);
    await s.settled(s.api.discard({ kind: "workspace", id: (await s.workspaceOf(first)).id }));
    await s.api.sources.define({ ...inApp, mode: "shared_workspace", strategy: "project_primary" });
    await s.start({ ...inApp, branch: "another" });
    expect(s.provider.calls.at(-1)).toMatchObject({
      operation: "prepare",
      intent: "existing",
      binding: "b",
      mode: "isolated_workspace",
      strategy: "git_worktree",
      branch: null,
    });
  });

  test("is read without a call to its provider, and its preview names only the provider's removal", async () => {
    const s = await scenario();
    const { id } = await finished(s);
    await Promise.all([s.api.status(), workspaces(s), s.journal("workspace", id)]);
    expect(await s.workspace(id)).toMatchObject({
      delivery: "unknown",
      onClose: [expect.stringMatching(/^ask the provider fake to remove its storage/)],
    });
    expect(operations(s.provider)).toEqual(["prepare", "finalize"]);
  });
});

describe("nothing is reserved or sent", () => {
  test.for<[string, RegExp, (s: Scenario) => Promise<unknown>, string?]>([
    [
      "an unsupported mode",
      /^unsupported: .* isolated_workspace/,
      (s) => redeclare(s, { modes: ["shared_workspace"] }),
    ],
    ["an unsupported strategy", /^unsupported: .* git_worktree/, (s) => redeclare(s, { strategies: [] })],
    ["a disabled provider", /^unavailable: the provider fake is disabled/, (s) => enable(s, false)],
    ["a provider disabled for the tenant", /^unavailable: .* disabled/, (s) => enable(s, false, "default")],
    ["another tenant's source", /^not_found: there is no source app/, async () => {}, "acme"],
    ["a deleted source", /^not_found: there is no source app/, (s) => s.api.sources.delete("app")],
  ])("for %s", async ([, message, arrange, tenant]) => {
    const s = await scenario();
    await arrange(s);
    const before = await s.dump();
    expect(await refusal(s.api.runs.start({ ...inApp, taskId: "t" }, { tenant }))).toMatch(message);
    expect(await s.dump()).toBe(before);
    expect(s.provider.calls).toEqual([]);
  });

  test("for a run that was stopped in the queue", async () => {
    const s = await scenario();
    const [owner, queued] = [await s.start(), await s.start(inApp)];
    await s.cancel(queued);
    await s.complete(owner);
    expect([await workspaces(s), s.provider.calls]).toEqual([[], []]);
  });
});

describe("after a lost reply to prepare", () => {
  test("the retry is the same request", async () => {
    const s = await scenario();
    s.provider.faults.loseReply("prepare");
    const run = await s.start(inApp);
    await s.advance("1m");
    const [first, second] = s.provider.calls.map(payload);
    expect(second).toEqual(first);
    expect(await s.run(run)).toMatchObject({ status: "running" });
  });

  test("cleanup repeats it with no run or agent, records the binding, and removes what it made", async () => {
    const s = await scenario();
    s.provider.faults.loseReply("prepare", always);
    await s.cancel(await s.start(inApp));
    await s.api.tasks.update({ taskId: "t", status: "cancelled" });
    s.provider.faults.clear();
    await s.advance("1 day", 2);
    const prepares = callsOf(s.provider, "prepare").map(payload);
    expect(prepares.at(-1)).toEqual({ ...prepares[0], run: null, agent: null });
    expect(await workspaces(s)).toMatchObject([{ status: "removed" }]);
    expect(s.provider.checkouts.size).toBe(0);
  });

  test("a restart repeats it with no run or agent, if the run has gone", async () => {
    const s = await scenario();
    s.provider.faults.pause("prepare", "after");
    await s.cancel(await s.start(inApp));
    await s.restart();
    const [first, second] = s.provider.calls.map(payload);
    expect(second).toEqual({ ...first, run: null, agent: null });
  });

  test("the retry keeps its branch, though the next run asks for another", async () => {
    const s = await scenario();
    const reply = Promise.withResolvers<never>();
    s.provider.faults.answer("prepare", reply.promise);
    const { runId } = await s.api.runs.start({ ...inApp, taskId: "t", branch: "first" });
    await expect.poll(() => s.provider.calls, { timeout: 50_000 }).toHaveLength(1);
    await s.api.runs.cancel(runId);
    await s.api.runs.start({ ...inApp, taskId: "t", branch: "second" });
    reply.reject(new Error("the reply was lost"));
    await s.advance("1m", 2);
    expect(s.provider.calls).toMatchObject([{ branch: "first" }, { branch: "first" }]);
  });
});

describe("an export", () => {
  test("has one id for each run", async () => {
    const s = await scenario();
    s.provider.faults.loseReply("finalize");
    await s.finish(inApp);
    await s.advance("30s");
    await s.finish(inApp);
    const [first, repeat, next] = callsOf(s.provider, "finalize").map(({ operationId }) => operationId);
    expect(repeat).toBe(first);
    expect(next).toSatisfy((id) => id !== undefined && id !== first);
  });

  test("is an inspection when the provider has no finalize, with a new id each time, and may be dirty", async () => {
    const s = await withContract({ finalize: false });
    const run = await s.start(inApp);
    s.provider.checkouts.get((await s.workspaceOf(run)).id)!.dirty = true;
    s.provider.faults.loseReply("inspect");
    await s.complete(run);
    await s.advance("1 day", 3);
    expect(await s.run(run)).toMatchObject({ status: "succeeded" });
    expect(operations(s.provider)).toEqual(["prepare", "inspect", "inspect", "inspect", "inspect"]);
    expect(new Set(s.provider.calls.map(({ operationId }) => operationId)).size).toBe(5);
  });
});

test("two providers whose references are equal do not share an inspection", async () => {
  const other = fakeProvider("other");
  const s = await scenario({ providers: [other] });
  await s.api.sources.define({ sourceId: "lib", provider: "other", repository: "app.git" });
  const ids: string[] = [];
  for (const [sourceId, provider, dirty] of [["app", s.provider, false] as const, ["lib", other, true] as const]) {
    provider.faults.answer("prepare", { binding: "same", branch: null, baseCommit: "abc" });
    const run = await s.start({ sourceId, taskId: sourceId });
    const { id } = await s.workspaceOf(run);
    const delivered = { untracked: false, localOnlyData: false, mergedIntoBase: true, remotelyRecoverable: true };
    provider.checkouts.set(id, { binding: "same", head: "abc", branch: null, dirty, ...delivered });
    await s.complete(run);
    ids.push(id);
  }
  await s.advance("1 day");
  expect(await Promise.all(ids.map(s.workspace))).toMatchObject([{ status: "removed" }, { status: "ready" }]);
});

test("a retry that is made by the very command that starts its run has that run's input", async () => {
  const s = await scenario();
  await s.api.sources.define({ ...inApp, mode: "shared_workspace" });
  const { id } = await s.workspaceOf(await s.start({ ...inApp, taskId: "first" }));
  const crowd = Array.from({ length: limits.tasksPerWorkspaceMax }, (_, n) => `task ${n}`);
  await s.tamper("workspace", id, "openTasks", crowd);

  await s.start({ ...inApp, taskId: "late", input: { ask: "again" }, retries: 1 });
  const { runs } = await s.api.explain({ kind: "task", id: "late" });
  expect(runs.map(({ status }) => status).sort()).toEqual(["failed", "queued"]);
  for (const run of runs) expect(await s.api.runs.input(run.id)).toEqual({ ask: "again" });
});
