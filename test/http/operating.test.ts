import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { createHandler } from "../../src/index.ts";
import { httpLimits } from "../../src/limits.ts";
import { freshDatabase } from "../support/database.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";
import { bearer, clientOf, operatorOf, token } from "./server.ts";

const admin = (statement: string) => query(inject("postgresUrl"), statement);
const patiently = { timeout: 20_000 };

test("health is degraded while the listener is down, and tells only an operator why", async () => {
  const databaseUrl = await freshDatabase();
  const database = new URL(databaseUrl).pathname.slice(1);
  const { get, send } = operatorOf((await startKit({ databaseUrl })).moorline);
  const probe = () => get("/healthz", {}, bearer(""));
  expect(await probe()).toEqual({ status: 200, body: { status: "ok" } });

  await admin(`alter database ${database} allow_connections false`);
  try {
    await admin(`select pg_terminate_backend(pid) from pg_stat_activity where datname = '${database}'`);
    await expect.poll(probe, patiently).toEqual({ status: 503, body: { status: "degraded" } });
    await expect
      .poll(async () => (await get("/api/node/health")).body.problems, patiently)
      .toContain("the listener is down");
    expect(await (await send("/metrics")).text()).toMatch(/^moorline_degraded 1$/m);
    expect((await get("/api/status")).status).toBeGreaterThanOrEqual(500);
  } finally {
    await admin(`alter database ${database} allow_connections true`);
  }
  await expect.poll(probe, patiently).toEqual({ status: 200, body: { status: "ok" } });
});

test("an open stream of changes, probes and scrapes send the database nothing", async () => {
  const keepAlive = vi.spyOn(httpLimits, "keepAliveMs", "get").mockReturnValue(20 as never);
  onTestFinished(() => keepAlive.mockRestore());
  const databaseUrl = await freshDatabase();
  const kit = await startKit({ databaseUrl });
  const { send } = operatorOf(kit.moorline);
  const lastStatement = () =>
    admin(`select max(query_start)::text from pg_stat_activity
      where datname = '${new URL(databaseUrl).pathname.slice(1)}' and backend_type = 'client backend'`);
  const stream = (await send("/api/changes")).body!.pipeThrough(new TextDecoderStream()).getReader();
  while (!(await stream.read()).value!.includes("resync"));
  await kit.quiet();

  const before = await lastStatement();
  for (let beat = 0; beat < 10; beat++) {
    expect((await stream.read()).value).toContain(":");
    await Promise.all([send("/healthz"), send("/metrics")]);
  }
  expect(await lastStatement()).toEqual(before);
  await stream.cancel();
});

test("metrics count the node's work, in Prometheus's format", async () => {
  const kit = await startKit();
  // Metrics belong to the process, which other tests have used.
  const acquired = (text: string) =>
    Number(/^moorline_call_duration_ms_count\{effect="lease.acquire",result="done"\} (\d+)$/m.exec(text)?.[1] ?? 0);
  const before = acquired(await (await operatorOf(kit.moorline).send("/metrics")).text());
  await kit.moorline.runs.start({ taskId: "t", leases: [{ driver: "fake" }] });
  await kit.quiet();
  const response = await operatorOf(kit.moorline).send("/metrics");
  expect(response.headers.get("content-type")).toBe("text/plain; version=0.0.4");
  const metrics = await response.text();
  expect(metrics).toMatch(/^# TYPE moorline_claims_total counter\nmoorline_claims_total [1-9]/m);
  expect(acquired(metrics)).toBe(before + 1);
});

test("the description needs no token, and has a route for every operation of the library", async () => {
  const { moorline } = await startKit();
  const { body } = await clientOf(createHandler(moorline, { token, basePath: "/ops" }), {}).get("/ops/openapi.json");
  expect(body).toMatchObject({ openapi: "3.1.0", servers: [{ url: "/ops" }] });

  const renamed: Record<string, string> = {
    waitFor: "wait",
    follow: "changes",
    "runs/followLog": "runs/log/stream",
    "runs/followTranscript": "runs/transcript/stream",
  };
  const paths = Object.entries(moorline)
    .flatMap(([name, member]) =>
      typeof member === "function" ? name : Object.keys(member).map((each) => `${name}/${each}`),
    )
    .filter((name) => name !== "close" && name !== "tools/authenticate")
    .map((name) => `/api/${renamed[name] ?? name.replaceAll(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`);
  expect(Object.keys(body.paths).toSorted()).toEqual(
    [...paths, "/api/caller", "/api/limits/all", "/api/usage/all", "/healthz", "/metrics"].toSorted(),
  );

  const start = body.paths["/api/runs/start"].post;
  expect(start.requestBody.content["application/json"].schema.required).toEqual(["taskId"]);
  expect(start.security).toEqual([{ bearer: [] }]);
  const referred = new Set(JSON.stringify(body).match(/(?<="#\/components\/schemas\/)[^"]+/g));
  expect(referred).toEqual(new Set(Object.keys(body.components.schemas)));
});

test("importing the library loads no HTTP server and no MCP", async () => {
  const script = `
    import { registerHooks } from "node:module";
    registerHooks({ load: (url, context, next) => (console.log(url), next(url, context)) });
    await import(${JSON.stringify(new URL("../../src/index.ts", import.meta.url).href)});`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script]);
  const loaded = stdout.split("\n");
  expect(loaded.some((url) => url.endsWith("src/http/handler.ts"))).toBe(true);
  expect(loaded.filter((url) => /http-api|HttpServer|modelcontextprotocol|src\/dashboard/.test(url))).toEqual([]);
});
