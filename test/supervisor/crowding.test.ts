import { expect, test } from "vitest";
import { listStuck } from "../../src/sql/lists.ts";
import { callsOf, scenario } from "../runs/scenario.ts";
import { inApp } from "../workspaces/checkout.ts";

test("a tenant whose remote never answers holds up no other tenant, nor its own runs in checkouts that exist", async () => {
  const s = await scenario({ callsPerDriver: 4 });
  const b = { tenant: "b" };
  await s.api.sources.define({ ...inApp, provider: "fake", repository: "app.git" }, b);
  const earlier = await s.start({ ...inApp, taskId: "earlier" });
  const hung = Array.from({ length: 4 }, () => s.provider.faults.pause("prepare"));
  for (let n = 0; n < 12; n++) await s.api.runs.start({ ...inApp, taskId: `t${n}` });
  await Promise.all(hung.map(({ reached }) => reached));

  const { runId } = await s.api.runs.start({ ...inApp, taskId: "t" }, b);
  await s.api.waitFor({ kind: "run", id: runId, status: "running" }, b);
  await s.api.runs.complete({ runId, verdict: "done" }, b);
  expect(await s.api.waitFor({ kind: "run", id: runId }, b)).toMatchObject({ status: "succeeded" });
  await s.complete(earlier);
  expect(await s.run(earlier)).toMatchObject({ status: "succeeded" });
  expect(callsOf(s.provider, "prepare").filter(({ tenant }) => tenant === "default")).toHaveLength(1 + 4);

  for (const { resume } of hung) resume();
  const last = (await s.task("t11")).ownerRunId!;
  await s.api.waitFor({ kind: "run", id: last, status: "running" });
});

test("work behind a full lane says so, also to a client, and work that no node can do says that", async () => {
  const s = await scenario({ callsPerDriver: 1 });
  s.driver.faults.pause("acquire");
  await s.start({ taskId: "first", leases: [{ driver: "fake" }] });
  const behind = await s.leaseOf(await s.start({ taskId: "second", leases: [{ driver: "fake" }] }));
  const unserved = await s.leaseOf(await s.start({ taskId: "third", leases: [{ driver: "absent" }] }));
  await s.advance("20s");
  const client = await s.kit.startNode({ supervise: false });
  const reasons = Object.fromEntries((await client.status()).stuck.map(({ id, wait }) => [id, wait?.reason]));
  expect(reasons).toEqual({
    [behind.id]: expect.stringMatching(/^it is waiting its turn .*callsPerDriver/),
    [unserved.id]: "it is waiting for a supervisor that has the driver absent",
  });
});

test.for([
  ["that have failed", "true", "null"],
  ["that no node takes up", "false", "0"],
] as const)("a page of stuck leases %s costs about the same however many there are", async ([, stuck, queued]) => {
  const s = await scenario({ supervise: false });
  const schema = s.kit.options.schema;
  const buffersAmong = async (from: number, to: number) => {
    await s.sql(`
      insert into $schema.entities (tenant, kind, id, version, status, stuck, created_ms, snapshot)
      select 'default', 'lease', 'l' || n, 1, 'pending_cleanup', ${stuck}, n, '{}' from generate_series(${from}, ${to}) n;
      insert into $schema.schedule (tenant, kind, id, format, lane, queued_ms)
      select 'default', 'lease', 'l' || n, 1, 'release:absent', ${queued} from generate_series(${from}, ${to}) n;
      analyze $schema.entities, $schema.schedule`);
    const page = { tenant: "default", kind: "lease", statuses: ["pending_cleanup"], limit: 50, overdueMs: 0 };
    const input = JSON.stringify({ ...page, after: { created: to / 2, id: "" } });
    const statement = listStuck.sql(schema).replaceAll("$1", `'${input}'`);
    const [answer] = await s.sql<{ out: string }>(statement);
    expect(JSON.parse(answer!.out).rows.map(({ id }: { id: string }) => id)).toEqual(
      Array.from({ length: 50 }, (_, index) => `l${to / 2 - 1 - index}`),
    );
    const [row] = await s.sql<Record<string, [{ Plan: Record<string, number> }]>>(
      `explain (analyze, buffers, format json) ${statement}`,
    );
    const [{ Plan }] = row!["QUERY PLAN"]!;
    return Plan["Shared Hit Blocks"]! + Plan["Shared Read Blocks"]!;
  };
  const few = await buffersAmong(1, 2000);
  expect(await buffersAmong(2001, 20_000)).toBeLessThan(2 * few);
});
