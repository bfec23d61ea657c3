import { expect, onTestFinished, test, vi } from "vitest";
import { pacing } from "../../src/limits.ts";
import { untyped } from "../kinds/support.ts";
import { runsOf, sharedCommit, shiftClock, startSharing } from "./sharing.ts";
import { claimOn, eventually, leaseOf, lull, sql, start, untilRunning } from "./support.ts";

const hour = 3_600_000;

test("a step that was decided before the node learned that its clock is behind sets no early timer", async () => {
  const { kit, node, other, jam } = await startSharing("directly");
  await node.tasks.create({ taskId: "t" });
  const jammed = await jam();
  // As when the node's machine has been suspended, which its monotonic clock does not count.
  await shiftClock(other, hour);
  const started = start(node, "t", { queueTimeout: "10m" });
  await jammed.open();
  expect((await claimOn(kit, await started))?.due).toBeGreaterThan(Date.now() + hour);
});

test("an actor whose clock is ahead of the database's fires no timer early, even under locks", async () => {
  const hang = () => new Promise(() => {});
  const states = { a: { entry: "hang", after: { patience: "b" }, on: { "hang.done": "b", "hang.error": "b" } }, b: {} };
  const kind = untyped({ states }, { effects: { hang } }, { delays: { patience: 500 } });
  const { proxy, node, other } = await startSharing("directly", { supervise: true, kinds: [kind], claimTtl: "1 hour" });
  await node.create({ kind, id: "x" });
  const gate = proxy.gate(sharedCommit);
  const timer = await gate.next();
  await shiftClock(other, -hour);
  gate.open();
  await timer.pass();
  await eventually(() => expect(proxy.statements).toContain("commit"));
  await lull();
  expect(await other.explain({ kind, id: "x" })).toMatchObject({ status: "a" });
});

test("what a host does to an object that it gave, or was given, is never stored", async () => {
  const states = { a: { on: { go: "b" } }, b: {} };
  const kind = untyped({ states, context: { names: ["kept"] } });
  const { kit, node, other } = await startSharing("directly", { kinds: [kind] });
  await node.create({ kind, id: "x" });
  ((await node.explain({ kind, id: "x" })).context as { names: string[] }).names.push("stray");
  await node.send({ kind, id: "x", event: { type: "go" } });
  expect.soft((await other.explain({ kind, id: "x" })).context).toEqual({ names: ["kept"] });

  const spec = { labels: { name: "kept" } };
  const runId = await start(node, "t", { leases: [{ driver: "fake", spec }] });
  spec.labels.name = "stray";
  await node.runs.cancel(runId);
  expect(await sql(kit, "select kind from @entities where snapshot::text like '%stray%'")).toEqual([]);
});

test("a node that closes while a commit is taking a claim hands that claim back", async () => {
  const { kit, proxy, node, other } = await startSharing("directly", { supervise: true, claimTtl: "1 hour" });
  await kit.quiet();
  const gate = proxy.gate(sharedCommit);
  const started = start(node, "t").catch(() => {});
  const held = await gate.next();
  const closed = node.close();
  await lull();
  gate.open();
  await Promise.all([held.pass(), closed, started]);
  const [runId] = await runsOf(other, "t");
  expect(await claimOn(kit, await leaseOf(other, runId!))).toMatchObject({ node: null });
});

test("an error that only shared commits meet is reported, once, though every command gets through under locks", async () => {
  const onError = vi.fn();
  const { kit, node } = await startSharing("directly", { hooks: { onError } });
  await sql(kit, "alter table @commits add check (false)");
  for (const taskId of ["a", "b"]) expect(await node.runs.start({ taskId })).toMatchObject({ status: "running" });
  expect(onError.mock.calls).toMatchObject([[{ code: "database_error" }, { during: "a shared commit" }]]);
});

test("a command gets through though it is cancelled, which is how Postgres reports some lock timeouts", async () => {
  const onError = vi.fn();
  const { kit, node, other } = await startSharing("directly", { hooks: { onError } });
  await sql(
    kit,
    `create sequence @writes;
    create function @cancel() returns trigger language plpgsql as $$ begin
      if nextval('@writes') <= 3 then perform pg_cancel_backend(pg_backend_pid()), pg_sleep(60); end if;
      return null;
    end $$;
    create trigger cancel after insert on @journal execute function @cancel()`,
  );
  const { runId } = await node.runs.start({ taskId: "t" });
  expect([await runsOf(other, "t"), onError.mock.calls]).toEqual([[runId], []]);
});

test("a commit that was given up stays so, though its writer had been idle for days", async () => {
  const { kit, proxy, node, other, jam } = await startSharing("directly");
  await (await jam()).open();
  await sql(kit, `update @commits set at_ms = at_ms - ${48 * hour}`);
  const gate = proxy.gate(sharedCommit);
  const started = node.runs.start({ taskId: "t" });
  const late = await gate.next();
  late.hangUp();
  const retry = await gate.next();
  // A writer's first commit clears the old ones away.
  await other.tasks.create({ taskId: "first" });
  await late.pass();
  gate.open();
  await retry.pass();
  const { runId } = await started;
  expect(await runsOf(other, "t")).toEqual([runId]);
});

test("a waiter that trusts its own process hears of a status that was passed under locks", async () => {
  const { kit, node } = await startSharing("directly", { supervise: true });
  const trust = vi.spyOn(pacing, "localWaitMs", "get").mockReturnValue(hour as never);
  onTestFinished(() => trust.mockRestore());
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(node, "t");
  const running = vi.fn();
  void untilRunning(node, runId).then(running, () => {});
  await acquire.reached;
  await sql(kit, "alter function @commit_steps rename to kept");
  await sql(
    kit,
    `create function @commit_steps(arg json) returns json language plpgsql as $$ begin
      if (arg->0->'head')::jsonb ? 'assumed' then raise 'only under locks' using errcode = 'serialization_failure'; end if;
      return @kept(arg);
    end $$`,
  );
  acquire.resume();
  await kit.quiet();
  await vi.waitFor(() => expect(running).toHaveBeenCalled(), 5000);
});

test("a command that is aborted while it waits for a commit is never sent", async () => {
  const { node, other, jam } = await startSharing("directly");
  const jammed = await jam();
  const patience = new AbortController();
  const started = node.runs.start({ taskId: "t" }, { signal: patience.signal });
  await jammed.untilQueued();
  patience.abort();
  await expect(started).rejects.toThrow("aborted");
  await jammed.open();
  const { runId } = await node.runs.start({ taskId: "t" });
  expect(await runsOf(other, "t")).toEqual([runId]);
});

test("large payloads that wait together go in several commits, since a full batch would outgrow a string", async () => {
  const { kit, node, jam } = await startSharing("directly");
  const most = vi.spyOn(pacing, "commitPayloadCharsMax", "get").mockReturnValue(2000);
  onTestFinished(() => most.mockRestore());
  const jammed = await jam();
  const input = "x".repeat(900);
  const started = Promise.all(["a", "b", "c"].map((taskId) => node.runs.start({ taskId, input })));
  await jammed.open();
  await started;
  expect(await sql(kit, "select from @payloads group by xmin::text")).toHaveLength(2);
});
