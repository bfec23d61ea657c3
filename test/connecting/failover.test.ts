import { once } from "node:events";
import { chmod, mkdir, mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createMoorline, type Moorline } from "../../src/index.ts";
import { findBinaries } from "../../src/postgres/binaries.ts";
import { type EmbeddedPostgres, startPostgres } from "../../src/postgres/index.ts";
import { socketName } from "../../src/postgres/server.ts";
import { openShell } from "../cli/program.ts";
import { callsOf, eventually, finish, leaseOf, start, startRunning, untilReleased } from "../supervisor/support.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";
import { execute } from "./hosted.ts";

/** One address for whichever server it points at. As with DNS, moving it leaves open connections where they are. */
async function openEndpoint(first: EmbeddedPostgres) {
  let target = first;
  const open = new Map<Socket, EmbeddedPostgres>();
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect(join(target.socketDirectory, socketName));
    open.set(client, target);
    client.pipe(server).pipe(client);
    server.on("error", () => client.destroy());
    client.on("error", () => {}).on("close", () => void (open.delete(client), server.destroy()));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const cut = () => open.forEach((_, client) => client.destroy());
  onTestFinished(() => {
    listener.close();
    cut();
  });
  return {
    url: `postgres://moorline@127.0.0.1:${(listener.address() as AddressInfo).port}/postgres`,
    pointAt: (server: EmbeddedPostgres) => void (target = server),
    cut,
    openTo: (server: EmbeddedPostgres) => [...open.values()].filter((each) => each === server).length,
  };
}

/** A primary, a standby that streams from it, and an endpoint that points at the primary. */
async function startPair() {
  const directory = await mkdtemp(join(tmpdir(), "moorline-pair-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  await chmod(directory, 0o711);
  const run = async (name: string) => {
    const server = await startPostgres({ directory: join(directory, name), settings: { fsync: "off" } });
    onTestFinished(() => server.stop("immediate"));
    return server;
  };
  const primary = await run("primary");
  await mkdir(join(directory, "standby"), { mode: 0o711 });
  const backUp = join((await findBinaries(null)).directory, "pg_basebackup");
  await execute(backUp, ["-d", primary.url, "-D", join(directory, "standby/data"), "-R", "-N", "-c", "fast"]);
  const standby = await run("standby");
  const catchUp = async () => {
    const [{ lsn } = {}] = await query(primary.url, "select pg_current_wal_flush_lsn() as lsn");
    const caughtUp = `select where pg_last_wal_replay_lsn() >= '${lsn}'`;
    await eventually(async () => expect(await query(standby.url, caughtUp)).toHaveLength(1));
  };
  const promote = () => query(standby.url, "select pg_promote()");
  return { primary, standby, catchUp, promote, endpoint: await openEndpoint(primary) };
}

const untilHealth = (moorline: Moorline, health: object) =>
  eventually(async () => expect(await moorline.node.health()).toMatchObject(health));
const well = { status: "ok", listener: "listening" };
const onStandby = { status: "degraded", problems: expect.arrayContaining(["the database is a standby"]) };
const refused = (why: RegExp) => ({ code: "database_unavailable", message: expect.stringMatching(why) });
// With a schema of its own choosing, a kit does not try to drop it from a server that has gone.
const schema = "moorline";

test("an endpoint that points at a standby for a while is named by health and doctor, and leaves nothing behind", async (context) => {
  const { primary, standby, catchUp, endpoint } = await startPair();
  const kit = await startKit({ databaseUrl: endpoint.url, schema });
  const { moorline } = kit;
  const idle = await kit.startNode({ supervise: false });
  const run = await startRunning(moorline, "t");
  await catchUp();

  endpoint.pointAt(standby);
  endpoint.cut();
  await untilHealth(moorline, onStandby);
  await expect(finish(moorline, run)).rejects.toMatchObject(refused(/is a standby/));
  await expect(idle.status()).rejects.toMatchObject(refused(/is a standby/));
  const doctor = await openShell(context).run(`moorline doctor --database-url ${endpoint.url}`);
  expect(doctor).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/fail +connection +the database is a standby/),
  });

  endpoint.pointAt(primary);
  await untilHealth(moorline, well);
  await untilHealth(idle, { status: "ok" });
  await Promise.all(Array.from({ length: 20 }, (_, index) => moorline.tasks.create({ taskId: `task ${index}` })));
  await finish(moorline, run);
  await untilReleased(moorline, run.leaseId);
  await eventually(() => expect(endpoint.openTo(standby)).toBe(0));
});

