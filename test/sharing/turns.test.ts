import { expect, test } from "vitest";
import { pacing } from "../../src/limits.ts";
import { callsOf } from "../runs/scenario.ts";
import { named, platform } from "./platform.ts";

test("tenants take turns, and within one priority goes first and then age", async () => {
  const p = await platform();
  await p.limit({ everything: true, running: 1 });
  await p.start("a/1 a/2 a/3 a/4");
  await p.start("a/low", { priority: -1 });
  await p.start("a/high", { priority: 5, agent: "another" });
  await p.start("b/1 b/2");
  expect(await p.oneByOne()).toBe("a/1 b/1 a/high b/2 a/2 a/3 a/4 a/low");
});

test("a tenant's weight is its share of the turns", async () => {
  const p = await platform();
  await p.limit({ everything: true, running: 0 });
  await p.limit({ weight: 3 }, "b");
  await p.start([...named("a", 100), ...named("b", 100)].join(" "), { leases: [] });
  await p.limit({ everything: true, running: 80 });
  expect(await p.running()).toEqual([...named("a", 20), ...named("b", 60)]);
});

test("those that a driver has no capacity for wait in the same order, and a new run overtakes none", async () => {
  const p = await platform();
  p.far.capacity = 1;
  for (const name of named("a", 3)) await p.start(name);
  await p.start("a/high", { priority: 1 });
  expect((await p.look("a/2")).status).toBe("queued");
  await p.end("a/1");
  await p.start("a/new");
  const pause = () => p.s.advance("6s");
  await pause();
  expect(await p.oneByOne(pause)).toBe("a/high a/2 a/3 a/new");

  p.far.capacity = 0;
  await p.start([...named("c", 30), "d/1"].join(" "));
  p.far.capacity = 3;
  await pause();
  expect((await p.running()).toSorted()).toEqual(["c/1", "c/2", "d/1"]);
  p.far.capacity = Infinity;
  await pause();
  expect(await p.running()).toHaveLength(31);
  expect(await p.s.sql("select from $schema.settings where name like 'gate/%'")).toEqual([]);
});

test("a line that everyone has left holds nobody up", async () => {
  const p = await platform();
  p.far.capacity = 0;
  await p.start("a/1");
  await p.cancel("a/1");
  expect(await p.s.sql("select from $schema.settings where name like 'gate/%'")).toEqual([]);
});

test("a quiet tenant's call is made ahead of a busy one's backlog", async () => {
  const p = await platform({ supervise: false, callsPerDriver: 1 });
  await p.start([...named("a", 20), "b/1"].join(" "));
  await p.start("a/high", { priority: 1 });
  await p.s.restart({ supervise: true });
  const order = callsOf(p.fake, "acquire").map(({ run }) => run);
  expect(order.slice(0, 2)).toEqual([(await p.look("a/high")).id, (await p.look("b/1")).id]);
});

test("a quiet tenant's timer fires ahead of a busy one's backlog", async () => {
  const p = await platform({ supervise: false });
  const input = { leases: [], deadline: "1m" };
  await Promise.all(named("a", 2 * pacing.claimBatchMax).map((name) => p.begin(name, input)));
  await p.start("b/1", input);
  await p.s.advance("2m");
  await p.s.restart({ supervise: true });
  const [{ ahead, ended } = {}] = await p.s.sql<{ ahead?: number; ended?: number }>(
    `select count(*)::int as ended, count(*) filter (where since_ms < (
       select since_ms from $schema.entities where (tenant, kind) = ('b', 'run')))::int as ahead
     from $schema.entities where kind = 'run' and status = 'timed_out'`,
  );
  expect(ended).toBe(2 * pacing.claimBatchMax + 1);
  expect(ahead).toBeLessThan(pacing.claimBatchMax);
});
