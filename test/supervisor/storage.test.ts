import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { lifecycles } from "../../src/kinds/index.ts";
import { limits, pacing } from "../../src/limits.ts";
import { schemaVersion } from "../../src/sql/migrate.ts";
import { startKit } from "../support/kit.ts";
import { callsOf, finish, sql, start, startProxiedKit, startRunning } from "./support.ts";

const newSchema = () => `moorline_${randomBytes(6).toString("hex")}`;

test("five nodes may migrate at once", async () => {
  const kit = await startKit({ supervise: false });
  const schema = newSchema();
  const nodes = await Promise.all([1, 2, 3, 4, 5].map(() => kit.startNode({ schema, supervise: true })));
  await Promise.all(nodes.map((node, index) => startRunning(node, `t${index}`)));
  expect(await sql(kit, `select from ${schema}.migrations`)).toHaveLength(schemaVersion);
  expect(callsOf(kit)).toHaveLength(5);
});

test("older code uses a newer schema that allows it, and refuses one that does not", async () => {
  const kit = await startKit();
  await sql(kit, `insert into @migrations values (${schemaVersion + 1}, ${schemaVersion})`);
  await startRunning(await kit.restart(), "t");
  await sql(kit, `insert into @migrations values (${schemaVersion + 2}, ${schemaVersion + 2})`);
  for (const migrate of [true, false]) {
    await expect(kit.startNode({ migrate })).rejects.toMatchObject({
      code: "schema_mismatch",
      message: expect.stringContaining("upgrade Moorline"),
    });
  }
});

test("a node that may not migrate says how to", async () => {
  const kit = await startKit({ supervise: false });
  await expect(kit.startNode({ schema: newSchema(), migrate: false })).rejects.toThrow("moorline migrate");
});

test("history is pruned by age with its journal and payloads, and what is unsettled stays", async () => {
  const kit = await startKit({ keepHistory: "10 days" });
  const { moorline } = kit;
  const old = await startRunning(moorline, "old", { input: "prompt" });
  await finish(moorline, old);
  const live = await startRunning(moorline, "live");
  await kit.quiet();
  const unsettled = await startRunning(moorline, "unsettled");
  kit.driver.faults.fail("destroy", "outcome_unknown", 100);
  await finish(moorline, unsettled);
  await kit.advance("9 days");
  expect(await moorline.runs.input(old.runId)).toBe("prompt");

  await kit.advance("2 days");
  const traces = ["entities", "journal", "payloads"].map((table) => `select id from @${table}`).join(" union ");
  const ids = (await sql(kit, traces)).map(({ id }) => id);
  expect(ids.filter((id) => ["old", old.runId, old.leaseId].includes(id))).toEqual([]);
  expect(ids).toEqual(expect.arrayContaining([live.runId, live.leaseId, unsettled.leaseId]));
  kit.driver.faults.clear();
  await kit.advance("1h");
  expect(kit.driver.resources.size).toBe(1);
});

test("pruning spares a run whose work is not exported, and whatever stops a replay from acting twice", async () => {
  const kit = await startKit({ keepHistory: "1 day" });
  const { moorline } = kit;
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const unexported = await startRunning(moorline, "unexported", { sourceId: "app" });
  await moorline.runs.cancel(unexported.runId);
  await finish(moorline, await startRunning(moorline, "keyed", { key: "k" }));
  await moorline.tasks.create({ taskId: "waiting", status: "in_progress", assignee: "a" });
  const monitor = { taskId: "waiting", key: "m", in: "1h", notes: "n" };
  await moorline.monitors.set(monitor);
  await moorline.monitors.clear({ taskId: "waiting" });
  for (let round = 0; round < 3; round++) await kit.advance("2 days");

  expect(await moorline.monitors.set(monitor)).toMatchObject({ replayed: true });
  await expect(start(moorline, "keyed", { key: "k" })).rejects.toMatchObject({
    code: "not_found",
    message: expect.stringContaining("pruned"),
  });
  expect((await moorline.list({ kind: "run" })).items).toMatchObject([{ id: unexported.runId }]);
  await moorline.retry({ kind: "run", id: unexported.runId });
  await kit.quiet();
  expect((await moorline.status()).stuck).toEqual([]);
});

test("a task is not pruned while one of its runs is spared", async () => {
  const kit = await startKit({ keepHistory: "1 day" });
  const run = await startRunning(kit.moorline, "t");
  await finish(kit.moorline, run);
  await kit.quiet();
  await kit.moorline.tasks.create({ taskId: "living" });
  await sql(kit, `update @entities set pins = '${run.runId}' where id = 'living'`);
  await kit.advance("2 days");
  expect(await sql(kit, "select kind from @entities where id <> 'living' order by kind")).toEqual([
    { kind: "run" },
    { kind: "task" },
  ]);
});

test("a long history is pruned in batches", async () => {
  const { kit, proxy } = await startProxiedKit();
  await sql(
    kit,
    `insert into @entities (tenant, kind, id, version, history_ms)
    select 'default', 'errand', 'e' || n, 1, n from generate_series(1, ${pacing.pruneBatchMax * 2.5}) n`,
  );
  await kit.quiet();
  expect(await sql(kit, "select from @entities")).toEqual([]);
  expect(proxy.statements.filter((text) => /delete from \S+\.entities/.test(text))).toHaveLength(3);
});

