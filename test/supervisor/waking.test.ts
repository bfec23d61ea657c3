import { expect, onTestFinished, test, vi } from "vitest";
import { startKit } from "../support/kit.ts";
import {
  begin,
  callsOf,
  connect,
  countFromRest,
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

test("an idle node sends nothing for minutes, even with a distant timer, and then one probe that reads no table", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"], shouldAdvanceTime: true });
  // Effect's clock holds on to the real `hrtime`.
  const hrtime = vi
    .spyOn(process.hrtime, "bigint")
    .mockImplementation(() => BigInt(Math.round(performance.now() * 1e6)));
  onTestFinished(() => hrtime.mockRestore());
  const { kit, proxy, client } = await startProxiedKit();
  onTestFinished(() => void vi.useRealTimers());
  await finish(client, await startRunning(client, "past"));
  await client.tasks.create({ taskId: "far", status: "in_progress", assignee: "a" });
  await client.monitors.set({ taskId: "far", key: "k", in: "40 days", notes: "n" });
  await client.close();
  await countFromRest(kit, proxy);

  await vi.advanceTimersByTimeAsync(240_000);
  await lull();
  expect(proxy.statements).toEqual([]);

  while (proxy.statements.length === 0) {
    await vi.advanceTimersByTimeAsync(1000);
    await sql(kit, "select");
  }
  expect(proxy.statements[0]).toMatch(/^select 'null' as out, pg_notify/);
  expect(proxy.statements[0]).not.toMatch(/\bfrom\b/);
  // Closing needs the fake timers' own clock to go on.
  await kit.close();
});

test("work made in a host's transaction starts after the outermost commit, and not before", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  await countFromRest(kit, proxy);
  const { client: host, transaction } = await begin();
  await host.query("savepoint inner_part");
  const runId = await start(client, "t", {}, { transaction });
  await host.query("release savepoint inner_part");
  await lull();
  expect(proxy.statements).toEqual([]);
  await kit.quiet();
  expect(callsOf(kit)).toEqual([]);

  await host.query("commit");
  await untilRunning(client, runId);
  expect(callsOf(kit)).toEqual(["acquire"]);
});

test.each(["rollback", "rollback to savepoint part; commit"])("after %s, nothing is read or called", async (ending) => {
  const { kit, proxy, client } = await startProxiedKit();
  await countFromRest(kit, proxy);
  const { client: host, transaction } = await begin();
  await host.query("savepoint part");
  await start(client, "t", {}, { transaction });
  await host.query(ending);
  await lull();
  expect(proxy.statements).toEqual([]);
  await kit.quiet();
  expect(callsOf(kit)).toEqual([]);
  expect(await sql(kit, "select id from @entities")).toEqual([]);
});

test("a command and a claim each touch a few rows, however long the history and the backlog", async () => {
  const kit = await startKit({ supervise: false });
  const runId = await start(kit.moorline, "t");
  await sql(
    kit,
    `insert into @entities (tenant, kind, id, version, status, history_ms, snapshot)
      select 'default', 'lease', 'l' || n, 1, 'released', case when n % 3 = 0 then n end, '{}'
      from generate_series(1, 15000) n;
    insert into @schedule (tenant, kind, id, format, lane, queued_ms)
      select 'default', 'lease', 'l' || n, 1, 'release:fake', n from generate_series(1, 15000, 3) n;
    insert into @schedule (tenant, kind, id, format, due_ms)
      select 'default', 'lease', 'l' || n, 1, 1e15 + n from generate_series(2, 15000, 3) n`,
  );
  const { client: host, transaction } = await begin();
  await kit.moorline.runs.cancel(runId, { transaction });
  const lanes = { "release:fake": 2 };
  const asked = { node: "n", ttlMs: 1000, limit: 250, formats: { lease: 1 }, lanes, barred: {}, places: {}, lines: [] };
  const [{ claimed }] = await transaction.query(
    `select ${kit.options.schema}.claim_in_turn($1) as claimed`,
    JSON.stringify(asked),
  );
  expect(claimed.rows).toHaveLength(2);

  const { rows } = await host.query(
    `select relname, pg_stat_get_xact_tuples_returned(oid)::integer as touched from pg_class
    where relnamespace = '${kit.options.schema}'::regnamespace and pg_stat_get_xact_tuples_returned(oid) > 0`,
  );
  expect(rows).not.toEqual([]);
  expect(rows.filter(({ touched }) => touched > 100)).toEqual([]);
});

