import { describe, expect, test } from "vitest";
import { daytonaDriver } from "../../src/drivers/daytona.ts";
import { startKit } from "../support/kit.ts";
import { MockDaytona } from "./support/daytona.ts";
import { probeOf, reasonOf } from "./support/probe.ts";
import { reach, refusal, serve } from "./support/service.ts";

const create = /^POST \/sandbox$/;

async function setUp() {
  const mock = await serve(new MockDaytona());
  const probe = probeOf(daytonaDriver(reach(mock)));
  const call = await probe.acquire();
  const sandbox = Object.assign(mock.sandboxes.get(call().ref)!, { files: ["work"] });
  return { mock, probe, driver: probe.driver, call, sandbox };
}

test("turns the provider's timers off", async () => {
  const { sandbox } = await setUp();
  expect(sandbox).toMatchObject({ autoStopInterval: 0, autoPauseInterval: 0, autoDeleteInterval: -1 });
});

test("says destroyed only once the sandbox is gone", async () => {
  const { mock, driver, call } = await setUp();
  mock.looksPerChange = 2;
  expect(await driver.destroy(call())).toBe("destroyed");
  expect(mock.sandboxes.size).toBe(0);
});

test("waits out a change of state before it asks for another", async () => {
  const { mock, driver, call, sandbox } = await setUp();
  mock.looksPerChange = 2;
  Object.assign(sandbox, { state: "stopping", desiredState: "stopped" });
  expect(await driver.inspect(call())).toBe("in_transition");
  expect(await driver.resume(call())).toBe("running");
});

test("reads the state again after a refusal", async () => {
  const { mock, driver, call } = await setUp();
  mock.failNext(/stop$/, { afterWork: refusal(409, "State change in progress") });
  expect(await driver.stop(call())).toBe("stopped");
});

test("takes a full quota for a lack of capacity", async () => {
  const { mock, probe, driver, call } = await setUp();
  await driver.stop(call());
  mock.failNext(/start$/, refusal(400, "Total CPU limit exceeded"));
  expect(await reasonOf(driver.resume(call()))).toBe("capacity");
  mock.failNext(create, refusal(403, "Disk quota exceeded"));
  expect(await reasonOf(probe.acquire())).toBe("capacity");
});

test("refuses to stop a sandbox that a stop would delete", async () => {
  const { driver, call, sandbox } = await setUp();
  sandbox.autoDeleteInterval = 0;
  expect(await reasonOf(driver.stop(call()))).toBe("invalid_spec");
  expect(sandbox.state).toBe("started");
});

test("cancels a delayed delete as it stops a sandbox", async () => {
  const { driver, call, sandbox } = await setUp();
  sandbox.autoDeleteInterval = 30;
  await driver.stop(call());
  expect(sandbox).toMatchObject({ state: "stopped", autoDeleteInterval: -1 });
});

test("refuses another tenant's sandbox by its name too", async () => {
  const { driver, call, sandbox } = await setUp();
  expect(await reasonOf(driver.destroy(call({ tenant: "other", ref: sandbox.name })))).toBe("invalid_spec");
  expect(sandbox.desiredState).toBe("started");
});

describe("the disk quota", () => {
  test("is not used up by stopped sandboxes, which still resume", async () => {
    const { mock, probe, driver, call, sandbox } = await setUp();
    await driver.stop(call());
    for (let run = 0; run < mock.disksMax; run++) {
      mock.idleFor(10);
      await driver.stop((await probe.acquire())());
    }
    expect(sandbox.state).toBe("archived");
    expect([await driver.resume(call()), sandbox.files]).toEqual(["running", ["work"]]);
  });

  test.each([
    ["our own", undefined, "archived"],
    ["a registered", {}, "stopped"],
  ])("and %s sandbox with Daytona's default of a week", async (_whose, labels, state) => {
    const { mock, driver, call, sandbox } = await setUp();
    Object.assign(sandbox, { autoArchiveInterval: 7 * 24 * 60, labels: labels ?? sandbox.labels });
    await driver.stop(call());
    mock.idleFor(10);
    expect(sandbox.state).toBe(state);
  });

  test("a sandbox that is being archived counts as stopped", async () => {
    const { mock, driver, call, sandbox } = await setUp();
    mock.looksPerChange = 3;
    Object.assign(sandbox, { state: "archiving", desiredState: "archived" });
    expect([await driver.inspect(call()), await driver.stop(call())]).toEqual(["stopped", "stopped"]);
    expect(sandbox.state).toBe("archiving");
    mock.looksPerChange = 0;
  });
});

