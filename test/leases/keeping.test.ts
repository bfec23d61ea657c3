import { describe, expect, test } from "vitest";
import { callsOf, operations, scenario } from "../runs/scenario.ts";

const reusable = { driver: "fake", policy: "reuse_by_environment" } as const;

describe("keep_running that is given with the result", () => {
  test.for(["destroy", "stop_and_retain", undefined] as const)("wins over the run's own %s", async (disposition) => {
    const s = await scenario();
    const run = await s.finish({ sourceId: "app", leases: [reusable], disposition }, { disposition: "keep_running" });
    expect(await s.leaseOf(run)).toMatchObject({ status: "retained", resource: "running" });
    expect(operations(s.driver)).toEqual(["acquire"]);
    const next = await s.start({ sourceId: "app", leases: [reusable] });
    expect(await s.run(next)).toMatchObject({ status: "running", leases: [{ ref: "fake-1" }] });
  });

  test("only stops the resource of a run that failed", async () => {
    const s = await scenario();
    const run = await s.start({ leases: [reusable], disposition: "destroy" });
    await s.complete(run, { status: "failed", disposition: "keep_running" });
    expect(await s.leaseOf(run)).toMatchObject({ resource: "stopped" });
  });
});

test("settling one lease leaves its sibling's next attempt where it was", async () => {
  const s = await scenario();
  s.driver.faults.fail("destroy", "outcome_unknown", 10);
  const run = await s.finish({ leases: [{ driver: "fake" }, { driver: "fake" }], disposition: "destroy" });
  await s.advance("1h", 4);
  const [settling, sibling] = (await s.run(run)).leases.map(({ id }) => id) as [string, string];
  const [{ wait }, journal] = [await s.lease(sibling), await s.journal("lease", sibling)];
  const attempts = () => callsOf(s.driver, "destroy").filter(({ lease }) => lease === sibling);

  await s.retry("lease", settling);
  expect(await s.lease(settling)).toMatchObject({ resource: "destroyed" });
  expect((await s.lease(sibling)).wait?.nextAt).toBe(wait!.nextAt);
  expect(await s.journal("lease", sibling)).toEqual(journal);
  expect(attempts()).toHaveLength(5);

  await s.advance(await s.nextInMs("lease", sibling));
  expect(attempts()).toHaveLength(6);
  expect(await s.lease(sibling)).toMatchObject({ resource: "destroyed" });
});

test("after an unanswered stop, reuse also waits out the most that a node's clock can lag: a claim's life", async () => {
  const s = await scenario({ driverTimeout: "1h", claimTtl: "30m" });
  s.driver.faults.fail("stop", "timeout");
  await s.finish({ leases: [reusable] });
  await s.advance("30s");
  const next = await s.start({ leases: [reusable] });
  await s.advance("80m");
  expect(operations(s.driver)).toEqual(["acquire", "stop", "stop"]);
  await s.advance("10m");
  expect(await s.run(next)).toMatchObject({ status: "running", leases: [{ ref: "fake-1" }] });
});