test("a call that is in flight as the primary dies is stored once the standby is promoted", async () => {
  const { primary, standby, catchUp, promote, endpoint } = await startPair();
  const kit = await startKit({ databaseUrl: endpoint.url, schema, claimTtl: "5 minutes" });
  const { moorline } = kit;
  const paused = kit.driver.faults.pause("acquire");
  const runId = await start(moorline, "t");
  await paused.reached;
  const leaseId = await leaseOf(moorline, runId);
  await catchUp();

  await primary.stop("immediate");
  endpoint.pointAt(standby);
  paused.resume();
  await untilHealth(moorline, onStandby);
  await promote();
  await untilHealth(moorline, well);
  await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  await finish(moorline, { runId });
  await untilReleased(moorline, leaseId);
  expect(callsOf(kit).filter((call) => call === "acquire")).toHaveLength(1);
  expect((await moorline.status()).stuck).toEqual([]);
});

test("a primary that is made read-only and keeps its connections is left by the pool and the listener", async () => {
  const { primary, standby, catchUp, promote, endpoint } = await startPair();
  const { moorline } = await startKit({ databaseUrl: endpoint.url, schema });
  await Promise.all(Array.from({ length: 20 }, (_, index) => moorline.tasks.create({ taskId: `task ${index}` })));
  await query(primary.url, "alter system set default_transaction_read_only = on");
  await query(primary.url, "select pg_reload_conf()");
  await eventually(() =>
    expect(moorline.tasks.create({ taskId: crypto.randomUUID() })).rejects.toMatchObject(refused(/read-only/)),
  );
  await untilHealth(moorline, { problems: expect.arrayContaining(["the database is read-only"]) });
  await untilHealth(moorline, { listener: "listening" });
  await catchUp();
  await promote();

  endpoint.pointAt(standby);
  // The kit has one connection of its own, which it has not used since.
  await eventually(() => expect(endpoint.openTo(primary)).toBe(1));
  await untilHealth(moorline, well);
  await using client = await createMoorline({ databaseUrl: standby.url, supervise: false });
  await startRunning(client, "heard");
});

test("of several hosts the one that takes writes is used, before and after a promotion", async () => {
  const { primary, standby, catchUp, promote } = await startPair();
  const hosts = [standby, primary].map(({ url }) => new URL(url).host).join(",");
  const { moorline } = await startKit({ databaseUrl: `postgres://moorline@${hosts}/postgres`, schema });
  const run = await startRunning(moorline, "t");
  await catchUp();
  await primary.stop("immediate");
  await untilHealth(moorline, onStandby);
  await promote();
  await untilHealth(moorline, well);
  await finish(moorline, run);
  await untilReleased(moorline, run.leaseId);
});

test("a client that has only ever met a standby can read there", async () => {
  const { primary, standby, catchUp } = await startPair();
  await using writer = await createMoorline({ databaseUrl: primary.url, supervise: false });
  await writer.tasks.create({ taskId: "t" });
  await catchUp();
  await using reader = await createMoorline({ databaseUrl: standby.url, supervise: false });
  expect(await reader.explain({ kind: "task", id: "t" })).toMatchObject({ id: "t" });
  await expect(reader.tasks.create({ taskId: "u" })).rejects.toMatchObject(refused(/standby/));
});
