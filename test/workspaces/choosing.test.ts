import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { refusal, scenario } from "../runs/scenario.ts";
import { finished, inApp } from "./checkout.ts";

describe("a task's choice of another workspace", () => {
  async function whileActive() {
    const s = await scenario();
    const { id: workspaceId } = await finished(s, { taskId: "other" });
    const choose = (more = {}) =>
      s.api.tasks.chooseWorkspace({ taskId: "t", workspaceId, bindingRevision: 1, key: "k", ...more });
    return { s, workspaceId, choose, run: await s.start(inApp) };
  }

  test("waits for the active run, is applied for the next, and then says so", async () => {
    const { s, workspaceId, choose, run } = await whileActive();
    expect([await choose(), await choose()]).toEqual([{ choice: "pending" }, { choice: "pending" }]);
    expect((await s.task()).workspaceId).toBe((await s.workspaceOf(run)).id);
    await s.complete(run, { verdict: "needs_review" });
    expect(await s.run(await s.start(inApp))).toMatchObject({ workspaceId });
    expect(await choose()).toEqual({ choice: "applied" });
    await s.advance("1 day", 2);
    expect(await s.workspace(workspaceId)).toMatchObject({ status: "ready", openTasks: ["t"] });
  });

  test("is guarded by the binding's revision and by its key", async () => {
    const { s, choose, run } = await whileActive();
    expect(await refusal(choose({ bindingRevision: 2 }))).toMatch(/^conflict: .* revision 1/);
    expect(await refusal(choose({ workspaceId: "ws_0" }))).toMatch(/^not_found: /);
    await choose();
    expect(await refusal(choose({ workspaceId: (await s.workspaceOf(run)).id }))).toMatch(/^idempotency_conflict: /);
  });

  test("made at revision 0 survives the first binding, and no later one", async () => {
    const { s, choose, run, workspaceId } = await whileActive();
    expect(await choose({ bindingRevision: 0 })).toEqual({ choice: "pending" });
    await s.complete(run);
    expect(await s.task()).toMatchObject({ workspaceId, bindingRevision: 2 });
    expect(await refusal(choose({ key: "k2", bindingRevision: 0 }))).toMatch(/^conflict: .* revision 2/);
  });

  test("is refused when the workspace has all the tasks that it may have", async () => {
    const { s, choose, workspaceId } = await whileActive();
    const crowd = Array.from({ length: limits.tasksPerWorkspaceMax }, (_, index) => `t${index}`);
    await s.tamper("workspace", workspaceId, "openTasks", crowd.slice(1));
    expect(await choose()).toEqual({ choice: "pending" });
    await s.api.tasks.create({ taskId: "last" });
    await s.api.tasks.create({ taskId: "late" });
    expect(await choose({ taskId: "last", bindingRevision: 0 })).toEqual({ choice: "applied" });
    expect(await refusal(choose({ taskId: "late", bindingRevision: 0 }))).toMatch(/^limit_exceeded: .* 256 /);

    await s.complete(await s.owner(), { verdict: "needs_review" });
    expect((await s.workspace(workspaceId)).openTasks).toHaveLength(limits.tasksPerWorkspaceMax);
    expect(await s.run(await s.start(inApp))).toMatchObject({ status: "failed", reason: "workspace_full" });
  });

  test("cannot be overtaken by another while it is pending", async () => {
    const { s, choose } = await whileActive();
    const { id } = await finished(s, { taskId: "third" });
    await choose();
    expect(await refusal(choose({ key: "k2", workspaceId: id }))).toMatch(/^conflict: /);
    expect(await choose()).toEqual({ choice: "pending" });
  });

  test("made before it has any binding is used in place of a new workspace", async () => {
    const s = await scenario();
    const { id: workspaceId } = await finished(s, { taskId: "other" });
    const run = await s.start();
    await s.api.tasks.chooseWorkspace({ taskId: "t", workspaceId, bindingRevision: 0, key: "k" });
    const next = await s.start(inApp);
    await s.complete(run);
    expect(await s.run(next)).toMatchObject({ status: "running", workspaceId });
  });
});
