import { describe, expect, test, vi } from "vitest";
import { daytonaDriver } from "../../src/drivers/daytona.ts";
import { DriverError } from "../../src/drivers/driver.ts";
import { e2bDriver } from "../../src/drivers/e2b.ts";
import { localDriver } from "../../src/drivers/local.ts";
import { startKit } from "../support/kit.ts";
import { MockDaytona } from "./support/daytona.ts";
import { MockE2b } from "./support/e2b.ts";
import { expectOrphansSwept } from "./support/orphans.ts";
import { scratch } from "./support/probe.ts";
import { reach, serve } from "./support/service.ts";

const create = /^POST (\/v2\/sandboxes|\/sandbox)$/;

test("gc sweeps the local driver's orphans", () => expectOrphansSwept(localDriver({ directory: scratch() })));

test("a launch that cannot reach its engine is tried again", async () => {
  const local = localDriver({ directory: scratch() });
  const launch = vi.spyOn(local, "launch").mockRejectedValueOnce(new DriverError("unavailable"));
  const kit = await startKit({ drivers: [local] });
  const { runId } = await kit.moorline.runs.start({ taskId: "t", command: ["true"] });
  const explain = () => kit.moorline.explain({ kind: "run", id: runId });
  await vi.waitUntil(async () => launch.mock.calls.length > 1 || (await explain()).state.includes("launch"), 60_000);
  await kit.advance("1 minute");
  expect(await kit.moorline.waitFor({ kind: "run", id: runId })).toMatchObject({ status: "succeeded" });
  expect(launch).toHaveBeenCalledTimes(2);
});

describe.each([
  { name: "E2B", makeMock: () => new MockE2b(), make: e2bDriver },
  {
    name: "E2B, when it makes twins,",
    makeMock: () => Object.assign(new MockE2b(), { honoursIdempotencyKeys: false }),
    make: e2bDriver,
  },
  { name: "Daytona", makeMock: () => new MockDaytona(), make: daytonaDriver },
])("$name under a supervisor", ({ name, makeMock, make }) => {
  const makesTwins = name.includes("twins");

  async function connect(apiKey?: string) {
    const mock = await serve(makeMock());
    return { mock, driver: make({ ...reach(mock), apiKey: apiKey ?? mock.apiKey }) };
  }

  async function supervise(apiKey?: string) {
    const { mock, driver } = await connect(apiKey);
    const kit = await startKit({ drivers: [driver] });
    async function start() {
      const leases = [{ driver: driver.name }];
      const { runId } = await kit.moorline.runs.start({ taskId: "t", leases, disposition: "destroy", retries: 2 });
      await kit.quiet();
      return () => kit.moorline.explain({ kind: "run", id: runId });
    }
    return { mock, kit, start };
  }

  test("ends with one sandbox after a lost create reply and a lagging list", async () => {
    const { mock, kit, start } = await supervise();
    const catchUp = mock.lagList();
    mock.failNext(create, "lose reply");
    const explain = await start();
    await kit.advance("5s");
    const run = await explain();
    expect([run.status, mock.count(create), mock.sandboxes.size]).toEqual(["running", 2, makesTwins ? 2 : 1]);
    await kit.advance("30s");
    catchUp();
    await kit.advance("5 minutes");
    expect([...mock.sandboxes.keys()]).toEqual([run.leases[0]?.ref]);

    await kit.moorline.runs.complete({ runId: run.id, verdict: "done" });
    await kit.quiet();
    expect(mock.sandboxes.size).toBe(0);
  });
  if (makesTwins) return;

  test("does not retry a bad key, and does not show it", async () => {
    const key = `e2b_${"f".repeat(40)}`;
    const { mock, kit, start } = await supervise(key);
    const explain = await start();
    await kit.advance("1 hour");
    const run = await explain();
    expect(run).toMatchObject({ status: "failed", reason: "unauthorized", detail: expect.stringContaining("key") });
    expect([mock.requests.length, mock.sandboxes.size]).toEqual([1, 0]);
    const { items: journal } = await kit.moorline.journal({ kind: "lease", id: run.leases[0]!.id });
    expect(JSON.stringify([run, journal])).not.toContain(key);
  });

  test("waits for an unreachable service, for longer than its attempts would last", async () => {
    const { mock, kit, start } = await supervise();
    await mock.close();
    const explain = await start();
    for (let round = 0; round < 6; round++) await kit.advance("1 minute");
    const { status, leases } = await explain();
    expect(status).toBe("queued");
    expect(await kit.moorline.explain({ kind: "lease", id: leases[0]!.id })).toMatchObject({ failure: "unavailable" });
    await mock.listen();
    await kit.advance("1 minute");
    expect([(await explain()).status, mock.sandboxes.size]).toEqual(["running", 1]);
  });

  test("has its orphans swept by gc", async () => expectOrphansSwept((await connect()).driver));
});
