import { describe, expect, test } from "vitest";
import { callsOf, refusal, type Scenario, scenario } from "../runs/scenario.ts";
import { finished, inApp, payload, removed } from "./checkout.ts";

type Edit = (s: Scenario) => Promise<unknown>;
const edits: [string, Edit][] = [
  ["a new repository", (s) => s.api.sources.define({ ...inApp, repository: "other.git" })],
  ["a new base ref", (s) => s.api.sources.define({ ...inApp, baseRef: "next" })],
  ["a new provider", (s) => s.api.sources.define({ ...inApp, provider: "git" })],
  ["deleting it", (s) => s.api.sources.delete("app")],
];

async function expectEditsRefused(s: Scenario, message: RegExp) {
  for (const [, edit] of edits) expect(await refusal(edit(s))).toMatch(message);
}

describe("reopening", () => {
  test("stores its intent, then prepares the old binding with no run, and uses the new one from then on", async () => {
    const s = await scenario();
    const id = await removed(s);
    const preparing = s.provider.faults.pause("prepare");
    await s.settled(s.api.reopen({ kind: "workspace", id }));
    expect(await s.workspace(id)).toMatchObject({ status: "restoring", generation: 2 });
    preparing.resume();
    await s.kit.quiet();
    await removed(s);
    const renewed = { generation: 2, binding: `${id}.2` };
    expect(s.provider.calls.slice(4)).toMatchObject([
      { operation: "prepare", generation: 2, intent: "existing", binding: `${id}.1`, run: null, agent: null },
      { operation: "prepare", ...renewed },
      { operation: "finalize", ...renewed },
      { operation: "inspect", ...renewed },
      { operation: "remove", ...renewed },
    ]);
  });

  test.for<[string, (s: Scenario, id: string) => Promise<unknown>]>([
    ["a second reopen", (s, id) => s.settled(s.api.reopen({ kind: "workspace", id }))],
    ["cleanup", (s) => s.advance("30s")],
  ])("whose reply is lost refuses edits, until %s finishes it", async ([, finish]) => {
    const s = await scenario();
    const id = await removed(s);
    s.provider.faults.loseReply("prepare");
    await s.settled(s.api.reopen({ kind: "workspace", id }));
    await expectEditsRefused(s, /^in_use: /);

    await finish(s, id);
    const [, first, ...rest] = callsOf(s.provider, "prepare").map(payload);
    expect(rest).toEqual([first]);
    expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2 });
  });

  test("leaves a person time to use it, and its next removal has a new id though the reference is the same", async () => {
    const s = await scenario();
    await s.api.sources.define({ ...inApp, cooldown: "1h" });
    const { id, checkout } = await finished(s);
    await s.advance("1h");
    s.provider.checkouts.set(id, checkout);
    await s.settled(s.api.reopen({ kind: "workspace", id }));
    await s.advance("2h");
    expect(await s.workspace(id)).toMatchObject({ status: "ready" });
    await s.advance("1 day");
    const [first, second] = callsOf(s.provider, "remove");
    expect(second).toMatchObject({ binding: first?.binding });
    expect(second?.operationId).not.toBe(first?.operationId);
  });
});

describe("a source", () => {
  test("cannot be moved or deleted while any workspace has storage, and the refusal retires none", async () => {
    const s = await scenario();
    const gone = await removed(s, { taskId: "old" });
    const { id } = await finished(s);
    await expectEditsRefused(s, new RegExp(`^in_use: workspace ${id} still has storage`));
    expect(await s.workspace(gone)).toMatchObject({ status: "removed" });
    expect(await s.api.explain({ kind: "source", id: "app" })).toMatchObject({ repository: "app.git", baseRef: null });
  });

  test.for(["prepare", "finalize", "inspect", "remove"] as const)("is busy during a call to %s", async (operation) => {
    const s = await scenario();
    const call = s.provider.faults.pause(operation);
    const run = await s.start(inApp);
    if (operation !== "prepare") await s.complete(run);
    if (operation === "inspect" || operation === "remove") await s.advance("1 day");
    await call.reached;
    await expectEditsRefused(s, /^busy: /);
  });

  test("can have its other settings edited, which alters no binding", async () => {
    const s = await scenario();
    const { id } = await finished(s);
    const edit = { description: "new", mode: "shared_workspace", strategy: "project_primary" } as const;
    expect(await s.api.sources.define({ ...inApp, ...edit })).toMatchObject({ changed: true });
    await s.finish(inApp);
    expect(s.provider.calls.at(-1)).toMatchObject({ workspace: id, binding: `${id}.1` });
    expect(await s.workspace(id)).toMatchObject({ mode: "isolated_workspace", strategy: "git_worktree" });
  });

  test.for(edits)("retires its removed workspaces on %s", async ([, edit]) => {
    const s = await scenario();
    const id = await removed(s);
    await edit(s);
    expect(await s.workspace(id)).toMatchObject({ status: "retired" });
    expect(await refusal(s.api.reopen({ kind: "workspace", id }))).toMatch(/^not_reopenable: /);
    await s.kit.quiet();
    expect(callsOf(s.provider, "prepare")).toHaveLength(1);
  });

  test("that has changed gives a task's next run a new workspace", async () => {
    const s = await scenario();
    const old = await removed(s);
    await s.api.sources.define({ ...inApp, repository: "other.git" });
    expect((await s.workspaceOf(await s.start(inApp))).id).not.toBe(old);
    expect(s.provider.calls.at(-1)).toMatchObject({ intent: "create", source: { repository: "other.git" } });
  });

  test("retires none for an edit that changes nothing once trimmed", async () => {
    const s = await scenario();
    const id = await removed(s);
    const edit = { ...inApp, repository: "  app.git\n", provider: " fake " };
    expect(await s.api.sources.define(edit)).toMatchObject({ changed: false });
    expect(await s.api.reopen({ kind: "workspace", id })).toMatchObject({ status: "restoring" });
  });
});
