import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, inject, onTestFinished, test } from "vitest";
import { startPostgres } from "../../src/postgres/index.ts";
import { startKit } from "../support/kit.ts";
import {
  begin,
  callsOf,
  countFromRest,
  eventually,
  finish,
  openProxy,
  spawn,
  start,
  startProxiedKit,
  startRunning,
  untilReleased,
  untilRunning,
} from "./support.ts";

test("a Postgres that is restarted, or crashes, while calls are in flight loses nothing", async () => {
  const directory = await mkdtemp(join(tmpdir(), "moorline-outage-"));
  const postgres = await startPostgres({ directory });
  onTestFinished(() => postgres.stop("immediate").then(() => rm(directory, { recursive: true, force: true })));
  const kit = await startKit({ databaseUrl: postgres.url });
  const { moorline, driver } = kit;

  for (const mode of ["fast", "immediate"] as const) {
    const run = await startRunning(moorline, mode);
    const destroy = driver.faults.pause("destroy");
    await finish(moorline, run);
    await destroy.reached;
    const restarted = postgres.restart(mode);
    destroy.resume();
    await restarted;
    await eventually(async () => {
      expect(await moorline.explain({ kind: "lease", id: run.leaseId })).toMatchObject({ status: "released" });
      expect(await moorline.node.health()).toMatchObject({ status: "ok", listener: "listening" });
    });
  }
  expect(driver.resources.size).toBe(0);
  expect(await moorline.status()).toMatchObject({ counts: { run: { succeeded: 2 } }, stuck: [] });
});

test("while the database is away a node logs about a line a second, and afterwards it finds what it missed", async () => {
  const kit = await startKit({ supervise: false });
  const proxy = await openProxy();
  const node = await spawn(kit, { databaseUrl: proxy.url });
  const pauses = Array.from({ length: 10 }, () => kit.driver.faults.pause("acquire"));
  await start(kit.moorline, "in flight", { leases: pauses.map(() => ({ driver: "fake" })) });
  for (const { reached } of pauses) await reached;

  const [since, logged] = [performance.now(), node.output().length];
  proxy.setDown(true);
  for (const { resume } of pauses) resume();
  const missed = await start(kit.moorline, "missed");
  await eventually(() => expect(node.output().slice(logged)).toContain("listener"));
  await sleep(1500);
  const lines = node.output().slice(logged).trim().split("\n");
  const seconds = (performance.now() - since) / 1000;
  expect(lines.length).toBeLessThanOrEqual(2 + seconds);
  expect(proxy.refused).toBeLessThan(200 * seconds);

  proxy.setDown(false);
  await untilRunning(kit.moorline, missed);
  await eventually(async () => expect((await kit.moorline.status()).counts.run).toEqual({ running: 2 }));
});

test.each(["before", "after"] as const)(
  "a command whose connection is cut %s its COMMIT is applied once, and says so",
  async (when) => {
    const { kit, proxy, client } = await startProxiedKit({ supervise: false });
    const cut = proxy.cutAt(/commit_steps/, when);
    const runId = await start(kit.moorline, "t");
    await cut;
    expect((await client.list({ kind: "run" })).items).toMatchObject([{ id: runId }]);

    // This one is taken under locks.
    const cutAgain = proxy.cutAt(/^commit$/, when);
    expect(await kit.moorline.runs.registerLease({ runId, driver: "fake", ref: "box" })).toMatchObject({
      replayed: false,
    });
    await cutAgain;
    expect((await client.list({ kind: "lease" })).items).toHaveLength(2);
  },
);

test("a command that stores only its key is run again when its COMMIT is lost, so that a replay stays harmless", async () => {
  const { kit, proxy, client } = await startProxiedKit({ supervise: false });
  await client.tasks.create({ taskId: "t", status: "in_progress", assignee: "agent" });
  const cut = proxy.cutAt(/commit_steps/, "before");
  await kit.moorline.monitors.clear({ taskId: "t", key: "clear" });
  await cut;
  await client.monitors.set({ taskId: "t", key: "set", in: "1 hour", notes: "look again" });
  const replay = await client.monitors.clear({ taskId: "t", key: "clear" });
  expect(replay).toMatchObject({ replayed: true, monitor: { status: "scheduled" } });
});

test("a host that gives up on a keyed command at any statement, and commits, has all of it or none", async () => {
  const { moorline } = await startKit();
  for (let statement = 1, finished = false; !finished; statement++) {
    const { client, transaction } = await begin();
    const patience = new AbortController();
    let sent = 0;
    const query = (text: string, json: string) => {
      if (++sent === statement) patience.abort();
      return transaction.query(text, json);
    };
    const run = { taskId: `t${statement}`, key: "once" };
    const options = { transaction: { query }, signal: patience.signal };
    finished = await moorline.runs.start(run, options).then(
      () => true,
      () => false,
    );
    await client.query("commit");
    const { runId } = await moorline.runs.start(run);
    expect((await moorline.explain({ kind: "task", id: run.taskId })).runs).toMatchObject([{ id: runId }]);
  }
});

test.each([
  ["its claim", /claim_in_turn/],
  ["a step's write", /commit_steps/],
])("a node that loses the reply to %s carries on, and calls the driver once", async (_, statement) => {
  const { kit, proxy, client } = await startProxiedKit({ claimTtl: "2s" });
  await countFromRest(kit, proxy);
  const cut = proxy.cutAt(statement, "after");
  const { leaseId } = await startRunning(client, "t");
  await cut;
  expect(callsOf(kit)).toEqual(["acquire"]);
  expect((await client.journal({ kind: "lease", id: leaseId })).items.map(({ event }) => event)).toEqual([
    "acquire.done",
    "open",
  ]);
});

test("work that an actor made for another entity is woken, though the reply to its COMMIT was lost", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  await client.sources.define({ sourceId: "app", provider: "fake", repository: "app.git", cooldown: 0 });
  const run = await startRunning(client, "t", { sourceId: "app" });
  const finalize = kit.provider.faults.pause("finalize");
  await finish(client, run);
  await finalize.reached;
  await kit.quiet();
  const cut = proxy.cutAt(/commit_steps/, "after");
  finalize.resume();
  await cut;
  await untilReleased(client, run.leaseId);
});

test("a listener that is cut off silently is noticed and replaced, a scan follows, and health says so meanwhile", async () => {
  const proxy = await openProxy();
  const kit = await startKit({ listenUrl: proxy.url, probeAfter: 100 });
  const client = await kit.startNode({ supervise: false, listenUrl: inject("postgresUrl") });
  const health = () => kit.moorline.node.health();
  await eventually(async () => expect(await health()).toMatchObject({ status: "ok", listener: "listening" }));
  await kit.quiet();
  expect(proxy.silenceListeners()).toBe(1);
  proxy.setRefusing(true);
  const missed = await start(client, "missed");
  await eventually(async () => expect(await health()).toMatchObject({ status: "degraded", listener: "down" }));

  proxy.setRefusing(false);
  await untilRunning(client, missed);
  await eventually(async () => expect(await health()).toMatchObject({ status: "ok", listener: "listening" }));
  await startRunning(client, "heard");
});
