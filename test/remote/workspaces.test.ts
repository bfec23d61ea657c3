import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { delays } from "../../src/limits.ts";
import { sh, squashMerge } from "../support/git.ts";
import { query } from "../support/query.ts";
import { eventually, reusable, shell, site } from "./site.ts";

const work =
  "echo one > committed.txt; git add -A; git commit -qm Work; echo two > staged.txt; git add -A; echo three > loose.txt; echo key > .env";
const look = shell("git log -1 --format=%s; git branch --show-current; git status --porcelain; cat .env");
const asLeft = "Work\nmoorline/t\nA  staged.txt\n?? loose.txt\nkey\n";

type Site = Awaited<ReturnType<typeof site>>;
const inApp = (s: Site, script: string | string[], more = {}) =>
  s.start({
    sourceId: "app",
    command: typeof script === "string" ? shell(script) : script,
    disposition: "destroy",
    ...more,
  });

async function judged(s: Site, id: string) {
  await s.api.tasks.update({ taskId: "t", status: "done" });
  return eventually(async () => {
    const found = await s.api.explain({ kind: "workspace", id });
    return (found.status === "removed" || found.wait?.stuck) && found;
  });
}

test.for([
  ["succeeds", "true", "succeeded"],
  ["fails", "exit 1", "failed"],
  ["is cancelled", "sleep 600", "cancelled"],
] as const)(
  "what a run that %s leaves is there for the next, in a new sandbox under a new node",
  async ([, ending, status]) => {
    const s = await site();
    const id = await inApp(s, `${work}; echo worked; ${ending}`);
    const sandbox = await s.said(id, "worked");
    if (status === "cancelled") await s.api.runs.cancel(id);
    expect(await s.ended(id)).toMatchObject({ status, workspacePath: expect.stringContaining(sandbox.home) });
    await s.leaseRests(id);
    await sandbox.remove();
    await s.replaceNode();
    const next = await s.ended(await inApp(s, look));
    expect([await s.log(next.id), next.stateLost]).toEqual([asLeft, false]);
  },
);

test("it is shown, kept and removed from its export, by a node that has no driver", async () => {
  const s = await site();
  const { workspaceId } = await s.ended(await inApp(s, work));
  await eventually(() => s.driver.sandboxes().length === 0);
  await s.replaceNode({ drivers: [] });
  expect((await s.api.tasks.diff("t")).patch.match(/^\+\+\+ .*/gm)).toEqual([
    "+++ b/committed.txt",
    "+++ b/loose.txt",
    "+++ b/staged.txt",
  ]);
  const { files, commits } = await s.api.stakes({ kind: "workspace", id: workspaceId! });
  expect(files.map(({ path }) => path).sort()).toEqual([".env", "loose.txt", "staged.txt"]);
  expect(commits).toMatchObject([{ subject: "Work" }]);
  expect(await judged(s, workspaceId!)).toMatchObject({
    status: "ready",
    host: null,
    reason: expect.stringContaining("loose.txt"),
  });

  await s.replaceNode();
  await s.ended(await inApp(s, "rm .env; git add -A; git commit -qm More; git push -q"));
  squashMerge(s.project, "moorline/t");
  await s.replaceNode({ drivers: [] });
  expect(await judged(s, workspaceId!)).toMatchObject({ status: "removed", delivery: "merged" });
  expect(await query(s.databaseUrl, "select from moorline.chunks where kind = 'workspace'")).toEqual([]);
});

test("it is set up once in each sandbox", async () => {
  const s = await site();
  await s.api.sources.define({ sourceId: "app", setup: "mkdir node_modules; echo set up" });
  const logOf = async (more = {}) =>
    s.log((await s.ended(await inApp(s, "test -d node_modules", { leases: reusable, ...more }))).id);
  expect(await logOf({ disposition: "stop_and_retain" })).toContain("\nset up\n");
  expect(await logOf()).toBe("");
  expect(await logOf()).toContain("\nset up\n");
});

