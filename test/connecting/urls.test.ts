import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import * as Effect from "effect/Effect";
import { afterAll, afterEach, beforeAll, describe, expect, inject, test, vi } from "vitest";
import { runtimeOf } from "../../src/api/promises.ts";
import { Config } from "../../src/config.ts";
import { createMoorline, type MoorlineError, type Options } from "../../src/index.ts";
import { Database } from "../../src/sql/database.ts";
import { arg } from "../../src/sql/statement.ts";
import { eventually, finish, openProxy, startRunning } from "../supervisor/support.ts";
import { startKit } from "../support/kit.ts";
import { awkward, execute, freePort, startHosted } from "./hosted.ts";

type Variables = Record<string, string>;
let hosted: Awaited<ReturnType<typeof startHosted>>;
let closedPort: number;

beforeAll(async () => {
  hosted = await startHosted();
  closedPort = await freePort();
  const write = (name: string, text: string, mode = 0o600) => writeFileSync(join(hosted.files, name), text, { mode });
  const passwords = `# a comment\nelsewhere:*:*:*:wrong\nlocalhost:${hosted.port}:*:odd:${awkward.replace(":", "\\:")}\n`;
  write("pgpass", passwords);
  write("open-pgpass", passwords, 0o644);
  write("services", fill("[other]\nuser=nobody\n\n[app]\nhost=localhost\nport=PORT\nuser=secure\ndbname=postgres\n"));
  mkdirSync(join(hosted.files, "home/.postgresql"), { recursive: true });
  const usual = { "ca.crt": "root.crt", "client.crt": "postgresql.crt", "client.key": "postgresql.key" };
  for (const [from, to] of Object.entries(usual))
    copyFileSync(join(hosted.files, from), join(hosted.files, "home/.postgresql", to));
});
afterAll(() => hosted.stop());
afterEach(() => void vi.unstubAllEnvs());

const fill = (text: string) =>
  text
    .replaceAll("NAME", "localhost:PORT/postgres")
    .replaceAll("ADDRESS", "127.0.0.1:PORT/postgres")
    .replaceAll("PORT", String(hosted.port))
    .replaceAll("CLOSED", String(closedPort))
    .replaceAll("SOCKET", hosted.socket)
    .replaceAll("~", hosted.files);

function setVariables(variables: Variables): Variables {
  const filled = Object.entries({ HOME: "~", ...variables }).map(([name, value]) => [name, fill(value)] as const);
  for (const name of Object.keys(process.env)) if (name.startsWith("PG")) vi.stubEnv(name, undefined);
  for (const [name, value] of filled) vi.stubEnv(name, value);
  return Object.fromEntries(filled);
}

const protection = "select case when ssl then 'TLS' else 'plain' end from pg_stat_ssl where pid = pg_backend_pid()";

/** How Moorline's own connection is protected, or why there is none. No refusal may show a password. */
async function connect(url: string, options: Partial<Options> = {}, question = protection): Promise<string> {
  try {
    await using moorline = await createMoorline({ databaseUrl: fill(url), supervise: false, ...options });
    const sql = () => `select to_json((${question}))::text as out, ${arg}`;
    return await runtimeOf(moorline).runPromise(Database.use(({ run }) => run<null, string>({ sql }, null)));
  } catch (error) {
    expect(inspect(error, { depth: 9 })).not.toMatch(/hunter|sesame/);
    return `${(error as MoorlineError).code}: ${(error as MoorlineError).message}`;
  }
}

async function compare(url: string, variables: Variables = {}, question = protection) {
  const env = setVariables(variables);
  const psql = await execute(hosted.psql, ["-XAtw", "-c", question, fill(url)], { env }).then(
    ({ stdout }) => stdout.trim(),
    () => "refused",
  );
  return { psql, moorline: await connect(url, {}, question) };
}

const either = "postgres://either:hunter2@";
const ca = "sslrootcert=~/ca.crt";

