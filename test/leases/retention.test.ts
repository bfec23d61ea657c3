import { expect, test } from "vitest";
import { callsOf, operations, type Start, scenario } from "../runs/scenario.ts";

type Terms = Partial<NonNullable<Start["leases"]>[number]>;

const warm = (terms: Terms = {}): Start => ({
  leases: [{ driver: "fake", policy: "reuse_by_workspace", ...terms }],
  disposition: "keep_running",
});

test("a resource is warm for ten minutes, across restarts, then stopped for seven days, then destroyed", async () => {
  const s = await scenario();
  const run = await s.finish(warm());
  await s.advance("5m");
  await s.restart();
  await s.advance("3m");
  expect(await s.leaseOf(run)).toMatchObject({ status: "retained", resource: "running" });
  await s.advance("2m");
  expect(await s.leaseOf(run)).toMatchObject({ status: "released", resource: "stopped" });
  await s.restart();
  await s.advance("6 days 23h");
  expect(operations(s.driver)).toEqual(["acquire", "stop"]);
  await s.advance("1h");
  expect(await s.leaseOf(run)).toMatchObject({ status: "released", resource: "destroyed", wait: null });
});

test("each of a run's leases has its own deadline", async () => {
  const s = await scenario();
  const leases = ["1h", "2h", "3h"].map((keepStopped) => ({ driver: "fake", keepStopped }));
  const run = await s.finish({ leases });
  await s.advance("2.5h");
  expect((await s.run(run)).leases.map(({ resource }) => resource)).toEqual(["destroyed", "destroyed", "stopped"]);
});

test("a retained lease owes nothing until its retention ends", async () => {
  const s = await scenario();
  const { keptUntil, wait } = await s.leaseOf(await s.finish(warm({ keepWarm: "1h" })));
  expect(wait).toMatchObject({ stuck: false, nextAt: keptUntil });
  expect(await s.sql("select due_ms::float8 as due, lane from $schema.schedule")).toEqual([
    { due: Date.parse(keptUntil ?? ""), lane: null },
  ]);
});

test("discarding a lease cancels its deadline", async () => {
  const s = await scenario();
  const { id } = await s.leaseOf(await s.finish(warm()));
  await s.settled(s.api.discard({ kind: "lease", id }));
  expect(await s.sql("select from $schema.schedule")).toEqual([]);
  expect(operations(s.driver)).toEqual(["acquire", "destroy"]);
});

test("reusing a lease cancels its deadline", async () => {
  const s = await scenario();
  await s.finish(warm());
  const next = await s.start(warm());
  await s.advance("8 days", 2);
  expect(await s.leaseOf(next)).toMatchObject({ status: "active", keptUntil: null });
  expect(operations(s.driver)).toEqual(["acquire", "resume"]);
});

test("a reused lease is kept on the terms of the run that had it last", async () => {
  const s = await scenario();
  await s.finish(warm());
  const next = await s.finish(warm({ keepWarm: "2h" }));
  await s.advance("1h");
  expect(await s.leaseOf(next)).toMatchObject({ status: "retained", generation: 2 });
});

test.for([
  [{ keepWarm: "forever" }, "running"],
  [{ keepStopped: "forever" }, "stopped"],
] as const)("%o keeps a resource for ever, and shows in the status", async ([terms, resource]) => {
  const s = await scenario();
  const { id } = await s.leaseOf(await s.finish(warm(terms)));
  await s.advance("1000 days", 3);
  expect(await s.lease(id)).toMatchObject({ resource });
  expect(await s.stuck()).toMatchObject([
    { id, wait: { reason: expect.stringContaining("for ever"), fix: `moorline discard lease ${id}` } },
  ]);
});

test.for(["its export failed", "it never reported"])(
  "a resource is neither reused nor destroyed when %s, until someone discards it",
  async (why) => {
    const s = await scenario();
    const first = await s.start({ ...warm(), sourceId: "app" });
    s.provider.faults.fail("finalize", "credential_unavailable");
    await (why === "its export failed" ? s.complete(first) : s.fail(first));
    const second = await s.start({ ...warm(), sourceId: "app" });
    expect(await s.leaseOf(second)).toMatchObject({ ref: "fake-2" });

    await s.advance("100 days", 3);
    const { id, ...lease } = await s.leaseOf(first);
    expect(lease).toMatchObject({
      holdsUnexportedWork: true,
      wait: { stuck: true, fix: `moorline retry run ${first}` },
    });
    expect(callsOf(s.driver, "destroy")).toEqual([]);
    await s.settled(s.api.discard({ kind: "lease", id }));
    expect([...s.driver.resources.keys()]).toEqual(["fake-2"]);
  },
);

test("a resource's retention begins once its work has been exported", async () => {
  const s = await scenario();
  const run = await s.start({ ...warm(), sourceId: "app" });
  await s.fail(run);
  await s.advance("10 days");
  await s.retry("run", run);
  expect(await s.leaseOf(run)).toMatchObject({ resource: "stopped", holdsUnexportedWork: false });
  await s.advance("7 days");
  expect(await s.run(run)).toMatchObject({ status: "failed", leases: [{ resource: "destroyed" }] });
});
