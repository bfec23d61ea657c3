import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/server";
import { expect, onTestFinished } from "vitest";
import { createHandler } from "../../src/index.ts";
import { runnerLimits } from "../../src/limits.ts";
import { installBeside } from "../../src/runner/client/index.ts";
import { offerOf, toolsFor } from "../../src/tools/offer.ts";
import { listen, token } from "../http/server.ts";
import { startKit } from "../support/kit.ts";
import { eventually, oddAgent, type Rig, test } from "./rig.ts";

const tell = 'echo "$MOORLINE_MCP_URL $MOORLINE_MCP_TOKEN"; sleep 600';
const stateless = (revision = "2026-07-28") => ({
  "io.modelcontextprotocol/protocolVersion": revision,
  "io.modelcontextprotocol/clientCapabilities": {},
});

/** The tools of a node that was there, and is down. */
async function nodeThatIsDown() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  await once(server.close(), "close");
  return { url, token: "run", offer: offerOf(toolsFor("standard")) };
}

async function relayAlone(rig: Rig): Promise<string> {
  await rig.start(rig.shell(tell, { tools: await nodeThatIsDown() }));
  await rig.logged("\n");
  return rig.log();
}

/** Starts the stdio bridge on an address and a token, and asks it one line at a time. */
async function bridgeTo(rig: Rig, addressAndToken: string) {
  const [MOORLINE_MCP_URL, MOORLINE_MCP_TOKEN] = addressAndToken.trim().split(" ");
  const env = { ...process.env, MOORLINE_MCP_URL, MOORLINE_MCP_TOKEN };
  const child = spawn(process.execPath, [await installBeside(rig.directory), "bridge"], { env });
  onTestFinished(() => void child.kill());
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const raw = async (line: string) => {
    child.stdin.write(`${line}\n`);
    return JSON.parse(String((await lines.next()).value));
  };
  const ask = (method: string, params: object) => raw(JSON.stringify({ method, params, jsonrpc: "2.0", id: 7 }));
  return { raw, ask };
}

test("a client connects and lists the tools while no node is up", async ({ rig }) => {
  const [url = "", bearer] = (await relayAlone(rig)).trim().split(" ");
  const client = new Client({ name: "test", version: "1" });
  onTestFinished(() => client.close());
  const requestInit = { headers: { authorization: `Bearer ${bearer}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  expect(client.getInstructions()).toMatch(/call set_task_monitor.*do not use .* ScheduleWakeup/);
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(["set_task_monitor", "get_task_context", "complete_run"]);
  expect(await client.ping()).toEqual({});
  await expect(client.listPrompts()).rejects.toThrow("Method not found");
  expect((await fetch(url, { method: "POST", ...requestInit, body: "[".repeat(1000) })).status).toBe(413);
});

test("the log says when an agent never listed its tools", async ({ rig }) => {
  await rig.run(rig.prompt("", {}, { tools: await nodeThatIsDown() }, oddAgent("resumes")));
  expect(rig.log()).toContain("[moorline] The agent never listed Moorline's tools");
});

test("the log does not say so of one that did", async ({ rig }) => {
  await rig.run(rig.prompt("say hello", {}, { tools: await nodeThatIsDown() }));
  expect(rig.log()).toBe("hello\n");
});

test.for(["standard", "planning"] as const)("the runner answers as a node does, in %s mode", async (mode, { rig }) => {
  let url: string | undefined;
  const { moorline } = await startKit({ toolsUrl: () => url });
  url = `${(await listen(createHandler(moorline, { token }))).url}/mcp`;
  const { runId } = await moorline.runs.start({ taskId: "t", mode, command: ["sh", "-c", tell] });
  const relay = await eventually(async () => (await moorline.runs.log({ runId })).text);
  const [runner, node] = [
    await bridgeTo(rig, String(relay)),
    await bridgeTo(rig, `${url} ${await moorline.tools.token(runId)}`),
  ];

  const greeting = { capabilities: {}, clientInfo: { name: "test", version: "1" } };
  const questions: (readonly [string, object])[] = [
    ...[...SUPPORTED_PROTOCOL_VERSIONS, "1999-01-01"].map(
      (protocolVersion) => ["initialize", { ...greeting, protocolVersion }] as const,
    ),
    ...["tools/list", "ping", "prompts/list"].map((method) => [method, {}] as const),
    ...["server/discover", "tools/list", "ping"].map((method) => [method, { _meta: stateless() }] as const),
    ["server/discover", { _meta: stateless("2099-01-01") }],
  ];
  for (const question of questions) expect(await runner.ask(...question)).toEqual(await node.ask(...question));

  const { result } = await runner.ask("tools/list", { _meta: stateless() });
  expect(JSON.stringify(result).includes("set_task_monitor")).toBe(mode === "standard");
  expect(await runner.ask("tools/call", { name: "get_task_context", _meta: stateless() })).toMatchObject({
    result: { structuredContent: { run: { id: runId, mode } } },
  });
  expect(await runner.ask("tools/call", { name: "检查 ", _meta: stateless() })).toMatchObject({
    result: { isError: true },
  });
  await moorline.runs.cancel(runId);
});

test("the stdio bridge refuses a message that is past a limit, by its id, and goes on", async ({ rig }) => {
  const { raw, ask } = await bridgeTo(rig, await relayAlone(rig));
  const refusal = (id: unknown, why: string) => ({ id, error: { message: expect.stringContaining(why) } });
  const nested = `${"[".repeat(1000)}${"]".repeat(1000)}`;
  expect(await raw(`{"jsonrpc":"2.0","id":"a","params":{"id":1,"x":${nested}}}`)).toMatchObject(refusal("a", "nested"));
  expect(await ask("ping", { id: 1, x: "x".repeat(runnerLimits.toolCallBytesMax) })).toMatchObject(
    refusal(7, "longer"),
  );
  expect(await raw("Segmentation fault")).toMatchObject(refusal(null, "not JSON"));
  expect(await ask("ping", {})).toEqual({ jsonrpc: "2.0", id: 7, result: {} });
});
