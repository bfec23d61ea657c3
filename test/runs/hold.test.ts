import { expect, test } from "vitest";
import { operations, refusal, type Scenario, scenario } from "./scenario.ts";

test.for<[string, string, (s: Scenario, run: string) => Promise<unknown>]>([
  ["commits", "destroyed", (s, run) => s.complete(run)],
  ["fails", "stopped", (s, run) => s.fail(run)],
  ["is cancelled", "stopped", (s, run) => s.cancel(run)],
  ["times out", "stopped", (s) => s.advance("1h")],
])("a run on hold that %s keeps its task, workspace and leases until it is resolved", async ([, resource, end]) => {
  const s = await scenario();
  const runId = await s.start({
    sourceId: "app",
    leases: [{ driver: "fake" }],
    disposition: "destroy",
    deadline: "1h",
  });
  await s.api.runs.hold({ runId, reason: "pid 42 may be alive" });
  await end(s, runId);
  await s.api.tasks.update({ taskId: "t", status: "done" });
  await s.restart();
  await s.advance("40 days", 2);

  expect(await s.owner()).toBe(runId);
  expect(await s.workspaceOf(runId)).toMatchObject({ status: "ready", heldBy: [runId] });
  expect(await s.leaseOf(runId)).toMatchObject({ status: "active" });
  expect(operations(s.driver)).toEqual(["acquire"]);
  expect(await s.stuck()).toMatchObject([
    { id: runId, wait: { reason: "it is on hold: pid 42 may be alive", fix: `moorline resolve ${runId}` } },
  ]);

  await s.api.runs.resolve(runId);
  await s.api.waitFor({ kind: "lease", id: (await s.leaseOf(runId)).id, status: ["released", "failed", "expired"] });
  expect(await s.leaseOf(runId)).toMatchObject({ resource });
  expect(await s.owner()).toBeNull();
  expect(await s.workspaceOf(runId)).toMatchObject({ heldBy: [] });
});

test("a run whose processes may have outlived a restart is put on hold", async () => {
  const s = await scenario();
  const runId = await s.start({ leases: [{ driver: "fake" }] });
  const evidence = { restart: "crash", runner: "dead", processes: "alive", started: true, checkpoint: null } as const;
  await s.settled(s.api.runs.recover({ runId, ...evidence }));
  expect(await s.run(runId)).toMatchObject({ hold: expect.any(String), leases: [{ status: "active" }] });
  expect(await s.owner()).toBe(runId);
});

test("neither a retry nor a queued run starts while a hold lasts", async () => {
  const s = await scenario();
  const [runId, queued] = [await s.start({ retries: 1 }), await s.start()];
  await s.api.runs.hold({ runId, reason: "unverified" });
  await s.fail(runId);
  await s.advance("1h");
  expect((await s.task()).runs).toEqual([
    { id: runId, status: "failed" },
    { id: queued, status: "queued" },
  ]);
  await s.api.runs.resolve(runId);
  expect(await s.run(await s.owner())).toMatchObject({ retryOf: runId });
});

test("a lease that is registered under a hold waits for it too", async () => {
  const s = await scenario();
  const runId = await s.start();
  await s.api.runs.hold({ runId, reason: "unverified" });
  await s.complete(runId);
  await s.settled(s.api.runs.registerLease({ runId, driver: "fake", ref: "box" }));
  expect(operations(s.driver)).toEqual([]);
  await s.settled(s.api.runs.resolve(runId));
  expect(operations(s.driver)).toEqual(["stop"]);
});

test("resolving the hold of a run that has not ended settles nothing", async () => {
  const s = await scenario();
  const runId = await s.start({ leases: [{ driver: "fake" }] });
  await s.api.runs.hold({ runId, reason: "unverified" });
  await s.settled(s.api.runs.resolve(runId));
  expect(await s.run(runId)).toMatchObject({ status: "running", hold: null, leases: [{ status: "active" }] });
  expect(await refusal(s.api.runs.resolve(runId))).toMatch(/^not_accepted: /);
});
