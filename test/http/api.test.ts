import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { Moorline, makeHandler } from "../../src/effect.ts";
import { createHandler } from "../../src/index.ts";
import { httpLimits } from "../../src/limits.ts";
import { startKit } from "../support/kit.ts";
import { clientOf, operatorOf, token } from "./server.ts";

const taskId = "a/b?c=d&e #任务 <b>%2F";

test("a hosted run goes from start to settled over HTTP, under an id that no path could hold", async () => {
  const kit = await startKit();
  const { get, post } = operatorOf(kit.moorline);
  const start = { taskId, key: "k", input: { say: "héllo" }, deadline: "1.5h", leases: [{ driver: "fake" }] };
  const { runId } = (await post("/api/runs/start", start)).body;
  const run = { kind: "run", id: runId };
  expect((await post("/api/runs/start", start)).body).toMatchObject({ runId, replayed: true });
  expect((await get("/api/wait", { ...run, status: "running" })).body).toMatchObject({ status: "running", taskId });
  expect((await get("/api/runs/input", { runId })).body).toEqual({ say: "héllo" });
  expect(await get("/api/runs/output", { runId })).toEqual({ status: 200, body: null });

  const ended = get("/api/wait", run);
  await post("/api/runs/complete", { runId, verdict: "done", output: [1], disposition: "destroy" });
  expect((await ended).body.status).toBe("succeeded");
  await kit.quiet();
  expect((await get("/api/runs/output", { runId })).body).toEqual([1]);
  expect((await get("/api/explain", { kind: "task", id: taskId })).body).toEqual(
    await kit.moorline.explain({ kind: "task", id: taskId }),
  );
  expect((await get("/api/status")).body.counts).toEqual((await kit.moorline.status()).counts);
  const page = async (before: string) => (await get("/api/journal", { ...run, limit: "1", before })).body;
  expect(await page("3")).toMatchObject({ items: [{ version: 2 }], nextBefore: 2 });
  expect(await page("2")).toMatchObject({ items: [{ version: 1 }], nextBefore: null });
  expect((await post("/api/gc", { dryRun: true })).body).toMatchObject({ workspaces: [] });
});

test("lists are paged, and an id that looks like a number stays text", async () => {
  const { get, post } = operatorOf((await startKit()).moorline);
  for (const id of ["007", "1e3", "null"]) await post("/api/tasks/create", { taskId: id });
  const first = (await get("/api/list", { kind: "task", limit: "2", cursor: "" })).body;
  const second = (await get("/api/list", { kind: "task", limit: "2", cursor: first.nextCursor })).body;
  expect([first.items.length, second.nextCursor]).toEqual([2, null]);
  expect(new Set([...first.items, ...second.items].map(({ id }) => id))).toEqual(new Set(["007", "1e3", "null"]));
  expect((await get("/api/explain", { kind: "task", id: "007" })).body.id).toBe("007");
});

test("commands that take a bare id or flag in the library take it by name", async () => {
  const { get, post } = operatorOf((await startKit()).moorline);
  const { runId } = (await post("/api/runs/start", { taskId })).body;
  await post("/api/monitors/set", { taskId, key: "k", in: "2 days", notes: "look" });
  expect((await post("/api/tasks/release", { taskId })).body.ownerRunId).toBeNull();
  expect((await post("/api/runs/cancel", { runId })).body.status).toBe("cancelled");
  expect((await post("/api/monitors/trigger", { taskId })).body.monitor.status).toBe("triggered");
  await post("/api/sources/define", { sourceId: "s", repository: "r", provider: "fake" });
  expect(await post("/api/sources/delete", { sourceId: "s" })).toEqual({ status: 200, body: {} });
  await post("/api/settings/set-restoring", { on: true });
  await post("/api/node/drain");
  expect((await get("/api/status")).body).toMatchObject({ restoring: true, drained: true });
  await post("/api/settings/set-restoring", { on: false });
  await post("/api/node/resume", {});
  expect((await get("/api/status")).body).toMatchObject({ restoring: false, drained: false });
});

test("a setting takes the tenant's header only if it agrees with forTenant", async () => {
  const { post } = operatorOf((await startKit()).moorline);
  const [off, acme] = [{ provider: "fake", enabled: false }, { "moorline-tenant": "acme" }];
  const start = async (headers = {}) => {
    await post("/api/sources/define", { sourceId: "s", repository: "r", provider: "fake" }, headers);
    return (await post("/api/runs/start", { taskId, sourceId: "s" }, headers)).body.error?.code;
  };
  const refused = { error: { code: "invalid_input", message: expect.stringContaining("forTenant") } };
  expect((await post("/api/settings/set-restoring", { on: true }, acme)).body).toMatchObject(refused);
  expect((await post("/api/settings/set-copies-may-act", { on: true }, acme)).body).toMatchObject(refused);
  expect((await post("/api/settings/set-provider-enabled", off, acme)).body).toMatchObject(refused);
  expect((await post("/api/settings/set-provider-enabled", { ...off, forTenant: "acme" }, acme)).status).toBe(200);
  expect([await start(acme), await start()]).toEqual(["unavailable", undefined]);
});

test("null leaves an optional field out, unless null means something there", async () => {
  const { get, post } = operatorOf((await startKit()).moorline);
  expect((await post("/api/runs/start", { taskId, agent: "a", key: null, deadline: null })).status).toBe(200);
  await post("/api/tasks/update", { taskId, status: null, assignee: null });
  const { body } = await get("/api/explain", { kind: "task", id: taskId });
  expect(body).toMatchObject({ status: "in_progress", assignee: null });
});

