import { describe, expect, test, vi } from "vitest";
import { DriverError } from "../../src/index.ts";
import { fakeDriver } from "../../src/testing/index.ts";
import { agent, waiting } from "../monitors/agent.ts";
import { eventually } from "../supervisor/support.ts";
import { finished, inApp } from "../workspaces/checkout.ts";
import { operations, refusal, scenario } from "./scenario.ts";

describe("a command that says what its caller saw", () => {
  test("does not release the run that has come to own the task since", async () => {
    const s = await scenario();
    const [a, b, c] = [await s.start(), await s.start(), await s.start()];
    const { seen } = await s.task();
    await s.complete(a);
    expect(await refusal(s.api.tasks.release({ taskId: "t", seen }))).toMatch(/^conflict: task t has changed/);
    expect(await s.owner()).toBe(b);
    expect(await s.api.tasks.release({ taskId: "t", seen: (await s.task()).seen })).toMatchObject({ ownerRunId: c });
  });

  test("neither clears nor triggers a monitor that has been set again", async () => {
    const s = await waiting();
    const { seen } = await s.monitor();
    await s.api.monitors.set({ taskId: "t", key: "again", in: "2h", notes: "later" });
    expect(await refusal(s.api.monitors.clear({ taskId: "t", seen }))).toMatch(/^conflict: /);
    expect(await refusal(s.api.monitors.trigger({ taskId: "t", seen }))).toMatch(/^conflict: /);
    const cleared = await s.api.monitors.clear({ taskId: "t", seen: (await s.monitor()).seen });
    expect(cleared.monitor?.status).toBe("cleared");
  });

  test("does not cancel a run that has started since, nor lift another hold", async () => {
    const s = await scenario();
    const [first, runId] = [await s.start(), await s.start()];
    const queued = await s.run(runId);
    await s.complete(first);
    expect(await refusal(s.api.runs.cancel({ runId, seen: queued.seen }))).toMatch(/^conflict: /);

    await s.api.runs.hold({ runId, reason: "pid 1" });
    const { seen } = await s.run(runId);
    await s.api.runs.resolve({ runId, seen });
    await s.api.runs.hold({ runId, reason: "pid 2" });
    expect(await refusal(s.api.runs.resolve({ runId, seen }))).toMatch(/^conflict: /);
  });
});

describe("retry on a run that has ended", () => {
  test("with a failure of its own says that it runs nothing", async () => {
    const s = await scenario();
    const id = await s.finish(inApp, { status: "failed" });
    expect((await s.run(id)).actions).toEqual([]);
    expect(await refusal(s.retry("run", id))).toMatch(/^not_accepted: .*does not run it again, so start a new run/);
  });

  test("does not bring back a checkout that was exported and removed", async () => {
    const s = await scenario();
    const { run, id } = await finished(s);
    await s.advance("1 day");
    expect(await refusal(s.retry("run", run))).toMatch(/^not_accepted: .*nothing left to export/);
    expect(await s.workspace(id)).toMatchObject({ status: "removed" });
  });
});

describe("clearing a monitor", () => {
  test("cancels its woken run that is queued behind another", async () => {
    const s = await agent();
    await s.set(s.first);
    await s.settled(s.api.monitors.trigger("t"));
    await s.settled(s.api.monitors.clear({ taskId: "t" }));
    await s.complete(s.first, { verdict: "needs_review" });
    expect((await s.task()).runs.map(({ status }) => status)).toEqual(["succeeded", "cancelled"]);
  });

  test("cancels its woken run that is waiting for a lease, and leaves one that has started", async () => {
    const s = await waiting({}, {}, { leases: [{ driver: "fake" }] });
    s.driver.faults.fail("acquire", "capacity");
    await s.advance("1h");
    const woken = await s.owner();
    await s.settled(s.api.monitors.clear({ taskId: "t" }));
    expect(await s.run(woken)).toMatchObject({ status: "cancelled" });

    await s.api.monitors.set({ taskId: "t", key: "again", in: "1h", notes: "later" });
    await s.advance("1h");
    await s.settled(s.api.monitors.clear({ taskId: "t" }));
    expect(await s.run(await s.owner())).toMatchObject({ status: "running" });
  });
});

test("a tool's answer names its task, and gives no next check for a monitor that will make none", async () => {
  const s = await agent();
  expect(await s.set(s.first)).toMatchObject({ taskId: "t", monitor: { nextCheckAt: s.hour(1) } });
  const none = { nextCheckAt: null };
  expect(await s.set(s.first, null, { idempotencyKey: "clear" })).toMatchObject({ taskId: "t", monitor: none });
  await s.set(s.first, {}, { idempotencyKey: "again" });
  await s.yield(s.first);
  await s.advance("1h");
  expect(await s.context(await s.owner())).toMatchObject({ monitor: { status: "triggered", ...none } });
});

test("a task in progress is idle, and not stuck, while it has neither a run nor a wake to come", async () => {
  const s = await waiting();
  const idle = async () => (await s.api.status()).idle.map(({ id }) => id);
  expect([await idle(), (await s.task()).wait]).toEqual([[], null]);
  await s.advance("1h");
  expect(await idle()).toEqual([]);
  await s.cancel(await s.owner());
  expect([await idle(), await s.stuck()]).toEqual([["t"], []]);
  expect((await s.task()).wait).toMatchObject({ idle: true, stuck: false, fix: "moorline task t --status done" });
  await s.api.tasks.update({ taskId: "t", status: "in_review" });
  expect(await idle()).toEqual([]);
});

describe("a hold that is first placed after the commit", () => {
  const start = { ...inApp, leases: [{ driver: "fake" }], disposition: "destroy" } as const;

  test("keeps a lease that is still unsettled, and the workspace, until it is resolved", async () => {
    const s = await scenario();
    s.driver.faults.fail("destroy", "unavailable");
    const runId = await s.finish(start);
    await s.api.runs.hold({ runId, reason: "pid 42" });
    await s.advance("2 days", 2);
    expect(operations(s.driver)).toEqual(["acquire", "destroy"]);
    expect(await s.workspaceOf(runId)).toMatchObject({ status: "ready", heldBy: [runId] });
    expect(await s.stuck()).toMatchObject([{ id: runId, wait: { fix: `moorline resolve ${runId}` } }]);

    await s.settled(s.api.runs.resolve(runId));
    expect(await s.leaseOf(runId)).toMatchObject({ resource: "destroyed" });
    expect(await s.workspaceOf(runId)).toMatchObject({ heldBy: [] });
  });

  test("is refused once every lease is settled", async () => {
    const s = await scenario();
    const runId = await s.finish(start);
    expect(await refusal(s.api.runs.hold({ runId, reason: "pid 42" }))).toMatch(/^not_accepted: /);
  });
});

test("a launch that must wait backs off, and says what it waits for", async () => {
  const launch = vi.fn(() => Promise.reject(new DriverError("capacity")));
  const s = await scenario({ drivers: [{ ...fakeDriver("full"), launch }] });
  const id = await s.start({ command: ["true"], leases: [{ driver: "full" }] });
  const waits = [];
  for (let tries = 1; tries <= 4; tries++) {
    await eventually(async () =>
      expect([launch.mock.calls.length, (await s.run(id)).wait?.stuck]).toEqual([tries, true]),
    );
    expect((await s.run(id)).wait?.reason).toContain("no capacity");
    waits.push(await s.nextInMs("run", id));
    await s.retry("run", id);
  }
  expect(waits[0]).toBe(5000);
  expect(waits[3]).toBeGreaterThanOrEqual(30_000);
});