describe("as in psql", () => {
  test.each<[string, string, Variables?]>([
    ["TLS", "postgres://secure:hunter2@NAME"],
    ["TLS", "postgresql://secure:hunter2@NAME?sslmode=prefer"],
    ["TLS", "postgres://secure:hunter2@NAME?sslmode=allow"],
    ["plain", "postgres://plain:hunter2@NAME"],
    ["plain", `${either}NAME?ssl_min_protocol_version=TLSv1&ssl_max_protocol_version=TLSv1.1`],
    ["plain", `${either}NAME?sslmode=disable`, { PGSSLMODE: "require" }],
    ["plain", `${either}NAME`, { PGSSLMODE: "disable" }],
    ["TLS", `${either}NAME?ssl=true&${ca}`],
    ["TLS", `${either}NAME?sslmode=verify-full&${ca}`],
    ["TLS", `${either}NAME?sslmode=require&channel_binding=require&${ca}`],
    ["TLS", `${either}ADDRESS?sslmode=verify-ca&${ca}`],
    ["TLS", `${either}ADDRESS?sslmode=require&${ca}`],
    ["TLS", `${either}NAME`, { PGSSLMODE: "verify-full", PGSSLROOTCERT: "~/ca.crt" }],
    ["TLS", `${either}NAME?sslmode=verify-full&hostaddr=127.0.0.1&sslsni=0&${ca}`],
    ["TLS", "postgres://certified@NAME?sslcert=~/client.crt&sslkey=~/client.key"],
    ["TLS", `postgres://certified@NAME?sslcert=~/client.crt&sslkey=~/locked.key&sslpassword=sesame&${ca}`],
    ["TLS", "postgres://certified@NAME?sslmode=verify-full", { HOME: "~/home" }],
    ["TLS", "postgres://either@NAME", { PGPASSWORD: "hunter2" }],
    ["TLS", `${either}NAME`, { PGPASSWORD: "wrong", PGUSER: "nobody", PGPORT: "CLOSED" }],
    ["TLS", "postgres://odd@NAME", { PGPASSFILE: "~/pgpass" }],
    ["TLS", `postgres://odd:${encodeURIComponent(awkward)}@NAME`],
    ["TLS", "postgres://odd:p%40ss%2Fw:rd%20#?%25+é@NAME"],
    ["TLS", "postgres://NAME?user=odd&password=p@ss/w:rd%20#?%25+é"],
    ["TLS", "postgres://?service=app", { PGSERVICEFILE: "~/services", PGPASSWORD: "hunter2", PGUSER: "nobody" }],
    ["TLS", either, { PGHOST: "localhost", PGPORT: "PORT", PGDATABASE: "postgres" }],
    ["TLS", `${either}:PORT/postgres`, { PGHOST: "localhost" }],
    ["TLS", `${either}127.0.0.1:CLOSED,NAME?target_session_attrs=read-write`],
    ["plain", "postgres://near:hunter2@/postgres?host=SOCKET&port=PORT"],
    ["plain", "postgres://near:hunter2@/postgres", { PGHOST: "SOCKET", PGPORT: "PORT", PGSSLMODE: "require" }],
  ])("%s: %s %j", async (expected, url, variables = {}) => {
    expect(await compare(url, variables)).toEqual({ psql: expected, moorline: expected });
  });

  test.each<[string, RegExp, Variables?]>([
    ["postgres://either:hunter3@NAME", /^database_error: .*password authentication failed/],
    ["postgres://either@NAME", /asks for a password; .*PGPASSWORD/],
    ["postgres://odd@NAME", /asks for a password/, { PGPASSFILE: "~/open-pgpass" }],
    ["postgres://secure:hunter2@NAME?sslmode=disable", /no encryption/],
    [`postgres://plain:hunter2@NAME?sslmode=require&${ca}`, /SSL encryption/],
    [`postgres://certified@NAME?sslmode=require&${ca}`, /client certificate/],
    [`${either}ADDRESS?sslmode=verify-full&${ca}`, /certificate.*127\.0\.0\.1.*verify-ca/],
    [`${either}NAME?sslmode=verify-ca&sslrootcert=~/stranger.crt`, /certificate.*sslrootcert=FILE/],
    [`${either}NAME?sslmode=verify-ca`, /certificate.*sslrootcert=FILE/],
    [`${either}NAME?sslmode=verify-full&sslrootcert=system`, /certificate.*sslrootcert=FILE/],
    [`${either}NAME?sslmode=verify-full&sslrootcert=~/gone`, /^invalid_options: sslrootcert.*gone.*ENOENT/],
    ["postgres://certified@NAME?sslcert=~/client.crt&sslkey=~/locked.key&sslpassword=sesam", /key's password/],
    [`${either}NAME?sslmode=required`, /^invalid_options: databaseUrl: sslmode .* must be one of/],
    [`${either}NAME?sslMode=require`, /sslMode is not a parameter/],
    [`${either}NAME?tls=true`, /tls is not a parameter/],
    [`${either}NAME?sslmode=disable&channel_binding=require`, /channel_binding.* turns off/],
    ["postgres://near:hunter2@/postgres?host=SOCKET&port=PORT&channel_binding=require", /channel_binding.*socket/],
    [`${either}NAME?gssencmode=require`, /gssencmode .* is not supported/],
    [`${either}NAME`, /PGSERVICE names is not in/, { PGSERVICE: "app" }],
    ["postgres://either:hunter/2@NAME", /^invalid_options: databaseUrl: must be a URL/],
    ["postgres://either:hunter%2@NAME", /^invalid_options: databaseUrl: must be a URL/],
  ])("refused: %s", async (url, why, variables = {}) => {
    expect(await compare(url, variables)).toEqual({ psql: "refused", moorline: expect.stringMatching(why) });
  });

  test("options and the application's name reach the server", async () => {
    const question = "select current_setting('work_mem') || ' ' || current_setting('application_name')";
    const both = await compare(`${either}NAME?options=-c%20work_mem%3D7MB`, { PGAPPNAME: "shop" }, question);
    expect(both).toEqual({ psql: "7MB shop", moorline: "7MB shop" });
  });
});

const demands: [string, Variables?][] = [
  ["?sslmode=require"],
  ["?ssl=true"],
  ["?requiressl=1"],
  ["?channel_binding=require"],
  ["", { PGSSLMODE: "require" }],
  ["", { PGREQUIRESSL: "1" }],
  ["", { PGCHANNELBINDING: "require" }],
];

test.each(demands)("unlike psql, %s %j verifies the certificate, and says how to proceed", async (query, env = {}) => {
  expect(await compare(`${either}NAME${query}`, env)).toEqual({
    psql: "TLS",
    moorline: expect.stringMatching(/TLS certificate was not accepted \(self-signed.*sslrootcert=FILE.*no-verify/),
  });
});

test("a server without TLS is used unless TLS is asked for, and is then sent no statement", async () => {
  const proxy = await openProxy();
  const more: typeof demands = [["?ssl=1"], ["?sslmode=no-verify"], ["?sslnegotiation=direct"], [`?${ca}`]];
  for (const [query, variables = {}] of [...demands, ...more]) {
    setVariables(variables);
    expect(await connect(proxy.url + query), query).toMatch(/does not offer TLS/);
  }
  setVariables({});
  expect(await connect(proxy.url, { databaseTls: {} })).toMatch(/does not offer TLS/);
  expect(proxy.statements).toEqual([]);
  expect(await connect(`${proxy.url}?pgbouncer=true`, { schema: "plain_server" })).toBe("plain");
});

test("in place of channel binding the name is verified, even under a named authority", async () => {
  setVariables({});
  expect(await connect(`${either}ADDRESS?sslmode=require&channel_binding=require&${ca}`)).toMatch(/not accepted/);
});

test("no-verify encrypts without checking", async () => {
  setVariables({});
  expect(await connect(`${either}ADDRESS?sslmode=no-verify`)).toBe("TLS");
});

test("the host's TLS settings are used, and verify the name", async () => {
  setVariables({});
  const [ca, cert, key] = ["ca.crt", "client.crt", "client.key"].map((name) => readFileSync(join(hosted.files, name)));
  const databaseTls = { ca, cert, key };
  expect(await connect("postgres://certified@NAME", { databaseTls })).toBe("TLS");
  expect(await connect("postgres://certified@ADDRESS", { databaseTls })).toMatch(/certificate was not accepted/);
  expect(await connect("postgres://certified@ADDRESS?sslmode=verify-ca", { databaseTls })).toBe("TLS");
  expect(await connect(`${either}NAME`, { databaseTls: { cert, key: "sesame" } })).toMatch(/^invalid_options/);
});

test("a password function is asked for each new connection, the listener's too, and a stale answer passes", async () => {
  setVariables({});
  let password = "hunter2";
  const databasePassword = vi.fn(async () => password);
  const databaseUrl = fill(`postgres://rotating:ignored@NAME?sslmode=verify-full&${ca}`);
  const { moorline } = await startKit({ databaseUrl, databasePassword });
  expect(databasePassword).toHaveBeenCalledWith(
    expect.objectContaining({ host: "localhost", port: hosted.port, user: "rotating" }),
  );

  await hosted.admin("alter role rotating password 'renewed'");
  await hosted.admin("select pg_terminate_backend(pid) from pg_stat_activity where usename = 'rotating'");
  await eventually(() =>
    expect(moorline.status()).rejects.toMatchObject({
      code: "database_unavailable",
      message: expect.stringContaining("password authentication failed"),
    }),
  );
  password = "renewed";
  await eventually(async () =>
    expect(await moorline.node.health()).toMatchObject({ status: "ok", listener: "listening" }),
  );
  expect(await finish(moorline, await startRunning(moorline, "t"))).toMatchObject({ replayed: false });
});

test("what a password function throws is not shown", async () => {
  setVariables({});
  const databasePassword = () => Promise.reject(Object.assign(new Error("key hunter2"), { code: "Expired" }));
  expect(await connect("postgres://either@NAME", { databasePassword })).toBe(
    "database_unavailable: the databasePassword function failed (Error, Expired)",
  );
});

test("a run cannot name PGPASSWORD as a secret while that is the database's password", async () => {
  setVariables({ PGPASSWORD: "hunter2" });
  const secretUnder = async (databaseUrl: string) => {
    await using moorline = await createMoorline({ databaseUrl, supervise: false, schema: "secrets" });
    const { secrets } = await runtimeOf(moorline).runPromise(Effect.service(Config));
    return secrets("PGPASSWORD", { tenant: "default", deliveryId: "d", signal: new AbortController().signal });
  };
  expect(await secretUnder(fill("postgres://either@NAME"))).toBeUndefined();
  expect(await secretUnder(inject("postgresUrl"))).toBe("hunter2");
});

test("variables that are meant for another server do not reach the embedded one", async () => {
  setVariables({
    PGSERVICE: "gone",
    PGSSLMODE: "verify-full",
    PGCHANNELBINDING: "require",
    PGOPTIONS: "-c default_transaction_read_only=on",
  });
  const { moorline } = await startKit();
  expect(await finish(moorline, await startRunning(moorline, "t"))).toMatchObject({ replayed: false });
});
