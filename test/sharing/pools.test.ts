import { expect, test } from "vitest";
import { managed } from "../runs/managed.ts";
import { always, callsOf, refusal } from "../runs/scenario.ts";
import { makeProject } from "../support/git.ts";
import { named, platform } from "./platform.ts";

async function withPool(size: number, more = {}) {
  const p = await platform();
  await p.s.settled(p.s.api.pools.set({ poolId: "p", driver: "fake", size, ...more }));
  const refOf = async (name: string) => (await p.look(name)).leases[0]?.ref;
  return {
    ...p,
    refOf,
    refs: () => [...p.fake.resources.keys()],
    pool: () => p.s.api.explain({ kind: "pool", id: "p" }),
  };
}

test("forty runs of several tenants draw forty spares at once, and the pool refills", async () => {
  const p = await withPool(40);
  const [spares, other] = [p.refs(), await p.s.kit.startNode()];
  const names = [...named("a", 20), ...named("default", 20)];
  await p.s.settled(
    Promise.all(names.map((name, index) => p.begin(name, { sourceId: undefined }, index % 2 ? other : p.s.api))),
  );
  const drawn = await Promise.all(names.map(p.refOf));
  expect(new Set(drawn).size).toBe(40);
  expect(callsOf(p.fake, "acquire").filter(({ run }) => run !== null)).toEqual([]);
  expect(spares.filter((ref) => drawn.includes(ref)).length).toBeGreaterThan(0);
  expect(await p.s.dump()).not.toContain("lease.refused");
  expect([await p.pool(), p.refs().length]).toMatchObject([{ status: "full", ready: 40 }, 80]);
});

test("a sandbox that one tenant has used never reaches another, and gc leaves it be", async () => {
  const p = await withPool(1);
  await p.start("a/1", { leases: [{ driver: "fake", policy: "reuse_by_environment" }], disposition: "keep_running" });
  await p.end("a/1");
  await p.start("b/1 a/2", { leases: [{ driver: "fake", policy: "reuse_by_environment" }] });
  expect(await Promise.all(["a/1", "a/2", "b/1"].map(p.refOf))).toEqual(["fake-1", "fake-1", "fake-2"]);

  const labels = { ...p.fake.resources.get("fake-1")!.labels, "moorline.lease": "forgotten" };
  p.fake.resources.set("stray", { state: "running", listed: true, labels, createdAt: 0 });
  await p.s.advance("2h");
  expect((await p.s.api.gc()).orphans).toMatchObject([{ ref: "stray", decision: "destroy" }]);
  expect(p.refs()).toEqual(expect.arrayContaining(["fake-1", "fake-2"]));
});

test("it serves only its own spec, replaces what is old or gone, and drains when it is removed", async () => {
  const p = await withPool(2, { spec: { image: "x" }, maxAge: "10m" });
  await p.start("a/other");
  await p.end("a/other");
  expect([await p.refOf("a/other"), p.refs()]).toEqual(["fake-3", ["fake-1", "fake-2"]]);
  await p.s.advance("11m");
  expect(p.refs()).toEqual(["fake-4", "fake-5"]);

  p.fake.resources.clear();
  await p.start("a/1", { leases: [{ driver: "fake", spec: { image: "x" } }] });
  expect(await p.look("a/1")).toMatchObject({ status: "running", stateLost: false });
  await p.s.settled(p.s.api.pools.set({ poolId: "p", driver: "fake", size: 1 }));
  expect(p.refs()).toHaveLength(2);
  await p.s.settled(p.s.api.pools.remove({ poolId: "p" }));
  expect([p.refs(), await p.s.api.pools.list()]).toEqual([[await p.refOf("a/1")], []]);
});

test("its spares count against shared limits and no tenant's, and give way to a run", async () => {
  const p = await platform();
  await p.limit({ driver: "fake", leases: 2 });
  await p.limit({ leases: 0 });
  await p.s.settled(p.s.api.pools.set({ poolId: "p", driver: "fake", size: 3 }));
  await p.start("a/1");
  await p.start("a/2", { leases: [{ driver: "fake", spec: { image: "other" } }] });
  expect([await p.running(), await p.s.api.pools.list()]).toMatchObject([["a/1", "a/2"], [{ ready: 0 }]]);
  await p.end("a/1");
  await p.end("a/2");
  expect([await p.s.api.pools.list(), p.far.peak]).toMatchObject([[{ ready: 2 }], 2]);
});

test("a pool that cannot be filled says why, and a bad one is refused", async () => {
  const p = await platform();
  p.fake.faults.fail("acquire", "image_missing", always);
  await p.s.settled(p.s.api.pools.set({ poolId: "p", driver: "fake", size: 2 }));
  expect(await p.s.stuck()).toMatchObject([
    { wait: { reason: expect.stringContaining("image"), fix: "moorline retry pool p" } },
  ]);
  p.fake.faults.clear();
  await p.s.advance("1m");
  expect([await p.s.stuck(), p.far.running()]).toEqual([[], 2]);

  const set = (input: object, options = {}) =>
    refusal(p.s.api.pools.set({ poolId: "q", driver: "fake", size: 1, ...input }, options));
  expect(await set({ size: 0 })).toMatch(/^invalid_input: size: /);
  expect(await set({ maxAge: 0 })).toMatch(/maxAge: must be at least a second/);
  expect(await set({}, { tenant: "a" })).toMatch(/a pool is for all tenants/);
  expect(await refusal(p.s.api.pools.remove({ poolId: "q" }))).toBe("not_found: there is no pool q");
});

test("a tenant's run with a checkout executes in a spare of the local driver", async () => {
  const { moorline } = (await managed({ drivers: [] })).kit;
  const options = { tenant: "acme" };
  await moorline.sources.define({ sourceId: "app", repository: makeProject().repository }, options);
  await moorline.pools.set({ poolId: "p", driver: "local", size: 1 });
  await moorline.waitFor({ kind: "pool", id: "p", status: "full" });
  const spare = await moorline.explain({ kind: "lease", id: (await moorline.list({ kind: "lease" })).items[0]!.id });
  const { runId } = await moorline.runs.start({ taskId: "t", sourceId: "app", command: ["git", "status"] }, options);
  expect(await moorline.waitFor({ kind: "run", id: runId }, options)).toMatchObject({
    status: "succeeded",
    leases: [{ ref: spare.ref }],
  });
});
