import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { query } from "../support/query.ts";
import { eventually, openProxy } from "./support.ts";

/** Starts PgBouncer in transaction mode, with fewer server connections than clients, and returns its URL. */
export async function startPgBouncer(): Promise<string> {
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
