import { request } from "node:http";
import { expect, test, vi } from "vitest";
import { createHandler, type Handler } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { bearer, clientOf, listen, operatorOf, token } from "./server.ts";

/** The status of every route that the API describes, so that a new one is covered as it is added. */
async function statusesOf(handler: Handler, headers: Record<string, string>) {
  const { paths } = (await clientOf(handler).get("/openapi.json")).body as { paths: Record<string, object> };
  const statuses: Record<string, number> = {};
  for (const [path, methods] of Object.entries(paths).filter(([each]) => each !== "/healthz")) {
    const response = await clientOf(handler, headers).send(path, { method: Object.keys(methods).join().toUpperCase() });
    await response.body?.cancel();
    statuses[path] = response.status;
  }
  expect(Object.keys(statuses)).toEqual(expect.arrayContaining(["/metrics", "/api/changes", "/api/runs/start"]));
  return statuses;
}

const distinct = (statuses: Record<string, number>) => [...new Set(Object.values(statuses))];

test("no route opens without the operator's token, and a run's token is not that", async () => {
  const { moorline } = await startKit();
  const handler = createHandler(moorline, { token });
  const runToken = await moorline.tools.token((await moorline.runs.start({ taskId: "t" })).runId);
  const basic = { authorization: `Basic ${token}` };
  for (const headers of [{}, bearer(""), bearer(token.slice(0, -1)), bearer(`${token}x`), bearer(runToken), basic]) {
    expect(distinct(await statusesOf(handler, headers))).toEqual([401]);
  }
  expect((await moorline.node.health()).drained).toBe(false);
  const { get } = clientOf(handler, {});
  expect((await get("/api/status", { token })).status).toBe(401);
  expect((await get("/api/status", {}, { authorization: `bearer  ${token}` })).status).toBe(200);
});

test("no route opens from a foreign Origin or Host, even with the token", async () => {
  const { moorline } = await startKit();
  const handler = createHandler(moorline, { token });
  const runToken = await moorline.tools.token((await moorline.runs.start({ taskId: "t" })).runId);
  const foreign: Record<string, string>[] = [
    { origin: "https://elsewhere.example" },
    { origin: "null" },
    { origin: "http://localhost:8080" },
    { host: "elsewhere.example", origin: "http://elsewhere.example" },
    { host: "localhost.elsewhere.example" },
  ];
  for (const headers of foreign) {
    expect(distinct(await statusesOf(handler, { ...bearer(token), ...headers }))).toEqual([403]);
    expect((await clientOf(handler, headers).post("/mcp", {}, bearer(runToken))).status).toBe(403);
  }
  expect((await moorline.node.health()).drained).toBe(false);
  for (const host of ["LocalHost:7", "127.0.0.1:7", "[::1]:7"]) {
    expect((await clientOf(handler).get("/api/status", {}, { host, origin: `http://${host}` })).status).toBe(200);
  }
});

test("listed hosts replace the loopback names, and are checked on a real socket too", async () => {
  const { moorline } = await startKit();
  const { url } = await listen(createHandler(moorline, { token, allowedHosts: ["Ops.example", "inner.example:8443"] }));
  const statusAs = (host: string, path = "/api/status") =>
    new Promise((resolve, reject) => {
      const options = { headers: { ...bearer(token), host } };
      request(url + path, options, (response) => resolve(response.resume().statusCode))
        .on("error", reject)
        .end();
    });
  expect(await statusAs("ops.example:444")).toBe(200);
  expect(await statusAs("inner.example:8443")).toBe(200);
  expect(await statusAs("inner.example:8444")).toBe(403);
  expect(await statusAs("localhost")).toBe(403);
  expect(await statusAs("localhost", "/healthz")).toBe(200);
});

