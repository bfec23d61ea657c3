import { expect, test } from "vitest";
import { always, callsOf, operations, scenario } from "../runs/scenario.ts";

const leases = [{ driver: "fake" }];

test("the intent to acquire is stored first, and the resource is labelled with it", async () => {
  const s = await scenario();
  s.driver.faults.pause("acquire", "after");
  const run = await s.start({ leases: [{ driver: "fake", spec: { image: "node" } }], agent: "ada" });
  const { id, ...lease } = await s.leaseOf(run);
  expect(lease).toMatchObject({ status: "acquiring", resource: "unknown", ref: null });
  expect(s.driver.calls).toMatchObject([{ lease: id, run, agent: "ada", spec: { image: "node" } }]);
  expect(s.driver.resources.get("fake-1")?.labels).toEqual({
    "moorline.database": expect.any(String),
    "moorline.tenant": "default",
    "moorline.lease": id,
  });
});

test("after a lost reply, the repeated call binds the resource that the first one made", async () => {
  const s = await scenario();
  s.driver.faults.loseReply("acquire");
  const run = await s.start({ leases });
  await s.advance("5m", 2);
  const [first, second] = s.driver.calls;
  expect(operations(s.driver)).toEqual(["acquire", "acquire"]);
  expect(second?.operationId).toBe(first?.operationId);
  expect(await s.run(run)).toMatchObject({ status: "running", leases: [{ ref: "fake-1" }] });
});

test("when a reply is lost and the list lags by 30 s, one resource is bound and its twin is destroyed", async () => {
  const s = await scenario();
  s.driver.faults.pause("acquire", "after");
  const run = await s.start({ leases });
  const twin = s.driver.resources.get("fake-1")!;
  twin.listed = false;
  await s.restart();
  expect(await s.run(run)).toMatchObject({ status: "running", leases: [{ ref: "fake-2" }] });

  await s.advance("30s");
  twin.listed = true;
  s.driver.faults.fail("list", "timeout");
  s.driver.faults.fail("destroy", "timeout");
  await s.advance("5m", 3);
  expect([...s.driver.resources.keys()]).toEqual(["fake-2"]);
  expect(await s.leaseOf(run)).toMatchObject({ status: "active" });
});

test.for(["ephemeral", "retain_on_failure", "reuse_by_workspace"] as const)(
  "a new %s resource that appears after its run was cancelled is recorded, then destroyed",
  async (policy) => {
    const s = await scenario();
    const [acquiring, destroying] = [s.driver.faults.pause("acquire"), s.driver.faults.pause("destroy")];
    const run = await s.start({ leases: [{ driver: "fake", policy }] });
    await s.cancel(run);
    acquiring.resume();
    await s.kit.quiet();
    expect(await s.leaseOf(run)).toMatchObject({ status: "pending_cleanup", ref: "fake-1" });
    destroying.resume();
    await s.kit.quiet();
    expect(await s.leaseOf(run)).toMatchObject({ resource: "destroyed" });
    expect(s.driver.resources.size).toBe(0);
  },
);

test("a resource whose reply was lost, and whose run was cancelled, is unknown until it is found and destroyed", async () => {
  const s = await scenario();
  s.driver.faults.loseReply("acquire", always);
  const run = await s.start({ leases });
  await s.cancel(run);
  expect(s.driver.resources.size).toBe(1);
  expect(await s.leaseOf(run)).toMatchObject({ resource: "unknown" });
  await s.advance("5m");
  expect(s.driver.resources.size).toBe(0);
});

test("a timeout and an empty list do not prove that a resource is gone, and an answer about its id does", async () => {
  const s = await scenario();
  const run = await s.start({ leases });
  s.driver.resources.clear();
  s.driver.faults.fail("stop", "timeout", 2);
  await s.complete(run);
  await s.advance("30s");
  await s.api.gc({});
  expect(await s.leaseOf(run)).toMatchObject({ status: "pending_cleanup", resource: "unknown" });
  await s.advance("1m");
  expect(await s.leaseOf(run)).toMatchObject({ status: "released", resource: "destroyed" });
});

test("a refusal for capacity waits, and spends none of the run's retries", async () => {
  const s = await scenario();
  s.driver.faults.fail("acquire", "capacity", always);
  const run = await s.start({ leases, retries: 1 });
  await s.advance("1m", 10);
  expect(await s.leaseOf(run)).toMatchObject({ status: "acquiring", failure: "capacity", attempts: 0 });
  s.driver.faults.clear();
  await s.advance("1m");
  expect((await s.task()).runs).toEqual([{ id: run, status: "running" }]);
  await s.fail(run);
  expect(await s.run(await s.owner())).toMatchObject({ retryOf: run });
});

test.for([
  ["image_missing", 1],
  ["timeout", 5],
] as const)(
  "an acquire that keeps failing with %s fails its run after %i, and frees its sibling",
  async ([reason, attempts]) => {
    const s = await scenario();
    s.driver.faults.answer("acquire", { ref: "sibling" });
    s.driver.faults.fail("acquire", reason, always);
    const run = await s.start({ leases: [...leases, ...leases] });
    await s.advance("1m", 5);
    expect(await s.run(run)).toMatchObject({ status: "failed", reason, startedAt: null });
    expect(callsOf(s.driver, "acquire")).toHaveLength(1 + attempts);
    expect(callsOf(s.driver, "destroy")).toMatchObject([{ ref: "sibling" }]);
  },
);
