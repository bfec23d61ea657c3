import { execFile } from "node:child_process";
import { promisify } from "node:util";
import pg from "pg";
import { expect, inject, onTestFinished, test } from "vitest";
import { errorCodes } from "../../src/errors.ts";
import { createMoorline, fromPg, MoorlineError, type Options } from "../../src/index.ts";
import { freshDatabase } from "../support/database.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";

const databaseUrl = inject("postgresUrl");

test("no error code is ever withdrawn, and only the passing ones are retryable", () => {
  const passing = ["task_busy", "busy", "transaction_conflict", "database_unavailable"];
  const lasting =
    `invalid_input invalid_options limit_exceeded not_found not_accepted forbidden conflict idempotency_conflict
    in_use not_reopenable unavailable unsupported unreadable schema_mismatch database_error outcome_unknown`.split(
      /\s+/,
    );
  const retryable = Object.fromEntries(
    errorCodes.map((code) => [code, new MoorlineError({ code, message: "" }).retryable]),
  );
  expect(retryable).toMatchObject(
    Object.fromEntries([...passing, ...lasting].map((code) => [code, passing.includes(code)])),
  );
});

test("a refusal is an ordinary Error, with a code and one line", async () => {
  const { moorline } = await startKit();
  const error = await moorline.runs.cancel("nobody").catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(error).toBeInstanceOf(MoorlineError);
  expect(error).toMatchObject({ name: "MoorlineError", code: "not_found", message: "there is no run nobody" });
});

test.each<[string, object]>([
  ["databaseUrl", { databaseUrl: undefined }],
  ["databaseUrl", { databaseUrl: "mysql://me:hunter2@localhost/db" }],
  ["databaseURL", { databaseURL: "postgres://localhost" }],
  ["schema", { schema: 'a"b' }],
  ["poolSize", { poolSize: 0 }],
  ["supervise", { supervise: "no" }],
  ["claimTtl", { claimTtl: "soon" }],
  ["keepHistory", { keepHistory: "30" }],
  ["drivers.0", { drivers: [{ name: "half", acquire: () => {} }] }],
  ["providers.0", { providers: [{ name: "bare" }] }],
  ["hooks.onRunEnd", { hooks: { onRunEnd: () => {} } }],
  ["hooks.arbiter", { hooks: { arbiter: "done" } }],
])("a wrong %s is refused by name", async (name, wrong) => {
  const error = await createMoorline({ databaseUrl, ...wrong } as Options).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_options", message: expect.stringMatching(new RegExp(`^${name}: .+$`)) });
  expect(error.message).not.toContain("hunter2");
});

test("aborting ends a wait with the signal's reason, and ends a following", async () => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const abort = new AbortController();
  const { signal } = abort;
  const reason = new Error("no longer wanted");
  const waiting = expect(moorline.waitFor({ kind: "run", id: runId }, { signal })).rejects.toBe(reason);
  for await (const change of moorline.follow({ signal })) {
    if (change.type === "resync") await moorline.tasks.create({ taskId: "another" });
    else if (change.id === "another") abort.abort(reason);
  }
  await waiting;
  await expect(moorline.runs.cancel(runId, { signal })).rejects.toBe(reason);
  await expect(moorline.status({ signal })).rejects.toBe(reason);
  expect(await moorline.explain({ kind: "run", id: runId })).toMatchObject({ status: "running" });
});

test.each(["its own", "the host's"])(
  "a command aborted while it waits for a lock in %s transaction writes nothing",
  async (whose) => {
    const url = await freshDatabase();
    const { moorline } = await startKit({ databaseUrl: url });
    const begin = async () => {
      const client = new pg.Client(url);
      onTestFinished(() => client.end());
      await client.connect();
      await client.query("begin");
      return client;
    };
    const [holder, host] = [await begin(), await begin()];
    await moorline.tasks.create({ taskId: "t" });
    await moorline.tasks.update({ taskId: "t", assignee: "holder" }, { transaction: fromPg(holder) });

    const abort = new AbortController();
    const options = { signal: abort.signal, transaction: whose === "its own" ? undefined : fromPg(host) };
    const outcome = moorline.tasks.update({ taskId: "t", assignee: "late" }, options).catch((error: unknown) => error);
    const waiters = "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    await expect.poll(() => query(url, waiters), { timeout: 30_000 }).toHaveLength(1);
    abort.abort();
    await holder.query("commit");
    expect(await outcome).toBe(abort.signal.reason);
    expect((await host.query("commit")).command).toBe("COMMIT");
    expect(await moorline.explain({ kind: "task", id: "t" })).toMatchObject({ assignee: "holder" });
  },
);

