import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { createHandler, type Moorline } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { bearer, clientOf, listen, token } from "./server.ts";

const notes = `检查 CI؟ 🚦 "it's" $(id) \`id\` \\n ; | <b>&amp;\n\tdata: e\u0301 `;
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
const json = { accept: "application/json, text/event-stream", "content-type": "application/json" };

async function connect(url: string, runToken: string) {
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  const requestInit = { headers: bearer(runToken) };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  const call = async (name: string, input?: Record<string, unknown>) => {
    const { content, structuredContent, isError } = await client.callTool({ name, arguments: input });
    const [{ text }] = content as [{ text: string }];
    if (isError) return { refused: text };
    expect(JSON.parse(text)).toEqual(structuredContent);
    return JSON.parse(text);
  };
  return { call, instructions: client.getInstructions(), list: async () => (await client.listTools()).tools };
}

async function agentOf(moorline: Moorline, start: Partial<Parameters<Moorline["runs"]["start"]>[0]> = {}) {
  const { url } = await listen(createHandler(moorline, { token }));
  const { runId } = await moorline.runs.start({ taskId: "t", ...start });
  return { url, runId, ...(await connect(url, await moorline.tools.token(runId))) };
}

test("an agent schedules, replays and yields, and its successor reads the notes unchanged", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  const { url, call, list } = await agentOf(moorline);
  expect((await list()).map(({ name }) => name)).toEqual(["set_task_monitor", "get_task_context", "complete_run"]);

  const schedule = { idempotencyKey: "k", monitor: { nextCheckAt: inAnHour(), notes } };
  const scheduled = await call("set_task_monitor", schedule);
  expect(scheduled).toMatchObject({ replayed: false, monitor: { status: "scheduled", scheduledBy: "agent", notes } });
  expect(await call("set_task_monitor", schedule)).toEqual({ ...scheduled, replayed: true });
  expect((await call("complete_run", { verdict: "yielded" })).message).toContain(schedule.monitor.nextCheckAt);
  await expect(call("set_task_monitor", schedule)).rejects.toThrow(/only a running run/);

  await kit.advance("1h");
  const { ownerRunId } = await moorline.explain({ kind: "task", id: "t" });
  const successor = await connect(url, await moorline.tools.token(ownerRunId!));
  expect(await successor.call("get_task_context")).toMatchObject({
    run: { id: ownerRunId, wake: { notes } },
    monitor: { status: "triggered", notes, attempts: 1 },
  });
  expect(await successor.call("set_task_monitor", schedule)).toMatchObject({
    replayed: true,
    monitor: { status: "triggered" },
  });
});

test("a refusal is a tool error that says what to change", async () => {
  const { call } = await agentOf((await startKit()).moorline);
  const set = async (monitor: object) =>
    (await call("set_task_monitor", { idempotencyKey: "k", monitor: { nextCheckAt: inAnHour(), notes, ...monitor } }))
      .refused;
  expect((await call("complete_run", { verdict: "yielded" })).refused).toContain("set_task_monitor");
  expect((await call("complete_run", { verdict: "finished" })).refused).toMatch(/verdict: .*needs_review/);
  expect((await call("set_monitor")).refused).toContain("set_task_monitor");
  expect(await set({ nextCheckAt: "2099-01-01T09:00" })).toMatch(/nextCheckAt: .*add Z/);
  expect(await set({ nextCheckAt: "2001-01-01T09:00Z" })).toMatch(/nextCheckAt.*future/);
  expect(await set({ scheduledBy: "operator" })).toBe("invalid_input: monitor.scheduledBy: is not a known field");
  expect(await set({ notes: "x".repeat(501) })).toMatch(/notes: .*500/);
  expect(await set({ serviceName: null })).toBeUndefined();
  expect(await set({ notes: "other" })).toMatch(/^idempotency_conflict: .*new key/);
});

test("a planning run is not offered the monitor, and cannot use it", async () => {
  const { call, list, instructions } = await agentOf((await startKit()).moorline, { mode: "planning" });
  expect(instructions).toContain("complete_run");
  expect(instructions).not.toContain("set_task_monitor");
  expect((await list()).map(({ name }) => name)).toEqual(["get_task_context", "complete_run"]);
  expect((await call("set_task_monitor", { idempotencyKey: "k", monitor: null })).refused).toMatch(/^forbidden: /);
});

test("only a run's own token opens the tools, in its own tenant, however operators are let in", async () => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "theirs" }, { tenant: "a" });
  await moorline.runs.start({ taskId: "other" });
  const runToken = await moorline.tools.token(runId, { tenant: "a" });
  const [prefix, , signature] = runToken.split(".");
  const altered = [prefix, Buffer.from(JSON.stringify(["default", runId])).toString("base64url"), signature].join(".");
  const context = (input = {}) => ({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "get_task_context", arguments: input },
  });

  for (const options of [{ token }, { authenticate: () => ({}) }, { authenticate: () => null }]) {
    const { post } = clientOf(createHandler(moorline, options), { ...json, "moorline-tenant": "default" });
    for (const wrong of [{}, bearer(token), bearer(altered)])
      expect((await post("/mcp", context(), wrong)).status).toBe(401);
    expect((await post("/mcp", context(), bearer(runToken))).body.result.structuredContent.task.id).toBe("theirs");
    const { result } = (await post("/mcp", context({ taskId: "other" }), bearer(runToken))).body;
    expect(result).toEqual({ isError: true, content: [{ type: "text", text: "not_found: there is no task other" }] });
  }
});

test("a connected client goes on when another node takes over, with no new handshake", async () => {
  const kit = await startKit();
  let handler = createHandler(kit.moorline, { token, basePath: "/ops" });
  const { url } = await listen((request) => handler(request));
  const { runId } = await kit.moorline.runs.start({ taskId: "t" });
  const { call } = await connect(`${url}/ops`, await kit.moorline.tools.token(runId));
  handler = createHandler(await kit.restart(), { token: "another", basePath: "/ops" });
  expect((await call("get_task_context")).run.id).toBe(runId);
});

test("the revision of the protocol that has no handshake is served too", async () => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const { post } = clientOf(createHandler(moorline, { token }), {
    ...json,
    ...bearer(await moorline.tools.token(runId)),
  });
  const meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const { body } = await post(
    "/mcp",
    { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "get_task_context", _meta: meta } },
    { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "get_task_context" },
  );
  expect(body).toMatchObject({ result: { resultType: "complete", structuredContent: { run: { id: runId } } } });
});

test("the tools' schemas keep to what model providers accept, and describe every field", async () => {
  interface Shape {
    description?: string;
    properties?: Record<string, Shape>;
    anyOf?: Shape[];
  }
  const common = /^(type|description|properties|required|additionalProperties|anyOf|enum|(min|max)(Length|imum))$/;
  const problems = ({ properties = {}, anyOf = [], ...rest }: Shape, path: string): string[] => [
    ...Object.keys(rest).flatMap((keyword) => (common.test(keyword) ? [] : `${path} uses ${keyword}`)),
    ...anyOf.flatMap((member) => problems(member, path)),
    ...Object.entries(properties).flatMap(([name, field]) => [
      ...(field.description ? [] : [`${path}.${name} has no description`]),
      ...problems(field, `${path}.${name}`),
    ]),
  ];
  const tools = await (await agentOf((await startKit()).moorline)).list();
  expect(tools).toHaveLength(3);
  for (const { name, inputSchema } of tools) {
    expect(inputSchema).toMatchObject({ type: "object", additionalProperties: false });
    expect(inputSchema).not.toHaveProperty("anyOf");
    expect(problems(inputSchema, name)).toEqual([]);
  }
});
