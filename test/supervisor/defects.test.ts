import { expect, onTestFinished, test } from "vitest";
import { lifecycles } from "../../src/kinds/index.ts";
import { limits } from "../../src/limits.ts";
import type { StoredSnapshot } from "../../src/machines/core/snapshot.ts";
import type { TestKit } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";
import {
  callsOf,
  countFromRest,
  finish,
  leaseOf,
  sql,
  start,
  startProxiedKit,
  startRunning,
  untilReleased,
  untilRunning,
} from "./support.ts";

/** Has Postgres refuse the write that would release one lease. */
const spoil = (kit: TestKit, id: string) =>
  sql(kit, `alter table @entities add constraint spoilt check (id <> '${id}' or status <> 'released')`);

const edit = (kit: TestKit, id: string, snapshot: string) =>
  sql(
    kit,
    `update @entities set snapshot = (select ${snapshot} from (select snapshot::jsonb) old)::json where id = '${id}'`,
  );

const waitOf = async (kit: TestKit, id: string) =>
  (await kit.moorline.status()).stuck.find((entity) => entity.id === id)?.wait;

test("a defect restarts its actor with backoff, then parks the entity with the cause, and a retry revives it", async () => {
  const kit = await startKit();
  const { runId, leaseId: id } = await startRunning(kit.moorline, "t");
  await spoil(kit, id);
  await finish(kit.moorline, { runId });
  await kit.quiet();
  expect(await waitOf(kit, id)).toMatchObject({
    reason: expect.stringMatching(/will restart.*spoilt/),
    nextAt: expect.any(String),
  });

  for (let hours = 0; hours < limits.strikesMax + 2; hours++) await kit.advance("1h");
  expect(callsOf(kit).filter((call) => call === "destroy")).toHaveLength(limits.strikesMax);
  expect(await waitOf(kit, id)).toMatchObject({ nextAt: null, fix: `moorline retry lease ${id}` });
  expect((await waitOf(kit, id))?.reason).toMatch(/parked.*spoilt/);

  await sql(kit, "alter table @entities drop constraint spoilt");
  await kit.moorline.retry({ kind: "lease", id });
  await untilReleased(kit.moorline, id);
  expect((await kit.moorline.status()).stuck).toEqual([]);
});

test("steps share commits, and one bad row fails alone", async () => {
  const kit = await startKit();
  const run = await startRunning(kit.moorline, "t", { leases: Array.from({ length: 16 }, () => ({ driver: "fake" })) });
  const pauses = Array.from({ length: 16 }, () => kit.driver.faults.pause("destroy"));
  await finish(kit.moorline, run);
  for (const { reached } of pauses) await reached;
  const bad = kit.driver.calls.at(-8)!.lease;
  await spoil(kit, bad);
  for (const { resume } of pauses) resume();
  await kit.quiet();

  expect(await kit.moorline.status()).toMatchObject({ counts: { lease: { released: 15 } }, stuck: [{ id: bad }] });
  expect(kit.driver.calls.filter(({ lease }) => lease !== bad)).toHaveLength(30);
  const commits = await sql(kit, "select distinct xmin::text from @entities where status = 'released'");
  expect(commits.length).toBeLessThan(15);
});

test.each([
  ["is not an object", `'"nonsense"'`],
  ["names no state", `jsonb_set(snapshot, '{state}', '"nowhere"')`],
  ["lacks part of its context", "snapshot #- '{context,holder}'"],
])("a snapshot that %s parks its own entity and no other", async (_, corrupt) => {
  const kit = await startKit();
  await kit.moorline.node.drain();
  const [victim, neighbour] = [await start(kit.moorline, "a"), await start(kit.moorline, "b")];
  const id = await leaseOf(kit.moorline, victim);
  await sql(kit, `create table @backup as select snapshot from @entities where id = '${id}'`);
  await edit(kit, id, corrupt);
  await kit.moorline.node.resume();
  await untilRunning(kit.moorline, neighbour);
  await kit.quiet();
  expect((await kit.moorline.status()).stuck).toMatchObject([{ id }]);
  expect((await waitOf(kit, id))?.reason).toMatch(/parked.*corrupt/);
  expect(callsOf(kit, id)).toEqual([]);

  await edit(kit, id, "(select snapshot from @backup)");
  await kit.moorline.retry({ kind: "lease", id });
  await untilRunning(kit.moorline, victim);
});

test("a run ends though its lease is corrupt, and the lease is settled once it has been mended", async () => {
  const kit = await startKit();
  const run = await startRunning(kit.moorline, "t");
  await edit(kit, run.leaseId, "jsonb_build_array(snapshot)");
  expect(await finish(kit.moorline, run)).toMatchObject({ status: "succeeded" });
  await kit.quiet();
  expect((await waitOf(kit, run.leaseId))?.reason).toMatch(/corrupt/);

  await edit(kit, run.leaseId, "snapshot->0");
  await kit.advance("2 minutes");
  expect(kit.driver.resources.size).toBe(0);
});

/** Makes this process a later release, whose leases have one more format. */
function becomeNewer(upgrade: (stored: StoredSnapshot) => StoredSnapshot) {
  const { format, upgrades = [] } = lifecycles.lease;
  Object.assign(lifecycles.lease, { format: format + 1, upgrades: [...upgrades, upgrade] });
  onTestFinished(() => void Object.assign(lifecycles.lease, { format, upgrades }));
}

test("a newer snapshot is left alone, without spinning, until a newer node comes", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  await kit.moorline.node.drain();
  const runId = await start(client, "t");
  const id = await leaseOf(client, runId);
  await edit(kit, id, `jsonb_set(snapshot, '{format}', '${lifecycles.lease.format + 1}')`);
  const row = () => sql(kit, `select * from @entities where id = '${id}'`);
  const before = await row();
  await kit.moorline.node.resume();
  await countFromRest(kit, proxy);
  await expect(client.retry({ kind: "lease", id })).rejects.toMatchObject({ code: "unreadable" });
  expect([callsOf(kit), await row()]).toEqual([[], before]);

  becomeNewer((stored) => stored);
  await untilRunning(await kit.restart(), runId);
});

test("an old snapshot is upgraded as it is read, and stored in the new format", async () => {
  const kit = await startKit();
  const run = await startRunning(kit.moorline, "t");
  await kit.moorline.close();
  await edit(kit, run.leaseId, `jsonb_set(snapshot, '{state}', '"in_use"')`);
  becomeNewer((stored) => ({ ...stored, state: stored.state === "in_use" ? "active" : stored.state }));

  const newer = await kit.restart();
  await finish(newer, run);
  await untilReleased(newer, run.leaseId);
  expect(await sql(kit, "select snapshot->'format' as format from @entities where kind = 'lease'")).toEqual([
    { format: lifecycles.lease.format },
  ]);
});
