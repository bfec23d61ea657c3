import { describe, expect, onTestFinished, test, vi } from "vitest";
import { e2bDriver } from "../../src/drivers/e2b.ts";
import { startKit } from "../support/kit.ts";
import { MockE2b } from "./support/e2b.ts";
import { probeOf, reasonOf } from "./support/probe.ts";
import { reach, refusal, serve } from "./support/service.ts";

const create = /^POST \/v2\/sandboxes$/;
const minute = 60_000;

async function setUp() {
  const mock = await serve(new MockE2b());
  return { mock, probe: probeOf(e2bDriver(reach(mock))) };
}

/** A sandbox in which a run has written a file and left a process. */
async function inUse() {
  const { mock, probe } = await setUp();
  const call = await probe.acquire();
  const sandbox = Object.assign(mock.sandboxes.get(call().ref)!, { files: ["work"], processes: ["agent"] });
  return { mock, driver: probe.driver, call, sandbox };
}

/** Moves the clock of both sides. */
function pass(ms: number): void {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms });
  onTestFinished(() => void vi.useRealTimers());
}

test("has the provider's timeout pause a sandbox, not kill it", async () => {
  const { probe } = await setUp();
  const call = await probe.acquire();
  pass(61 * minute);
  expect(await probe.driver.inspect(call())).toBe("stopped");
  expect(await probe.driver.resume(call())).toBe("running");
});

test("does not take a conflict for a pause", async () => {
  const { mock, probe } = await setUp();
  const call = await probe.acquire();
  mock.failNext(/pause$/, refusal(409, "A snapshot is in progress"));
  expect(await reasonOf(probe.driver.stop(call()))).toBe("in_transition");
});

test("really kills when E2B_DEBUG is set", async () => {
  const { mock, probe } = await setUp();
  vi.stubEnv("E2B_DEBUG", "true");
  onTestFinished(() => void vi.stubEnv("E2B_DEBUG", undefined));
  await probe.driver.destroy((await probe.acquire())());
  expect([mock.count(/^DELETE/), mock.sandboxes.size]).toEqual([1, 0]);
});

test("leaves a twin findable, and makes no third, where idempotency keys are ignored", async () => {
  const { mock, probe } = await setUp();
  const request = probe.request();
  mock.honoursIdempotencyKeys = false;
  const catchUp = mock.lagList();
  mock.failNext(create, "lose reply");
  await reasonOf(probe.acquire(request));
  await probe.acquire(request);
  catchUp();
  await probe.acquire(request);
  expect(await probe.list(request.labels)).toHaveLength(2);
});

