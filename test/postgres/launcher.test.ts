import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { pidFileOf, readPidFile } from "../../src/postgres/cluster.ts";
import { EmbeddedPostgresError, type PostgresOptions, startPostgres } from "../../src/postgres/index.ts";
import { stopServer } from "../../src/postgres/server.ts";
import { identify, liveness } from "../../src/process/identity.ts";
import { scratch } from "../drivers/support/probe.ts";
import { query } from "../support/query.ts";

/** Made once, under a private folder and with no locale set. Each test leaves it stopped. */
let directory: string;
let privateFolder: string;

beforeAll(async () => {
  privateFolder = mkdtempSync("/tmp/moorline-test-");
  directory = join(privateFolder, "postgres");
  vi.stubEnv("LANG", undefined).stubEnv("LC_ALL", undefined);
  const postgres = await startPostgres({ directory });
  await query(postgres.url, "create table notes (text text)").finally(() => postgres.stop());
  return () => rm(privateFolder, { recursive: true });
});

async function start(options: Partial<PostgresOptions> = {}) {
  const postgres = await startPostgres({ directory, ...options });
  onTestFinished(() => postgres.stop());
  return postgres;
}

async function refusal(options: Partial<PostgresOptions> = {}): Promise<string> {
  const error = await start(options).catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(EmbeddedPostgresError);
  expect(String(error)).not.toContain("\n");
  return String(error);
}

const write = (url: string, text: string) => query(url, `insert into notes values ('${text}')`);
const has = async (url: string, text: string) =>
  (await query(url, `select from notes where text = '${text}'`)).length === 1;
const serverOf = (path: string) => identify(readPidFile(path)?.pid ?? 0);

test("is durable, speaks UTF-8, and listens only on a private socket", async () => {
  const { url, socketDirectory } = await start({ settings: { work_mem: "7MB", listen_addresses: "localhost" } });
  const names = "'fsync', 'listen_addresses', 'server_encoding', 'work_mem'";
  const settings = await query(url, `select setting from pg_settings where name in (${names}) order by name`);
  expect(settings.map(({ setting }) => setting)).toEqual(["on", "", "UTF8", "7168"]);
  expect([socketDirectory, privateFolder].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700]);
});

test("keeps its data through restarts, a crash and a stop, and leaves no process", async () => {
  const postgres = await start();
  for (const mode of ["fast", "immediate"] as const) {
    await write(postgres.url, mode);
    await postgres.restart(mode);
    expect(await has(postgres.url, mode)).toBe(true);
  }
  const server = serverOf(directory);
  await Promise.all([postgres.stop(), postgres[Symbol.asyncDispose]()]);
  expect(server && liveness(server)).toBe("dead");
  await expect(postgres.restart("fast")).rejects.toThrow("was stopped");
  expect(await has((await start()).url, "immediate")).toBe(true);
});

test("refuses a second owner while the first lives, and takes over its orphan after kill -9", async () => {
  const owner = spawn(process.execPath, [join(import.meta.dirname, "owner.ts"), directory]);
  onTestFinished(() => void owner.stdin.end());
  const url = String(await once(owner.stdout, "data")).trim();
  expect(await refusal()).toContain(`in use by process ${owner.pid}`);
  await write(url, "orphaned");

  const orphan = serverOf(directory);
  owner.kill("SIGKILL");
  await once(owner, "exit");
  expect(await has((await start()).url, "orphaned")).toBe(true);
  expect(orphan && liveness(orphan)).toBe("dead");
});

test("has one owner when several start at once", async () => {
  const outcomes = await Promise.allSettled([start(), start(), start()]);
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
});

test("starts despite a pid file that names a stranger, and leaves the stranger alone", async () => {
  const stranger = spawn("sleep", ["60"]);
  onTestFinished(() => void stranger.kill());
  writeFileSync(pidFileOf(directory), `${stranger.pid}\n${directory}/data\n1\n5432\n${directory}/socket\n\n\nready\n`);
  await query((await start()).url, "select");
  const identity = identify(stranger.pid ?? 0);
  expect(identity && liveness(identity)).toBe("alive");
});

test("does not start beside a server that it cannot account for", async () => {
  const owner = spawn(process.execPath, [join(import.meta.dirname, "owner.ts"), directory]);
  await once(owner.stdout, "data");
  const server = serverOf(directory);
  onTestFinished(() => (server ? stopServer(server, "fast") : undefined));
  owner.kill("SIGKILL");
  await once(owner, "exit");
  await rm(join(directory, "server.json"));
  expect(await refusal()).toContain(`started elsewhere (process ${server?.pid})`);
});

test("runs a copy of a live directory at a long, odd path, beside the original", async () => {
  const original = await start();
  await write(original.url, "copied");
  const copy = join(scratch(), `a, "b" é %41 ${"long".repeat(40)}`);
  execFileSync("cp", ["-R", directory, copy]);
  const postgres = await start({ directory: copy });
  expect([await has(postgres.url, "copied"), await has(original.url, "copied")]).toEqual([true, true]);
  await postgres.stop("immediate");
  expect(existsSync(postgres.socketDirectory)).toBe(false);
});

test("names the version that other data needs, and leaves it as it is", async () => {
  const old = scratch();
  mkdirSync(join(old, "data"));
  writeFileSync(join(old, "data/PG_VERSION"), "7\n");
  expect(await refusal({ directory: old })).toMatch(/made by Postgres 7.*MOORLINE_POSTGRES_BIN/);
  expect(readFileSync(join(old, "data/PG_VERSION"), "utf8")).toBe("7\n");
});

test("says how to get a server when there is none", async () => {
  vi.stubEnv("MOORLINE_POSTGRES_BIN", scratch());
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await refusal({ directory: scratch() })).toMatch(/15 or newer.*apt install/);
});

test("says why a path cannot be used", async () => {
  const file = join(scratch(), "file");
  writeFileSync(file, "");
  expect(await refusal({ directory: file })).toContain(`cannot use ${file}`);
});

test("quotes Postgres when it refuses to start, and frees the directory", async () => {
  expect(await refusal({ settings: { no_such_setting: 1 } })).toContain("no_such_setting");
  await start();
});
