import { describe, expect, test, vi } from "vitest";
import { always, callsOf, operations, refusal, type Scenario, scenario } from "../runs/scenario.ts";

const leases = [{ driver: "fake" }];

/** Hands the run a resource that the host made itself. */
function register(s: Scenario, runId: string, ref: string) {
  s.driver.resources.set(ref, { state: "running", listed: true, labels: {}, createdAt: Date.now() });
  return s.settled(s.api.runs.registerLease({ runId, driver: "fake", ref }));
}

describe("a lease", () => {
  test("is not settled while its run's finalization may still succeed", async () => {
    const s = await scenario();
    s.provider.faults.fail("finalize", "storage_pending");
    const exporting = s.provider.faults.pause("finalize");
    const run = await s.finish({ sourceId: "app", leases, disposition: "destroy" });
    await s.advance("1h");
    await exporting.reached;
    expect(operations(s.driver)).toEqual(["acquire"]);
    exporting.resume();
    await s.kit.quiet();
    expect(await s.leaseOf(run)).toMatchObject({ resource: "destroyed" });
  });

  test("is settled by the next supervisor, when its run ended with none alive", async () => {
    const onLeaseSettled = vi.fn();
    const s = await scenario({ hooks: { onLeaseSettled } });
    const runId = await s.start({ leases, disposition: "destroy" });
    await s.restart({ supervise: false });
    await s.complete(runId);
    expect(await s.leaseOf(runId)).toMatchObject({ status: "pending_cleanup", resource: "running" });
    await s.restart();
    expect(operations(s.driver)).toEqual(["acquire", "destroy"]);
    expect(onLeaseSettled.mock.calls).toMatchObject([[{ runId, resource: "destroyed" }, {}]]);
  });

  test.for([
    ["stop_and_retain", "stop", "before", "stopped"],
    ["stop_and_retain", "stop", "after", "stopped"],
    ["destroy", "destroy", "before", "destroyed"],
    ["destroy", "destroy", "after", "destroyed"],
  ] as const)("under %s repeats its %s after a crash %s the call", async ([disposition, operation, when, resource]) => {
    const s = await scenario();
    const call = s.driver.faults.pause(operation, when);
    const run = await s.finish({ leases, disposition });
    await call.reached;
    await s.restart();
    const [, first, second] = s.driver.calls;
    expect(operations(s.driver)).toEqual(["acquire", operation, operation]);
    expect(second?.operationId).toBe(first?.operationId);
    expect(await s.leaseOf(run)).toMatchObject({ status: "released", resource });
  });

  test("that is being stopped is not destroyed, whatever its run says by then", async () => {
    const s = await scenario();
    s.driver.faults.fail("stop", "timeout", 3);
    const run = await s.finish({ leases, disposition: "stop_and_retain" });
    await s.tamper("run", run, "spec.disposition", { version: 1, value: "destroy" });
    await s.restart();
    await s.retry("lease", (await s.leaseOf(run)).id);
    await s.advance("1h", 3);
    expect(operations(s.driver)).toEqual(["acquire", "stop", "stop", "stop", "stop"]);
    expect(await s.leaseOf(run)).toMatchObject({ resource: "stopped" });
  });
});

describe("a resource that the host registers", () => {
  test("is settled with its run, and registering it again is a replay", async () => {
    const s = await scenario();
    const run = await s.start({ disposition: "destroy" });
    const { leaseId } = await register(s, run, "box");
    expect(await register(s, run, "box")).toEqual({ leaseId, replayed: true });
    await s.complete(run);
    expect(s.driver.calls).toMatchObject([{ operation: "destroy", ref: "box", lease: leaseId }]);
  });

  test("after its run was finalized is settled too", async () => {
    const s = await scenario();
    const { leaseId } = await register(s, await s.finish({ disposition: "destroy" }), "late");
    expect(await s.lease(leaseId)).toMatchObject({ status: "released", resource: "destroyed" });
  });

  test("during a sibling's release is settled without waiting for it", async () => {
    const s = await scenario();
    const releasing = s.driver.faults.pause("destroy");
    const run = await s.finish({ leases, disposition: "destroy" });
    await register(s, run, "late");
    expect([...s.driver.resources.keys()]).toEqual(["fake-1"]);
    releasing.resume();
    await s.kit.quiet();
    expect(s.driver.resources.size).toBe(0);
  });

  test("cannot belong to two runs at once", async () => {
    const s = await scenario();
    const [first, second] = [await s.start(), await s.start({ taskId: "u" })];
    await register(s, first, "box");
    expect(await refusal(register(s, second, "box"))).toMatch(/^in_use: that resource is in use/);
    expect(await s.run(second)).toMatchObject({ leases: [] });
  });
});