describe("a pause", () => {
  test.each(["its signal", "its deadline"])("is seen through when a stop is given up by %s", async (cause) => {
    const { mock, driver, call, sandbox } = await inUse();
    const held = mock.holdPause();
    const controller = new AbortController();
    const timers = vi.spyOn(globalThis, "setTimeout");
    onTestFinished(() => timers.mockRestore());
    const stop = reasonOf(driver.stop(call({ signal: controller.signal })));
    const [reachDeadline] = timers.mock.calls[0]!;
    const finish = await held;
    if (cause === "its signal") controller.abort();
    else reachDeadline();
    expect(await stop).toBe("timeout");
    expect(await driver.inspect(call())).toBe("in_transition");
    finish();
    expect([await driver.stop(call()), sandbox.files]).toEqual(["stopped", ["work"]]);
  });

  test("may take all of the 70 s that E2B gives it", async () => {
    const { mock, driver, call, sandbox } = await inUse();
    const [stopCall, inspectCall, timeUp] = [call(), call(), new AbortController()];
    const timeouts = vi.spyOn(AbortSignal, "timeout");
    timeouts.mockImplementation((ms) => (ms <= 70_000 ? timeUp : new AbortController()).signal);
    onTestFinished(() => timeouts.mockRestore());
    const held = mock.holdPause();
    const stop = driver.stop(stopCall);
    const finish = await held;
    timeouts.mockRestore();
    timeUp.abort();
    await driver.inspect(inspectCall);
    finish();
    expect([await stop, sandbox.files]).toEqual(["stopped", ["work"]]);
  });

  test.each([
    ["stop", "stopped"],
    ["resume", "running"],
    ["destroy", "destroyed"],
  ] as const)("is waited for by a later %s", async (method, answer) => {
    const { mock, driver, call } = await inUse();
    const held = mock.holdPause();
    const stop = driver.stop(call());
    const finish = await held;
    const changes = () => mock.count(/^(POST|DELETE)/);
    const before = changes();
    expect(await reasonOf(driver[method](call({ deadline: Date.now() + 500 })))).toBe("timeout");
    const later = driver[method](call());
    await driver.inspect(call());
    expect(changes()).toBe(before);
    finish();
    expect([await stop, await later]).toEqual(["stopped", answer]);
  });

  test("by another node is not taken for done while it can still fail", async () => {
    const { mock, driver, call } = await inUse();
    const held = mock.holdPause();
    const stop = driver.stop(call());
    const finish = await held;
    expect(await reasonOf(e2bDriver(reach(mock)).stop(call({ deadline: Date.now() + 500 })))).toBe("timeout");
    finish();
    expect(await stop).toBe("stopped");
  });

  test("is over before its node has closed", async () => {
    const mock = await serve(new MockE2b());
    const driver = e2bDriver(reach(mock));
    const [stop, whenIdle] = [vi.spyOn(driver, "stop"), vi.spyOn(driver, "whenIdle")];
    const { moorline } = await startKit({ drivers: [driver] });
    const { runId } = await moorline.runs.start({ taskId: "t", leases: [{ driver: "e2b" }] });
    await moorline.waitFor({ kind: "run", id: runId, status: "running" });
    const [sandbox] = mock.sandboxes.values();
    sandbox!.files = ["work"];
    const held = mock.holdPause();
    await moorline.runs.complete({ runId, verdict: "done", disposition: "stop_and_retain" });
    const finish = await held;

    const atClose = moorline.close().then(() => structuredClone(sandbox));
    await vi.waitUntil(() => whenIdle.mock.calls.length > 0, 60_000);
    expect(stop.mock.calls[0]?.[0].signal.aborted).toBe(true);
    finish();
    expect(await atClose).toMatchObject({ state: "paused", files: ["work"] });
  });
});

describe("the plan's time limit", () => {
  test("starts afresh for a sandbox that is reused warm, which keeps its processes", async () => {
    const { driver, call, sandbox } = await inUse();
    pass(55 * minute);
    expect(await driver.resume(call({ generation: 2 }))).toBe("running");
    pass(55 * minute);
    expect(await driver.inspect(call({ generation: 2 }))).toBe("running");
    expect(sandbox).toMatchObject({ files: ["work"], processes: ["agent"] });
  });

  test("costs no pause while it is far off", async () => {
    const { mock, driver, call, sandbox } = await inUse();
    mock.lifeMsMax = 24 * 60 * minute;
    pass(55 * minute);
    await driver.resume(call());
    expect([mock.count(/pause$/), sandbox.endAt]).toEqual([0, Date.now() + 60 * minute]);
  });

  test("is named as the cause when pauseAfterMs is over it", async () => {
    const { mock, call } = await inUse();
    const driver = e2bDriver({ ...reach(mock), pauseAfterMs: 120 * minute });
    expect(await reasonOf(driver.resume(call()))).toBe("invalid_spec");
  });
});

describe("a run's processes", () => {
  test("end when E2B's timeout pauses its sandbox", async () => {
    const { driver, call, sandbox } = await inUse();
    pass(61 * minute);
    await driver.resume(call());
    expect(sandbox).toMatchObject({ files: ["work"], processes: [] });
  });

  test("end at a stop, even if an earlier pause has kept them", async () => {
    const { driver, call, sandbox } = await inUse();
    sandbox.autoPauseMemory = true;
    pass(61 * minute);
    expect(await driver.stop(call())).toBe("stopped");
    await driver.resume(call({ generation: 2 }));
    expect(sandbox).toMatchObject({ files: ["work"], processes: [] });
  });
});

test("a repeated acquire wakes the sandbox that it finds", async () => {
  const { probe } = await setUp();
  const request = probe.request();
  await probe.acquire(request);
  pass(61 * minute);
  const call = await probe.acquire({ ...request, deadline: Date.now() + minute });
  expect(await probe.driver.inspect(call())).toBe("running");
});
