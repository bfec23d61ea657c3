import { beforeEach, describe, expect, test, vi } from "vitest";
import { daytonaDriver } from "../../src/drivers/daytona.ts";
import { e2bDriver } from "../../src/drivers/e2b.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import { MockDaytona } from "./support/daytona.ts";
import { MockE2b } from "./support/e2b.ts";
import { probeOf, reasonOf } from "./support/probe.ts";
import { reach, refusal, serve } from "./support/service.ts";

const create = /^POST (\/v2\/sandboxes|\/sandbox)$/;
const lookUp = /^GET \/sandbox(es)?\/./;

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

  test("leaves another tenant's sandbox as it is", async () => {
    const probe = probeOf(make(reach(mock)));
    const call = await probe.acquire();
    const foreign = () => call({ tenant: "other" });
    for (const method of ["stop", "destroy"] as const) {
      expect(await reasonOf(probe.driver[method](foreign()))).toBe("invalid_spec");
    }
    expect(await probe.driver.inspect(call())).toBe("running");
    await probe.driver.stop(call());
    expect(await reasonOf(probe.driver.resume(foreign()))).toBe("invalid_spec");
    expect(await probe.driver.inspect(call())).toBe("stopped");
  });

  test("lets any tenant settle a sandbox that has no labels", async () => {
    const probe = probeOf(make(reach(mock)));
    const call = await probe.acquire(probe.request({ labels: {} }));
    expect(await probe.driver.stop(call({ tenant: "other" }))).toBe("stopped");
    expect(await probe.driver.resume(call({ tenant: "other" }))).toBe("running");
    expect(await probe.driver.destroy(call({ tenant: "other" }))).toBe("destroyed");
  });

  test("refuses settings that would turn a stop into a destroy", async () => {
    const probe = probeOf(make(reach(mock)));
    for (const spec of destructive) expect(await reasonOf(probe.acquire(probe.request({ spec })))).toBe("invalid_spec");
    expect(mock.requests).toEqual([]);
  });
});
