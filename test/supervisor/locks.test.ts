import { expect, test } from "vitest";
import type { TestKit } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";
import {
  begin,
  callsOf,
  claimOn,
  countExactly,
  eventually,
  finish,
  leaseOf,
  lull,
  sql,
  start,
  startProxiedKit,
  startRunning,
  untilReleased,
  untilRunning,
} from "./support.ts";

/** Locks an entity as a host's command would, and returns the means to roll back, which notifies nobody. */
async function lockRow(kit: TestKit, id: string) {
  const { client } = await begin();
  await client.query(`select from ${kit.options.schema}.entities where id = $1 for update`, [id]);
  return () => client.query("rollback");
}

test("an answer for a locked row waits for the lock under a renewed claim, and delays no neighbour", async () => {
  const kit = await startKit({ claimTtl: "5s" });
  const [locked, neighbour] = [await startRunning(kit.moorline, "a"), await startRunning(kit.moorline, "b")];
  const pauses = [1, 2].map(() => kit.driver.faults.pause("destroy"));
  for (const run of [locked, neighbour]) await finish(kit.moorline, run);
  for (const { reached } of pauses) await reached;
  const rollBack = await lockRow(kit, locked.leaseId);
  const before = await claimOn(kit, locked.leaseId);
  for (const { resume } of pauses) resume();

  await untilReleased(kit.moorline, neighbour.leaseId);
  await eventually(async () => expect((await claimOn(kit, locked.leaseId))?.due).toBeGreaterThan(before!.due!));
  await rollBack();
  await untilReleased(kit.moorline, locked.leaseId);
  expect(callsOf(kit, locked.leaseId)).toEqual(["acquire", "destroy"]);
});

test("the call that follows from an answer is not begun until that answer is stored", async () => {
  const kit = await startKit({ claimTtl: "5s" });
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  const leaseId = await leaseOf(kit.moorline, runId);
  await acquire.reached;
  await kit.moorline.runs.cancel(runId);
  await kit.quiet();
  const rollBack = await lockRow(kit, leaseId);
  const before = await claimOn(kit, leaseId);
  acquire.resume();

  await eventually(async () => expect((await claimOn(kit, leaseId))?.due).toBeGreaterThan(before!.due!));
  expect(callsOf(kit)).toEqual(["acquire"]);
  await rollBack();
  await eventually(() => expect(callsOf(kit)).toEqual(["acquire", "destroy"]));
});

test("a call that is due on a locked row is rechecked with backoff, and made after a rollback", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  await kit.moorline.node.drain();
  const runId = await start(client, "t");
  const rollBack = await lockRow(kit, await leaseOf(client, runId));
  await kit.moorline.node.resume();
  await startRunning(client, "neighbour");
  proxy.reset();
  const since = performance.now();
  await lull();
  expect(proxy.statements.length).toBeLessThan(15 + (performance.now() - since) / 100);
  expect(callsOf(kit)).toEqual(["acquire"]);

  await rollBack();
  await untilRunning(client, runId);
});

test("a timer that is due on a locked row fires after a rollback", async () => {
  const kit = await startKit();
  const { runId } = await startRunning(kit.moorline, "t", { deadline: "1h" });
  const rollBack = await lockRow(kit, runId);
  await kit.advance("2h");
  await rollBack();
  expect(await kit.moorline.waitFor({ kind: "run", id: runId })).toMatchObject({ status: "timed_out" });
});

test("messages for locked tasks do not use up the pool, and are delivered after a rollback", async () => {
  const kit = await startKit({ poolSize: 2 });
  await kit.moorline.node.drain();
  const held = [await start(kit.moorline, "a"), await start(kit.moorline, "b")];
  const rollBacks = [await lockRow(kit, "a"), await lockRow(kit, "b")];
  await kit.moorline.node.resume();
  await startRunning(kit.moorline, "neighbour");
  expect((await kit.moorline.status()).counts.run).toEqual({ queued: 2, running: 1 });
  for (const rollBack of rollBacks) await rollBack();
  for (const id of held) await untilRunning(kit.moorline, id);
});

test("commands that wait for a host's lock do not keep the supervisor from other work", async () => {
  const kit = await startKit({ poolSize: 2 });
  const client = await kit.startNode({ supervise: false });
  const { runId } = await startRunning(client, "locked");
  const rollBack = await lockRow(kit, "locked");
  const beats = Promise.all([1, 2, 3].map(() => kit.moorline.runs.heartbeat({ runId })));
  await lull();
  try {
    const id = await start(client, "neighbour");
    await client.waitFor({ kind: "run", id, status: "running" }, { signal: AbortSignal.timeout(20_000) });
  } finally {
    await rollBack();
    expect(await beats).toHaveLength(3);
  }
});

test("with a pool of one, a hung driver, provider and hook hold no connection and no transaction", async () => {
  const hooked = Promise.withResolvers<void>();
  const kit = await startKit({ poolSize: 1, hooks: { onRunEnded: () => new Promise(() => hooked.resolve()) } });
  const { moorline } = kit;
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const hangs = [kit.provider.faults.pause("prepare"), kit.driver.faults.pause("destroy")];
  await start(moorline, "a", { sourceId: "app" });
  await finish(moorline, await startRunning(moorline, "b"));
  await Promise.all([hooked.promise, ...hangs.map(({ reached }) => reached)]);

  await startRunning(moorline, "c");
  expect((await moorline.status()).counts.run).toEqual({ queued: 1, running: 1, succeeded: 1 });
  await eventually(() => sql(kit, "select from @entities for update nowait"));
});

test("ten thousand commands in one transaction commit", { timeout: 240_000 }, async () => {
  const kit = await startKit();
  const { client: host, transaction } = await begin();
  for (let n = 0; n < 10_000; n++) {
    if (n % 200 === 0) await start(kit.moorline, `t${n}`, {}, { transaction });
    else await kit.moorline.tasks.create({ taskId: `t${n}` }, { transaction });
  }
  await host.query("commit");
  await eventually(() => expect(kit.driver.resources.size).toBe(50));
  expect(await countExactly(kit, "task")).toEqual({ todo: 9950, in_progress: 50 });
  expect(await kit.moorline.status()).toMatchObject({ countLimit: 1000, counts: { task: { todo: 1000 } } });
});
