import { expect, test } from "vitest";
import { fakeDriver, fakeProvider } from "../../src/testing/index.ts";
import { refusal, scenario } from "../runs/scenario.ts";
import { inApp } from "../workspaces/checkout.ts";

const local = { ...inApp, leases: [{ driver: "fake", policy: "reuse_by_workspace" }], agent: "ada" } as const;

/** A machine's own driver and provider. */
function disk(host: string) {
  const driver = Object.assign(fakeDriver(), { local: true });
  const provider = fakeProvider("fake", { local: true });
  return { host, drivers: [driver], providers: [provider] } as const;
}

test("a machine that is gone is listed, written off, and its tasks go on elsewhere", async () => {
  const s = await scenario(disk("old"));
  const working = await s.start({ ...local, taskId: "working", retries: 1 });
  const held = await s.start({ ...local, taskId: "held" });
  await s.api.runs.hold({ runId: held, reason: "pid 42" });
  await s.fail(held);
  const yielded = await s.start({ ...local, taskId: "waking" });
  await s.api.monitors.set({ taskId: "waking", key: "k", in: "1h", notes: "check CI" });
  await s.complete(yielded, { verdict: "yielded" });
  const exporting = await s.start({ ...local, taskId: "exporting" });
  await s.api.sources.define({ ...inApp, provider: "fake", repository: "app.git" }, { tenant: "b" });
  const other = await s.settled(s.api.runs.start({ ...local, taskId: "t" }, { tenant: "b" }));

  const next = disk("new");
  await s.restart(next);
  await s.complete(exporting);
  await s.advance("1h");
  await s.advance("1m");
  const woken = await s.owner("waking");
  expect((await s.workspaceOf(woken)).wait?.reason).toContain('"moorline host retire old"');

  const plan = await s.api.hosts.retire({ host: "old", dryRun: true });
  expect(plan.writtenOff.filter(({ kind }) => kind === "workspace")).toHaveLength(5);
  expect(plan.writtenOff).toContainEqual({ tenant: "b", kind: "run", id: other.runId, loss: "it ends" });
  expect(await s.run(working)).toMatchObject({ status: "running" });

  const { id: leaseId, ref } = await s.leaseOf(working);
  expect(await s.settled(s.api.hosts.retire({ host: "old" }))).toMatchObject({ skipped: [] });
  await s.advance("30s");
  expect(await s.run(working)).toMatchObject({ status: "failed", reason: "host_retired" });
  expect(await s.run(exporting)).toMatchObject({ status: "failed", reason: "workspace_lost", decision: null });
  expect(await s.run(held)).toMatchObject({ hold: null });
  expect(await s.lease(leaseId)).toMatchObject({ resource: "destroyed" });
  expect((await s.journal("lease", leaseId)).at(-1)?.detail).toEqual({ left: { driver: "fake", ref, host: "old" } });
  for (const run of [woken, await s.owner("working"), await s.start({ ...local, taskId: "held" })]) {
    expect(await s.run(run)).toMatchObject({ status: "running", stateLost: true, checkoutRebuilt: true });
    expect([(await s.workspaceOf(run)).host, (await s.leaseOf(run)).host]).toEqual(["new", "new"]);
  }
  await s.advance("1m");
  expect([await s.stuck(), (await s.api.status({ tenant: "b" })).stuck]).toEqual([[], []]);
  expect(await refusal(s.api.hosts.retire({ host: "old" }))).toMatch(/^not_found: /);
});

test("a machine that is alive is not retired, be it idle, drained with a call in flight, or the one asked", async () => {
  const old = disk("old");
  const s = await scenario({ ...old, claimTtl: "5s" });
  const run = await s.start(local);
  const client = await s.kit.startNode({ supervise: false, host: "laptop" });
  for (const asked of [s.api, client]) expect(await refusal(asked.hosts.retire({ host: "old" }))).toMatch(/^in_use: /);

  const stopping = old.drivers[0].faults.pause("stop");
  await s.api.runs.cancel(run);
  await stopping.reached;
  await s.api.node.drain();
  expect(await refusal(client.hosts.retire({ host: "old" }))).toMatch(/^in_use: /);
  expect(await s.workspaceOf(run)).toMatchObject({ status: "ready" });
});