test("leaving an `await using` block disconnects, and refuses waits and later calls", async () => {
  const url = await freshDatabase();
  const use = async () => {
    await using moorline = await createMoorline({ databaseUrl: url });
    const { runId } = await moorline.runs.start({ taskId: "t" });
    return { moorline, waiting: moorline.waitFor({ kind: "run", id: runId }).catch((error: unknown) => error) };
  };
  const { moorline, waiting } = await use();
  expect(await waiting).toMatchObject({ code: "unavailable" });
  await expect(moorline.status()).rejects.toMatchObject({ code: "unavailable" });
  await moorline.close();
  const ours = "select from pg_stat_activity where datname = current_database() and application_name = 'moorline'";
  await expect.poll(() => query(url, ours), { timeout: 30_000 }).toEqual([]);
});

test("importing starts nothing, running installs no signal handler, and closing lets the process end", async () => {
  const program = `
    const handlers = () => process.eventNames().filter((name) => /^SIG|^un(caught|handled)/.test(String(name)));
    // Reads of modules are requests, and the standard streams are pipes.
    const active = () => process.getActiveResourcesInfo().filter((kind) => !/Req|Pipe/.test(kind));
    const { createMoorline } = await import("moorline");
    await Promise.all([import("moorline/effect"), import("moorline/machines"), import("moorline/testing")]);
    const imported = { handlers: handlers(), active: active() };
    const moorline = await createMoorline({ databaseUrl: process.argv[1] });
    const running = handlers();
    await moorline.close();
    console.log(JSON.stringify({ imported, running }));`;
  const flags = ["--conditions=moorline-source", "--input-type=module", "--eval", program, await freshDatabase()];
  const { stdout } = await promisify(execFile)(process.execPath, flags, { timeout: 50_000 });
  expect(JSON.parse(stdout)).toEqual({ imported: { handlers: [], active: [] }, running: [] });
});

test("a client makes no call, and hears when a supervisor elsewhere has", async () => {
  const kit = await startKit({ supervise: false });
  const { moorline: client, driver } = kit;
  const { runId } = await client.runs.start({ taskId: "t", leases: [{ driver: "fake" }] });
  const running = client.waitFor({ kind: "run", id: runId, status: "running" });
  expect(await client.explain({ kind: "run", id: runId })).toMatchObject({ status: "queued" });
  expect(await client.node.health()).toMatchObject({ supervising: false });
  expect(driver.calls).toEqual([]);
  await kit.startNode({ supervise: true });
  expect(await running).toMatchObject({ leases: [{ status: "active" }] });
});

test("renamed schemas share a database and nothing else, even when a name is a keyword", async () => {
  const url = await freshDatabase();
  const { moorline: one } = await startKit({ databaseUrl: url, schema: "user" });
  const { moorline: other } = await startKit({ databaseUrl: url, schema: "agents" });
  const { runId } = await one.runs.start({ taskId: "t", leases: [{ driver: "fake" }] });
  await one.waitFor({ kind: "run", id: runId, status: "running" });
  await expect(other.explain({ kind: "task", id: "t" })).rejects.toMatchObject({ code: "not_found" });
  const schemas = "select distinct schemaname from pg_stat_user_tables order by 1";
  expect(await query(url, schemas)).toEqual([{ schemaname: "agents" }, { schemaname: "user" }]);
  await expect(createMoorline({ databaseUrl: url, migrate: false })).rejects.toMatchObject({ code: "schema_mismatch" });
});