test("a backlog four times as long costs about four times as much to read", async () => {
  const { kit, proxy, client } = await startProxiedKit({ callsPerDriver: 1 });
  const cost = async (length: number) => {
    await kit.moorline.node.drain();
    for (let n = 0; n < length; n++) await start(client, `${length}-${n}`);
    proxy.reset();
    await kit.moorline.node.resume();
    await kit.quiet();
    return proxy.bytesRead;
  };
  const [short, long] = [await cost(8), await cost(32)];
  expect(kit.driver.resources.size).toBe(40);
  expect(long).toBeLessThan(6 * short);
});

test("a replay, a refusal and a cosmetic edit notify nobody, and new work does", async () => {
  const { moorline, options } = await startKit({ supervise: false });
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  await start(moorline, "t", { key: "k" });
  const monitor = { taskId: "t", key: "m", in: "1h", notes: "n" };
  await moorline.monitors.set(monitor);
  const listener = await connect();
  const heard: unknown[] = [];
  listener.on("notification", ({ payload }) => heard.push(payload));
  await listener.query(`listen ${options.schema}`);

  await start(moorline, "t", { key: "k" });
  await moorline.monitors.set(monitor);
  await expect(start(moorline, "t", { onBusy: "refuse" })).rejects.toMatchObject({ code: "task_busy" });
  await moorline.sources.define({ sourceId: "app", description: "the app" });
  await moorline.settings.setRestoring(false);
  // Notifications arrive in the order of their commits.
  await listener.query(`notify ${options.schema}, 'mark'`);
  await start(moorline, "other");
  await eventually(() => expect(heard).toEqual(["mark", expect.stringMatching(/^work/)]));
});

test("settling four runs with large payloads reads under 16 KiB, and leaves the payloads as they were", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  const [input, output] = ["i".repeat(600_000), "o".repeat(600_000)];
  const runs = await Promise.all(["a", "b", "c", "d"].map((task) => startRunning(client, task, { input })));
  await kit.moorline.node.drain();
  for (const { runId } of runs) await client.runs.complete({ runId, verdict: "done", output });
  await countFromRest(kit, proxy);

  await kit.moorline.node.resume();
  await kit.quiet();
  expect(kit.driver.resources.size).toBe(0);
  expect(proxy.bytesRead).toBeLessThan(16 * 1024);
  for (const { runId } of runs) {
    expect([await client.runs.input(runId), await client.runs.output(runId)]).toEqual([input, output]);
  }
});

test("after a restart, an unfinished call is repeated under the same id, and a finished one is not", async () => {
  const kit = await startKit();
  const [done, undone] = [await startRunning(kit.moorline, "a"), await startRunning(kit.moorline, "b")];
  await finish(kit.moorline, done);
  await kit.quiet();
  const { reached } = kit.driver.faults.pause("destroy");
  await finish(kit.moorline, undone);
  await reached;

  await untilReleased(await kit.restart(), undone.leaseId);
  await kit.quiet();
  expect(callsOf(kit, done.leaseId)).toEqual(["acquire", "destroy"]);
  expect(callsOf(kit, undone.leaseId)).toEqual(["acquire", "destroy", "destroy"]);
  expect(kit.driver.calls.at(-1)?.operationId).toBe(kit.driver.calls.at(-2)?.operationId);
});

test("a change that commits during an attempt is acted on after it, and no other node starts a second", async () => {
  const kit = await startKit({ claimTtl: "1 minute" });
  const other = await kit.startNode();
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  await acquire.reached;
  await other.runs.cancel(runId);
  await kit.quiet();
  expect(callsOf(kit)).toEqual(["acquire"]);

  acquire.resume();
  await other.waitFor({ kind: "lease", id: await leaseOf(other, runId), status: "expired" });
  expect(callsOf(kit)).toEqual(["acquire", "destroy"]);
  expect(kit.driver.resources.size).toBe(0);
});

test("work that one node's actor makes for another node's driver wakes that node", async () => {
  const kit = await startKit({ supervise: false });
  await kit.startNode({ supervise: true, drivers: [] });
  await kit.startNode({ supervise: true, providers: [] });
  await kit.moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const { leaseId, runId } = await startRunning(kit.moorline, "t", { sourceId: "app" });
  await finish(kit.moorline, { runId });
  await untilReleased(kit.moorline, leaseId);
  expect(callsOf(kit)).toEqual(["acquire", "destroy"]);
});
