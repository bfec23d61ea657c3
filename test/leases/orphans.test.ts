import { expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { callsOf, type Scenario, scenario } from "../runs/scenario.ts";

/** One resource that a run is using, and a way to leave others beside it that no lease knows of. */
async function withOneLease() {
  const s = await scenario();
  const run = await s.start({ leases: [{ driver: "fake" }] });
  const ours = s.driver.resources.get("fake-1")!;
  const leave = (ref: string, labels: Record<string, string> = {}) =>
    s.driver.resources.set(ref, { ...ours, labels: { ...ours.labels, "moorline.lease": "lost", ...labels } });
  return { s, run, leave };
}

const refs = (s: Scenario) => [...s.driver.resources.keys()];

test("an orphan is destroyed after its grace period, and a dry run says so and touches nothing", async () => {
  const { s, leave } = await withOneLease();
  leave("orphan");
  await s.advance("50m");
  expect((await s.api.gc({})).orphans).toMatchObject([
    { ref: "orphan", decision: "keep", reason: expect.stringContaining("grace period") },
  ]);

  await s.advance("10m");
  const before = await s.dump();
  const foreseen = await s.api.gc({ dryRun: true });
  expect(foreseen.orphans).toMatchObject([{ ref: "orphan", decision: "destroy" }]);
  await s.kit.quiet();
  expect(await s.dump()).toBe(before);
  expect(refs(s)).toEqual(["fake-1", "orphan"]);

  expect(await s.api.gc({})).toEqual({ ...foreseen, dryRun: false });
  expect(refs(s)).toEqual(["fake-1"]);
});

test("only this database's own label counts, even when the driver's list ignores the filter", async () => {
  const { s, leave } = await withOneLease();
  leave("another database's", { "moorline.database": "other" });
  leave("another tenant's", { "moorline.tenant": "acme" });
  s.driver.resources.set("a person's", { state: "running", listed: true, labels: {}, createdAt: 0 });
  leave("orphan");
  s.driver.faults.answer(
    "list",
    [...s.driver.resources].map(([ref, { labels, createdAt }]) => ({ ref, labels, createdAt })),
  );
  await s.advance("2h");
  await s.api.gc({});
  expect(callsOf(s.driver, "destroy")).toMatchObject([{ ref: "orphan" }]);
});

test("what a lease holds is no orphan: not when kept, registered, still being acquired or unreadable", async () => {
  const { s, run, leave } = await withOneLease();
  leave("registered");
  await s.api.runs.registerLease({ runId: run, driver: "fake", ref: "registered" });
  await s.finish({ taskId: "kept", leases: [{ driver: "fake" }] });
  s.driver.faults.pause("acquire", "after");
  await s.start({ taskId: "acquiring", leases: [{ driver: "fake" }] });
  await s.tamper("lease", (await s.leaseOf(run)).id, "terms", "corrupt");
  await s.advance("2h");
  expect(await s.api.gc({})).toMatchObject({ orphans: [], skipped: [] });
  expect(refs(s)).toHaveLength(4);
});

test("one sweep destroys a capped number, and the next goes on", async () => {
  const { s, leave } = await withOneLease();
  for (let n = 0; n < limits.orphansPerSweepMax + 2; n++) leave(`orphan-${n}`);
  await s.advance("2h");
  await s.api.gc({});
  expect(refs(s)).toHaveLength(3);
  await s.api.gc({});
  expect(refs(s)).toEqual(["fake-1"]);
});

test.for<[string, (s: Scenario) => Promise<unknown>]>([
  ["is empty", (s) => s.sql("delete from $schema.entities")],
  ["is declared a copy", (s) => s.restart({ copy: true })],
  ["is being restored", (s) => s.api.settings.setRestoring(true)],
])("a database that %s destroys nothing, and says why", async ([, declare]) => {
  const { s, leave } = await withOneLease();
  leave("orphan");
  await s.advance("2h");
  await declare(s);
  expect(await s.api.gc({})).toMatchObject({ orphans: [], skipped: [expect.any(String)] });
  expect(refs(s)).toEqual(["fake-1", "orphan"]);
});

test("the wrong database destroys nothing, though it shares the driver and has leases of its own", async () => {
  const { s, leave } = await withOneLease();
  leave("orphan");
  const wrong = await scenario({ drivers: [s.driver] });
  await wrong.start({ leases: [{ driver: "fake" }] });
  await wrong.advance("2h");
  expect(await wrong.api.gc({})).toMatchObject({ orphans: [], skipped: [] });
  expect(refs(s)).toEqual(["fake-1", "orphan", "fake-2"]);
});

test("a list that fails is reported, and a destroy that fails is tried again unprompted", async () => {
  const { s, leave } = await withOneLease();
  leave("orphan");
  await s.advance("2h");
  s.driver.faults.fail("list", "unavailable");
  expect((await s.api.gc({})).skipped).toEqual([expect.stringContaining("the driver fake was skipped")]);
  s.driver.faults.fail("destroy", "timeout");
  await s.api.gc({});
  expect(await s.stuck()).toMatchObject([{ kind: "sweep" }]);
  await s.advance("30s");
  expect(refs(s)).toEqual(["fake-1"]);
});
