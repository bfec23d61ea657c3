import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { query } from "../support/query.ts";
import { eventually, shell, site } from "./site.ts";

const hosted = { sourceId: "app", disposition: "destroy", checkout: "sandbox" } as const;
type Site = Awaited<ReturnType<typeof site>>;

async function atWork(s: Site, more = {}) {
  const id = await s.start({ ...hosted, ...more });
  const { workspacePath, leases } = await s.api.waitFor({ kind: "run", id, status: "running" });
  writeFileSync(join(workspacePath!, "early.txt"), "early\n");
  return { id, path: workspacePath!, leases, sandbox: await s.sandboxOf(id) };
}

async function heldAndResolved(s: Site) {
  const run = await atWork(s);
  await s.api.runs.hold({ runId: run.id, reason: "its process may be alive" });
  await s.api.runs.complete({ runId: run.id, verdict: "needs_review" });
  await s.ended(run.id);
  writeFileSync(join(run.path, "late.txt"), "late\n");
  await s.api.runs.resolve(run.id);
  await s.stuck(run.id, /has not been exported/);
  return run;
}

test("what a process writes under a hold is exported before its sandbox goes", async () => {
  const s = await site();
  const { id, path } = await heldAndResolved(s);
  await s.api.retry({ kind: "run", id });
  await eventually(() => !existsSync(path));
  expect((await s.api.tasks.diff("t")).patch).toMatch(/\+early.*\+late/s);
});

test("an export whose lease has been discarded and pruned is given up at the next try", async () => {
  const s = await site();
  const { id, path, leases } = await heldAndResolved(s);
  await s.api.discard({ kind: "lease", id: leases[0]!.id });
  await eventually(async () => (await s.run(id)).leases[0]?.resource === "destroyed");
  await query(s.databaseUrl, "delete from moorline.entities where kind = 'lease'");
  await s.api.retry({ kind: "run", id });
  await eventually(async () => (await s.run(id)).wait === null);
  expect(existsSync(path)).toBe(false);
});

test("the loss of a run's other lease is not taken for that of its sandbox", async () => {
  const s = await site();
  const resumed = Promise.withResolvers<void>();
  const asked = Promise.withResolvers<void>();
  const resume: typeof s.driver.resume = async (call) => {
    asked.resolve();
    await resumed.promise;
    return s.driver.resume(call);
  };
  await s.replaceNode({ drivers: [{ ...s.driver, resume }] });
  const { id, path, sandbox } = await atWork(s);
  await s.api.runs.registerLease({ runId: id, driver: "remote", ref: "other", host: "lost" });
  await sandbox.stop();
  await s.api.runs.complete({ runId: id, verdict: "needs_review" });
  await asked.promise;
  await s.api.hosts.retire({ host: "lost" });
  resumed.resolve();
  expect(await s.ended(id)).toMatchObject({ status: "succeeded" });
  await eventually(() => !existsSync(path));
  expect((await s.api.tasks.diff("t")).patch).toContain("+early");
});

test("an erasure calls off the export from a sandbox that cannot be reached", async () => {
  const [s, own] = [await site(), { tenant: "leaver" }];
  await s.api.sources.define({ sourceId: "app", repository: s.project.origin }, own);
  const { runId: id } = await s.api.runs.start({ ...hosted, taskId: "t", leases: [{ driver: "remote" }] }, own);
  const { leases } = await s.api.waitFor({ kind: "run", id, status: "running" }, own);
  const sandbox = s.driver.sandbox(leases[0]!.ref!);
  sandbox.trouble("unreachable");
  await s.api.runs.cancel(id, own);
  await eventually(async () => (await s.api.explain({ kind: "run", id }, own)).wait?.stuck);
  await s.api.tenants.erase(own);
  expect(await s.api.waitFor({ kind: "run", id }, own)).toMatchObject({ status: "cancelled" });
});

test("a sandbox is sent only the login that its run may have", async () => {
  const asked: (string | null)[] = [];
  const s = await site({}, { hooks: { gitCredentials: ({ runId }) => (asked.push(runId), null) } });
  const { id } = await s.finish({ sourceId: "app", command: shell("true") });
  // The workspace is made, then checked out, worked in and exported, and the node reads the export back.
  expect(asked).toEqual([null, id, id, id, null]);
});
