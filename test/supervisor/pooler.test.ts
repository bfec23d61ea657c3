import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { expect, inject, onTestFinished, test } from "vitest";
import type { Moorline } from "../../src/index.ts";
import { query } from "../support/database.ts";
import { startKit } from "../support/kit.ts";
import { eventually, finish, openProxy, start, untilReleased, untilRunning } from "./support.ts";

/** Starts PgBouncer in transaction mode, with fewer server connections than clients, and returns its URL. */
async function startPgBouncer(): Promise<string> {
  // It will not run as root, and no other user can reach Postgres's socket. The proxy is on loopback.
  const upstream = new URL((await openProxy()).url);
  const directory = await mkdtemp(join(tmpdir(), "moorline-pooler-"));
  await chmod(directory, 0o777);
  const settings = [
    "[databases]",
    `postgres = host=127.0.0.1 port=${upstream.port} user=${upstream.username}`,
    "[pgbouncer]",
    `unix_socket_dir = ${directory}`,
    "listen_port = 6432",
    "auth_type = any",
    "pool_mode = transaction",
    "default_pool_size = 3",
    "server_round_robin = 1",
    ...(process.getuid?.() === 0 ? ["user = nobody"] : []),
  ];
  const file = join(directory, "pgbouncer.ini");
  await writeFile(file, settings.join("\n"), { mode: 0o644 });
  const child = spawn("pgbouncer", [file], { stdio: "ignore", env: { PATH: `${process.env.PATH}:/usr/sbin` } });
  await once(child, "spawn");
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(directory, { recursive: true, force: true });
  });
  const url = `postgresql://${upstream.username}@${encodeURIComponent(directory)}:6432/postgres`;
  await eventually(() => query(url, "select"));
  return url;
}

/** A host's transaction, a workspace, a lease and a timer, each followed with `waitFor`. */
async function seeRunThrough(moorline: Moorline, url: string) {
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git", cooldown: 100 });
  const host = new pg.Client(url);
  await host.connect();
  await host.query("begin");
  const transaction = { query: (text: string, json: string) => host.query(text, [json]).then(({ rows }) => rows) };
  const runId = await start(moorline, "t", { sourceId: "app" }, { transaction });
  await host.query("commit");
  await host.end();
  const { leases, workspaceId } = await untilRunning(moorline, runId);
  await finish(moorline, { runId });
  await untilReleased(moorline, leases[0]!.id);
  await moorline.waitFor({ kind: "workspace", id: workspaceId!, status: "removed" });
}

test("behind PgBouncer a node migrates, says that it polls, and sees a run through", async () => {
  const databaseUrl = await startPgBouncer();
  const { moorline, driver, provider } = await startKit({ databaseUrl });
  await seeRunThrough(moorline, databaseUrl);
  expect(await moorline.node.health()).toMatchObject({ status: "ok", listener: "polling" });
  expect([driver.resources.size, provider.checkouts.size]).toEqual([0, 0]);
});

test("behind PgBouncer a node that is given a direct connection listens", async () => {
  const databaseUrl = await startPgBouncer();
  const { moorline } = await startKit({ databaseUrl, listenUrl: inject("postgresUrl") });
  await seeRunThrough(moorline, databaseUrl);
  expect(await moorline.node.health()).toMatchObject({ status: "ok", listener: "listening" });
});