describe("a failed call", () => {
  test.for<[string, string, (faults: Scenario["driver"]["faults"]) => void]>([
    ["throws", "outcome_unknown", (faults) => faults.fail("destroy", new Error("key sk-secret was refused"))],
    ["returns nonsense", "invalid_answer", (faults) => faults.answer("destroy", { ok: "sk-secret" })],
    ["returns another call's answer", "invalid_answer", (faults) => faults.answer("destroy", "stopped")],
    ["hangs", "timeout", (faults) => faults.answer("destroy", new Promise(() => {}))],
  ])("that %s shows its age, reason and next attempt", async ([, failure, inject]) => {
    const s = await scenario();
    const run = await s.start({ leases, disposition: "destroy" });
    inject(s.driver.faults);
    await s.restart({ driverTimeout: failure === "timeout" ? 20 : "2m" });
    await s.complete(run);
    const { id, ...lease } = await s.leaseOf(run);
    expect(lease).toMatchObject({ status: "pending_cleanup", resource: "unknown", attempts: 1, failure });
    expect(await s.nextInMs("lease", id)).toBe(30_000);
    expect(await s.dump()).not.toContain("sk-secret");

    await s.restart({ supervise: false });
    await s.advance("5s");
    const [{ wait } = { wait: null }] = await s.stuck();
    expect(wait).toMatchObject({ reason: expect.stringMatching(/^the driver/), fix: `moorline retry lease ${id}` });
    expect(wait?.ageMs).toBeGreaterThanOrEqual(5000);

    await s.restart();
    await s.advance("25s");
    expect(await s.lease(id)).toMatchObject({ status: "released", resource: "destroyed" });
  });

  test("backs off with jitter to 30 minutes, and is never given up", async () => {
    const s = await scenario();
    s.driver.faults.fail("stop", "timeout", 20);
    const { id } = await s.leaseOf(await s.finish({ leases }));
    const waits: number[] = [];
    for (let failures = 0; failures < 20; failures++) {
      waits.push(await s.nextInMs("lease", id));
      await s.advance("30m");
    }
    const [rising, capped] = [waits.slice(0, 7), waits.slice(7)];
    expect(rising).toEqual(rising.toSorted((a, b) => a - b));
    expect(Math.min(...capped)).toBeGreaterThan(20 * 60_000);
    expect(Math.max(...capped)).toBeLessThanOrEqual(30 * 60_000);
    expect(new Set(capped).size).toBeGreaterThan(1);
    expect(await s.lease(id)).toMatchObject({ status: "released", resource: "stopped", failure: null });
  });

  test("costs no attempt when the driver is unavailable, and still backs off", async () => {
    const s = await scenario();
    s.driver.faults.fail("stop", "unavailable", always);
    const { id } = await s.leaseOf(await s.finish({ leases }));
    for (const [made, longestMs] of [30_000, 60_000, 120_000, 240_000, 480_000].entries()) {
      const waitMs = await s.nextInMs("lease", id);
      expect(waitMs).toBeGreaterThanOrEqual(0.75 * longestMs);
      expect(waitMs).toBeLessThanOrEqual(longestMs);
      await s.advance(Math.floor(waitMs / 4));
      expect(callsOf(s.driver, "stop")).toHaveLength(made + 1);
      await s.advance(Math.ceil(0.75 * waitMs));
      expect(callsOf(s.driver, "stop")).toHaveLength(made + 2);
    }
    expect(await s.lease(id)).toMatchObject({ status: "pending_cleanup", attempts: 0, failure: "unavailable" });
  });

  test("is not even made by a node that lacks the driver, and shows as stuck", async () => {
    const s = await scenario();
    const run = await s.start({ leases });
    await s.restart({ drivers: [] });
    await s.complete(run);
    await s.advance("1h");
    expect(await s.leaseOf(run)).toMatchObject({
      attempts: 0,
      wait: { stuck: true, reason: expect.stringContaining("has the driver fake") },
    });
    await s.restart();
    expect(await s.leaseOf(run)).toMatchObject({ resource: "stopped" });
  });
});