test("a refusal has a fitting status, and the library's own code and message", async () => {
  const { moorline } = await startKit();
  const { get, post, send } = operatorOf(moorline);
  await moorline.runs.start({ taskId });
  for (const [status, input] of [
    [400, { taskId, deadline: "soon" }],
    [400, { taskId, dedline: "1h" }],
    [400, { taskId, agent: 7 as never }],
    [400, { taskId, onBusy: "wait" as never }],
    [400, { taskId: "a\u0000" }],
    [400, { taskId, leases: [{ driver: "no such" }] }],
    [404, { taskId, sourceId: "nowhere" }],
    [409, { taskId, onBusy: "refuse" }],
  ] as const) {
    const { code, message, retryable } = await moorline.runs.start(input).catch((refused) => refused);
    const error = { code, message: message.replace("| undefined", "| null"), retryable };
    expect(await post("/api/runs/start", input)).toEqual({ status, body: { error } });
  }

  const said = async (answer: ReturnType<typeof get>) =>
    `${(await answer).status} ${(await answer).body.error.message}`;
  expect(await said(post("/api/runs/cancel"))).toBe("400 runId: is required");
  expect(await said(post("/api/runs/cancel", "{runId"))).toBe("400 the body is not valid JSON in UTF-8");
  expect(await said(post("/api/node/drain", { now: true }))).toBe("400 now: is not a known field");
  expect(await said(get("/api/list", { kind: "run", limt: "1" }))).toBe("400 limt: is not a known field");
  expect(await said(get("/api/list", { kind: "run", limit: "many" }))).toMatch(/^400 limit: /);
  expect(await said(get("/api/list", { kind: "run", limit: "501" }))).toMatch(/^400 limit: .*500/);
  expect(await said(get("/api/runs/log/stream", { runId: "r" }))).toBe("404 there is no run r");
  const bottomless = `{"taskId":"t","input":${"[".repeat(100_000)}${"]".repeat(100_000)}}`;
  expect(await said(post("/api/runs/start", bottomless))).toMatch(/^413 the body is nested/);
  expect(await said(get("/api/nothing"))).toMatch(/^404 .*openapi/);
  const wrongMethod = await send("/api/node/drain");
  expect([wrongMethod.status, wrongMethod.headers.get("allow")]).toEqual([405, "POST"]);
  expect((await moorline.node.health()).drained).toBe(false);
});

test("a body with no end is refused at the limit", async () => {
  const { send } = operatorOf((await startKit()).moorline);
  const chunk = new Uint8Array(1024 * 1024).fill(32);
  let sent = 0;
  const body = new ReadableStream({
    pull: (stream) => {
      sent += chunk.length;
      stream.enqueue(chunk);
    },
  });
  const response = await send("/api/runs/start", { method: "POST", body, duplex: "half" });
  expect(response.status).toBe(413);
  expect(await response.json()).toMatchObject({ error: { code: "limit_exceeded" } });
  expect(sent).toBeLessThan(2 * httpLimits.bodyBytesMax);
});

test("a wait takes several statuses, and one that runs out of time may be asked again", async () => {
  const { moorline } = await startKit();
  const { get, send } = operatorOf(moorline);
  const { runId } = await moorline.runs.start({ taskId });
  expect((await send(`/api/wait?kind=run&id=${runId}&status=failed&status=running`)).status).toBe(200);
  const { body } = await get("/api/wait", { kind: "run", id: runId, timeout: "10ms" });
  expect(body.error).toMatchObject({ code: "busy", retryable: true });
});

test("the handler answers under its base path only, however that was typed", async () => {
  const { moorline } = await startKit();
  for (const basePath of ["/ops/moor", "ops/moor/"]) {
    const { send } = operatorOf(moorline, { token, basePath });
    expect((await send("/ops/moor/api/status")).status).toBe(200);
    expect((await send("/ops/moor/")).headers.get("content-type")).toMatch(/^text\/html/);
    expect((await send("/ops/moor")).headers.get("location")).toBe("/ops/moor/");
    expect((await send("/ops/moorings/api/status")).status).toBe(404);
    expect((await send("/api/status")).status).toBe(404);
  }
});

test("wrong options fail at once, naming the option", async () => {
  const { moorline } = await startKit();
  const making = (options: object) => () => createHandler(moorline, options as never);
  expect(making({})).toThrow('give either "token" or "authenticate"');
  expect(making({ token, authenticate: () => null })).toThrow('give either "token" or "authenticate"');
  expect(making({ token: " " })).toThrow(/^token: /);
  expect(making({ token, allowedHosts: ["https://example.com"] })).toThrow(/^allowedHosts.0: /);
  expect(making({ token, base: "/x" })).toThrow(expect.objectContaining({ code: "invalid_options" }));
});

test("an Effect host's handler answers until its scope closes", async () => {
  const { options } = await startKit();
  const client = await Effect.gen(function* () {
    const made = clientOf(yield* makeHandler({ token }));
    expect((yield* Effect.promise(() => made.get("/api/status"))).status).toBe(200);
    return made;
  }).pipe(Effect.scoped, Effect.provide(Moorline.layer(options)), Effect.runPromise);
  expect(await client.get("/api/status")).toMatchObject({ status: 503, body: { error: { code: "unavailable" } } });
});