test("an export that fails keeps the sandbox, stopped, and holds the next run back until it is mended", async () => {
  const s = await site();
  const [gate, { origin }] = [join(s.root, "gate"), s.project];
  const id = await inApp(s, `${work}; echo worked; until [ -e ${gate} ]; do sleep 0.05; done`);
  const sandbox = await s.said(id, "worked");
  sh(s.root, `mv ${origin} away; touch ${gate}`);
  expect(await s.ended(id)).toMatchObject({ status: "failed", reason: "export_failed" });
  expect(await s.leaseRests(id)).toMatchObject({ resource: "stopped" });
  const next = await inApp(s, look);
  await eventually(async () => (await s.run(next)).wait?.reason.includes("to itself"));

  sh(s.root, `mv away ${origin}`);
  await s.replaceNode();
  // One retry is called off while the sandbox starts, so the run never hears of that start.
  const [mayStart, resume] = [Promise.withResolvers<void>(), s.driver.resume.bind(s.driver)];
  const resumed = vi.spyOn(s.driver, "resume").mockImplementation((call) => mayStart.promise.then(() => resume(call)));
  await s.api.retry({ kind: "run", id });
  await eventually(() => resumed.mock.calls.length > 0);
  await s.api.runs.cancel(id);
  mayStart.resolve();
  expect(await s.leaseRests(id)).toMatchObject({ resource: "stopped" });

  await s.api.retry({ kind: "run", id });
  await s.ended(next);
  expect([await s.log(next), (await s.run(id)).status]).toEqual([asLeft, "succeeded"]);
  await eventually(() => sandbox.state === "gone");
});

test("an export that is cut every time is shown as stuck, and can be called off", async () => {
  let beforeEachCall = async () => {};
  const s = await site({}, { hooks: { gitCredentials: () => beforeEachCall().then(() => null) } });
  const id = await inApp(s, "echo worked; sleep 600");
  const sandbox = await s.said(id, "worked");
  // Each connection lasts long enough to count as sound.
  beforeEachCall = () => setTimeout(delays.soundConnectionMs).then(() => sandbox.cut());
  await s.api.runs.cancel(id);
  await s.stuck(id, /cannot be reached/);
  await eventually(async () => (await s.run(id)).wait?.reason.includes("being exported"));
  await s.api.runs.cancel(id);
  expect(await s.run(id)).toMatchObject({ status: "cancelled", wait: { fix: `moorline retry run ${id}` } });
  expect(await s.leaseRests(id)).toMatchObject({ resource: "stopped" });
});

test("if its sandbox vanishes, the next run has the last export, and is told", async () => {
  const s = await site();
  await s.ended(await inApp(s, work));
  const id = await inApp(s, "git stash -qu; echo stashed; sleep 600");
  await (await s.said(id, "stashed")).remove();
  expect(await s.ended(id)).toMatchObject({ status: "failed", reason: "sandbox_lost" });
  const next = await s.ended(await inApp(s, look));
  expect([await s.log(next.id), next.stateLost]).toEqual([asLeft, true]);
});

test("a sandbox that is stopped under a command is started again for its export", async () => {
  const s = await site({ isolated: true });
  const id = await inApp(s, `${work}; echo worked; sleep 600`);
  await (await s.said(id, "worked")).stop();
  expect(await s.ended(id)).toMatchObject({ status: "failed", reason: "outcome_unknown", hold: null });
  expect(await s.log((await s.ended(await inApp(s, look))).id)).toBe(asLeft);
});

test("a hosted run can ask for its checkout in its sandbox, and otherwise is told what its export leaves out", async () => {
  const s = await site();
  const running = async (input: object) => {
    const id = await s.start({ sourceId: "app", disposition: "destroy", ...input });
    return s.api.waitFor({ kind: "run", id, status: "running" });
  };
  const inside = await running({ checkout: "sandbox" });
  expect(inside.exportNote).toBeNull();
  writeFileSync(join(inside.workspacePath!, "notes.txt"), "mine\n");
  await s.api.runs.complete({ runId: inside.id, verdict: "needs_review" });
  await eventually(() => !existsSync(inside.workspacePath!));
  expect((await s.api.tasks.diff("t")).patch).toContain("+mine");

  const outside = await running({ taskId: "u" });
  expect(outside.exportNote).toContain(`nothing in the sandbox ${outside.leases[0]?.ref}`);
});

test("a workspace stays where it was made, and a shared one cannot be in a sandbox", async () => {
  const s = await site();
  const reasonOf = async (more: object) => (await s.ended(await inApp(s, "true", more))).reason;
  expect([await reasonOf({}), await reasonOf({ leases: undefined })]).toEqual([null, "workspace_elsewhere"]);
  expect([await reasonOf({ taskId: "u", leases: undefined }), await reasonOf({ taskId: "u" })]).toEqual([
    null,
    "workspace_elsewhere",
  ]);
  await s.api.sources.define({ sourceId: "app", mode: "shared_workspace" });
  expect(await s.ended(await inApp(s, "true", { taskId: "v" }))).toMatchObject({
    workspaceFailure: { reason: "sandbox_unsupported" },
  });
});