test("no command or query sees another tenant's entity", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  const { runs, tasks, monitors, sources, tools } = moorline;
  await sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const { runId, leaseId } = await startRunning(moorline, "t", { sourceId: "app", input: "secret" });
  await monitors.set({ taskId: "t", key: "k", in: "1h", notes: "n" });
  await kit.quiet();
  const workspaceId = (await moorline.explain({ kind: "run", id: runId })).workspaceId!;
  const other = { tenant: "other" };
  await tasks.create({ taskId: "own" }, other);
  const rows = () => sql(kit, "select tenant, kind, id, version from @entities order by 1, 2, 3");
  const before = await rows();

  const ids = { task: "t", run: runId, lease: leaseId, workspace: workspaceId, source: "app", monitor: "t" };
  const targets = Object.entries(ids).map(([kind, id]) => ({ kind: kind as keyof typeof ids, id }));
  const evidence = { restart: "crash", runner: "dead", processes: "dead", started: true, checkpoint: null } as const;
  const attempts = [
    ...targets.flatMap((target) => [
      () => moorline.explain(target, other),
      () => moorline.journal(target, other),
      () => moorline.waitFor({ ...target, status: lifecycles[target.kind].statuses as never }, other),
      () => moorline.retry(target, other),
      () => moorline.discard(target, other),
    ]),
    ...[runs.cancel, runs.resolve, runs.input, runs.output].map((call) => () => call(runId, other)),
    ...[runs.heartbeat, runs.log].map((call) => () => call({ runId }, other)),
    () => runs.fail({ runId, detail: "d" }, other),
    () => runs.hold({ runId, reason: "r" }, other),
    ...[tasks.release, monitors.trigger].map((call) => () => call("t", other)),
    () => runs.complete({ runId, verdict: "done" }, other),
    () => runs.recover({ runId, ...evidence }, other),
    () => runs.registerLease({ runId, driver: "fake", ref: "r" }, other),
    () => runs.start({ taskId: "own", sourceId: "app" }, other),
    () => runs.start({ taskId: "child", parentTaskId: "t" }, other),
    () => tasks.update({ taskId: "t", status: "done" }, other),
    () => tasks.chooseWorkspace({ taskId: "own", workspaceId, bindingRevision: 0, key: "k" }, other),
    () => monitors.set({ taskId: "t", key: "k", in: "1h", notes: "n" }, other),
    () => monitors.clear({ taskId: "t" }, other),
    () => sources.delete("app", other),
    () => moorline.reopen({ kind: "workspace", id: workspaceId }, other),
    () => tools.call({ runId, name: "get_task_context" }, other),
  ];
  for (const attempt of attempts) await expect(attempt(), String(attempt)).rejects.toMatchObject({ code: "not_found" });
  expect(await rows()).toEqual(before);
  for (const filter of [{}, { taskId: "t" }, { prefix: "run" }])
    expect((await moorline.list({ kind: "run", ...filter }, other)).items).toEqual([]);
  expect(Object.values((await moorline.status(other)).counts).flatMap(Object.entries)).toEqual([["todo", 1]]);
});

test("tenants that use the same names share no run and no warm resource", async () => {
  const kit = await startKit();
  const leases = [{ driver: "fake", policy: "reuse_by_environment" }] as const;
  const same = { key: "k", leases, disposition: "keep_running" } as const;
  const first = await startRunning(kit.moorline, "t", same);
  await finish(kit.moorline, first);
  expect(await start(kit.moorline, "t", same, { tenant: "other" })).not.toBe(first.runId);
  await kit.quiet();
  expect(kit.driver.calls).toMatchObject([
    { operation: "acquire", tenant: "default" },
    { operation: "acquire", tenant: "other" },
  ]);
});

test("status says when more is stuck than it shows, and list pages through all of it", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  await moorline.runs.start({ taskId: "healthy" });
  const held = [];
  for (let n = 0; n <= limits.stuckShownMax; n++) {
    if (n === limits.stuckShownMax) expect((await moorline.status()).moreStuck).toBe(false);
    const { runId } = await moorline.runs.start({ taskId: `t${n}` });
    await moorline.runs.hold({ runId, reason: "it may be alive" });
    held.push(runId);
  }
  const parked = await startRunning(moorline, "parked");
  await kit.quiet();
  await sql(
    kit,
    `insert into @schedule (tenant, kind, id, format, cause) values ('default', 'lease', '${parked.leaseId}', 1, 'x')`,
  );

  const { stuck, moreStuck } = await moorline.status();
  expect([stuck.length, moreStuck]).toEqual([limits.stuckShownMax, true]);
  const first = await moorline.list({ kind: "run", stuck: true, limit: 60 });
  const second = await moorline.list({ kind: "run", stuck: true, limit: 60, cursor: first.nextCursor! });
  expect([...first.items, ...second.items].map(({ id }) => id).sort()).toEqual(held.sort());
  expect(second.nextCursor).toBeNull();
  expect((await moorline.list({ kind: "lease", stuck: true })).items).toMatchObject([{ id: parked.leaseId }]);
  expect((await moorline.list({ kind: "lease", stuck: true }, { tenant: "other" })).items).toEqual([]);
});