describe("a start that Daytona has only noted", () => {
  test.each(["stopped", "archived", "paused"])("is waited for by a stop, from %s", async (state) => {
    const { mock, driver, call, sandbox } = await setUp();
    mock.looksPerChange = 3;
    Object.assign(sandbox, { state, desiredState: "started" });
    expect(await driver.inspect(call())).toBe("in_transition");
    expect(await driver.stop(call())).toBe("stopped");
    expect(sandbox).toMatchObject({ state: "stopped", desiredState: "stopped" });
  });
});

test("a stop ends the processes that a pause has kept", async () => {
  const { driver, call, sandbox } = await setUp();
  Object.assign(sandbox, { state: "paused", desiredState: "paused" });
  expect([await driver.inspect(call()), await driver.stop(call())]).toEqual(["stopped", "stopped"]);
  expect(sandbox.state).toBe("stopped");
});

describe("a sandbox that has failed", () => {
  const diskFull = { state: "error", errorReason: "write: no space left on device", recoverable: true };
  const unrecoverable = { state: "error", errorReason: "exit code 137", recoverable: false };
  const onlyFromBackup = { state: "error", errorReason: "Job timed out", recoverable: true };

  test.each([
    ["stop", "stopped"],
    ["resume", "running"],
  ] as const)("for want of disk is recovered by %s", async (method, answer) => {
    const { driver, call, sandbox } = await setUp();
    Object.assign(sandbox, diskFull);
    expect([await driver[method](call()), sandbox.files]).toEqual([answer, ["work"]]);
  });

  test("is reported as failed when its disk can grow no more", async () => {
    const { mock, driver, call, sandbox } = await setUp();
    Object.assign(sandbox, diskFull);
    mock.failNext(/recover$/, refusal(403, "Storage cannot be expanded"));
    expect(await reasonOf(driver.stop(call()))).toBe("resource_failed");
  });

  test.each([unrecoverable, onlyFromBackup])("with $errorReason keeps its files until a destroy", async (failure) => {
    const { mock, driver, call, sandbox } = await setUp();
    Object.assign(sandbox, failure);
    expect(await reasonOf(driver.stop(call()))).toBe("resource_failed");
    expect(await reasonOf(driver.resume(call()))).toBe("resource_failed");
    expect(sandbox).toMatchObject({ state: "error", files: ["work"] });
    expect([await driver.destroy(call()), mock.sandboxes.size]).toEqual(["destroyed", 0]);
  });

  test("at its creation is replaced, and the run starts", async () => {
    const mock = await serve(new MockDaytona());
    mock.creationsToFail = 1;
    const kit = await startKit({ drivers: [daytonaDriver(reach(mock))] });
    const { runId } = await kit.moorline.runs.start({ taskId: "t", leases: [{ driver: "daytona" }] });
    await kit.quiet();
    await kit.advance("5s");
    const { status, leases } = await kit.moorline.explain({ kind: "run", id: runId });
    expect([status, [...mock.sandboxes.keys()]]).toEqual(["running", [leases[0]?.ref]]);
  });

  test("at a creation whose reply was lost is replaced too", async () => {
    const { mock, probe } = await setUp();
    const request = probe.request();
    mock.creationsToFail = 1;
    mock.failNext(create, "lose reply");
    await reasonOf(probe.acquire(request));
    expect(await reasonOf(probe.acquire(request))).toBe("resource_failed");
    await probe.expectListed(request.labels, [(await probe.acquire(request))().ref]);
  });
});