test("an operator names the tenant in a header, in any script", async () => {
  const { moorline } = await startKit();
  const { get, post } = operatorOf(moorline);
  const tenant = "Müller 株式会社";
  await post("/api/tasks/create", { taskId: "t" }, { "moorline-tenant": encodeURIComponent(tenant) });
  expect((await moorline.list({ kind: "task" }, { tenant })).items).toHaveLength(1);
  const explain = (headers = {}) => get("/api/explain", { kind: "task", id: "t" }, headers);
  expect((await explain({ "moorline-tenant": Buffer.from(tenant).toString("latin1") })).status).toBe(200);
  expect((await explain()).status).toBe(404);
  expect((await explain({ "moorline-tenant": "" })).status).toBe(400);
});

test("a caller whom the host confines to a tenant reaches no other, and nothing that tenants share", async () => {
  const { moorline } = await startKit();
  const callers: Record<string, { tenant?: string }> = { ann: { tenant: "a" }, bob: { tenant: "b" }, root: {} };
  const handler = createHandler(moorline, {
    authenticate: async ({ headers }) => callers[headers.get("cookie") ?? ""] ?? null,
  });
  const as = (cookie: string) => clientOf(handler, { cookie }, "https://app.example");
  const { runId } = (await as("ann").post("/api/runs/start", { taskId: "t" })).body;
  const run = { kind: "run", id: runId };
  expect((await as("bob").post("/api/runs/cancel", { runId })).status).toBe(404);
  expect((await as("bob").get("/api/explain", run, { "moorline-tenant": "a" })).status).toBe(403);
  expect((await as("ann").post("/api/runs/cancel", { runId }, { origin: "https://elsewhere.example" })).status).toBe(
    403,
  );
  expect((await as("root").get("/api/explain", run, { "moorline-tenant": "a" })).body.status).toBe("running");
  expect(distinct(await statusesOf(handler, { cookie: "eve" }))).toEqual([401]);

  for (const [path, status] of Object.entries(await statusesOf(handler, { cookie: "bob" }))) {
    expect([path, status === 403]).toEqual([
      path,
      /^\/(metrics|api\/(node|settings|hosts|pools|tenants|usage\/all|limits\/(?!list|line)))/.test(path),
    ]);
  }
  for (const path of ["/api/node/drain/", "/api//node/drain", "/api/Node/Drain", "/api/node/%64rain"]) {
    expect([403, 404]).toContain((await as("bob").post(path)).status);
  }
  expect((await moorline.node.health()).drained).toBe(false);
  expect((await as("root").post("/api/node/drain")).status).toBe(200);
});

test("a mistake in the host's authentication lets nobody in, and shows nothing of itself", async () => {
  const { moorline } = await startKit();
  const drain = (authenticate: () => unknown) =>
    operatorOf(moorline, { authenticate: authenticate as never }).post("/api/node/drain");
  for (const nobody of [undefined, false, true]) expect((await drain(() => nobody)).status).toBe(401);
  for (const mistake of [{ tenant: undefined }, { tenantId: "a" }, new Response(null, { status: 401 })]) {
    expect((await drain(() => mistake)).body.error.message).toMatch(/^authenticate: /);
  }
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  const thrown = await drain(() => Promise.reject(new Error("session store at a private address")));
  const logged = log.mock.calls.join();
  log.mockRestore();
  expect(thrown.status).toBe(500);
  expect(JSON.stringify(thrown.body)).not.toContain("private");
  expect(logged).toContain("private address");
  expect((await moorline.node.health()).drained).toBe(false);
});

test("answers and refusals alike cannot be cached, sniffed, framed or read by another origin", async () => {
  const { send } = operatorOf((await startKit()).moorline);
  for (const response of [await send("/api/status"), await send("/api/status", { headers: bearer("no") })]) {
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "cache-control": "no-store",
      "content-type": "application/json",
      "x-content-type-options": "nosniff",
      "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    });
    expect(response.headers.has("access-control-allow-origin")).toBe(false);
  }
  const page = await send("/", { headers: bearer("") });
  expect([page.status, page.headers.get("x-frame-options")]).toEqual([200, "DENY"]);
});
