import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { daytonaDriver } from "../../src/drivers/daytona.ts";
import { e2bDriver } from "../../src/drivers/e2b.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import { MockDaytona } from "./support/daytona.ts";
import { MockE2b } from "./support/e2b.ts";
import { probeOf, reasonOf } from "./support/probe.ts";
import { refusal } from "./support/service.ts";

const create = /^POST (\/v2\/sandboxes|\/sandbox)$/;
const lookUp = /^GET \/sandbox(es)?\/./;

// The mocks are on loopback, whatever proxy this machine uses.
vi.stubEnv("no_proxy", "*");

async function serve<Mock extends MockE2b | MockDaytona>(mock: Mock): Promise<Mock> {
  await mock.listen();
  onTestFinished(() => mock.close());
  return mock;
}

const reach = ({ apiUrl, apiKey }: MockE2b | MockDaytona) => ({ apiUrl, apiKey });

describe.each([
  {
    name: "E2B",
    Mock: MockE2b,
    make: e2bDriver,
    missingImage: { template: "missing" },
    destructive: [{ lifecycle: { onTimeout: "kill" } }],
  },
  {
    name: "Daytona",
    Mock: MockDaytona,
    make: daytonaDriver,
    missingImage: { snapshot: "missing" },
    destructive: [{ ephemeral: true }, { autoDeleteInterval: 0 }, { ttlMinutes: 5 }],
  },
])("$name", ({ Mock, make, missingImage, destructive }) => {
  let mock: MockE2b | MockDaytona;
  beforeEach(async () => {
    mock = await serve(new Mock());
  });

  for (const { name, run } of driverConformance(() => make(reach(mock)))) test(name, run);

  test.each(["lose reply", { afterWork: refusal(502, "Bad gateway") }] as const)(
    "makes one sandbox when a create ends in %j and the list lags",
    async (fault) => {
      const probe = probeOf(make(reach(mock)));
      const request = probe.request();
      mock.lagList();
      mock.failNext(create, fault);
      expect(await reasonOf(probe.acquire(request))).toBe("outcome_unknown");
      expect(mock.count(create)).toBe(1);
      const call = await probe.acquire(request);
      expect([...mock.sandboxes.keys()]).toEqual([call().ref]);
    },
  );

  test("lists every page", async () => {
    const probe = probeOf(make(reach(mock)));
    const calls = await Promise.all(Array.from({ length: 2 * mock.pageSize + 1 }, () => probe.acquire()));
    await probe.expectListed(
      probe.ownLabels,
      calls.map((call) => call().ref),
    );
  });

  test("takes 429 for a lack of capacity, and asks only once", async () => {
    const probe = probeOf(make(reach(mock)));
    mock.failNext(create, refusal(429, "Too many sandboxes"));
    expect(await reasonOf(probe.acquire())).toBe("capacity");
    expect(mock.count(create)).toBe(1);
  });

  test("takes neither a lagging list nor a failed look-up for gone", async () => {
    const probe = probeOf(make(reach(mock)));
    mock.lagList();
    const call = await probe.acquire();
    expect(await probe.list()).toEqual([]);
    mock.failNext(lookUp, refusal(500, "Not found, perhaps"));
    expect(await reasonOf(probe.driver.inspect(call()))).toBe("outcome_unknown");
    expect(await probe.driver.inspect(call())).toBe("running");
  });

  test("gives up on a silent service at the deadline", async () => {
    const probe = probeOf(make(reach(mock)));
    const call = await probe.acquire();
    mock.failNext(lookUp, "hang");
    expect(await reasonOf(probe.driver.inspect(call({ deadline: Date.now() + 300 })))).toBe("timeout");
  });

  test("reports a bad key without repeating it", async () => {
    const apiKey = mock.apiKey.replace("0123", "ffff");
    expect(await reasonOf(probeOf(make({ ...reach(mock), apiKey })).acquire(), apiKey)).toBe("unauthorized");
  });

  test("reports a missing key", async () => {
    vi.stubEnv("E2B_API_KEY", "").stubEnv("DAYTONA_API_KEY", "");
    expect(await reasonOf(probeOf(make({ apiUrl: mock.apiUrl })).acquire())).toBe("unauthorized");
  });

  test("reports a missing image", async () => {
    const probe = probeOf(make(reach(mock)));
    expect(await reasonOf(probe.acquire(probe.request({ spec: missingImage })))).toBe("image_missing");
  });

  test("reports a service that is down, and recovers with it", async () => {
    const probe = probeOf(make(reach(mock)));
    await mock.close();
    expect(await reasonOf(probe.acquire(), mock.apiKey)).toBe("unavailable");
    await mock.listen();
    await probe.acquire();
  });

  test("refuses settings that would turn a stop into a destroy", async () => {
    const probe = probeOf(make(reach(mock)));
    for (const spec of destructive) expect(await reasonOf(probe.acquire(probe.request({ spec })))).toBe("invalid_spec");
    expect(mock.requests).toEqual([]);
  });
});

describe("E2B", () => {
  async function setUp() {
    const mock = await serve(new MockE2b());
    return { mock, probe: probeOf(e2bDriver(reach(mock))) };
  }

  test("has the provider's timeout pause a sandbox, not kill it", async () => {
    const { mock, probe } = await setUp();
    const call = await probe.acquire();
    mock.passTimeout();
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
});

describe("Daytona", () => {
  async function setUp() {
    const mock = await serve(new MockDaytona());
    const probe = probeOf(daytonaDriver(reach(mock)));
    const call = await probe.acquire();
    const [sandbox] = mock.sandboxes.values();
    if (!sandbox) throw new Error("No sandbox was made");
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
    sandbox.state = "stopping";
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

  test("can destroy a sandbox that has failed, and never calls it stopped", async () => {
    const { driver, call, sandbox } = await setUp();
    sandbox.state = "error";
    expect(await reasonOf(driver.stop(call()))).toBe("outcome_unknown");
    expect(await driver.destroy(call())).toBe("destroyed");
  });
});
