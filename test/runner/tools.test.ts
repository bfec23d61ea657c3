import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, type TestContext } from "vitest";
import { runners } from "../../src/runner/client/index.ts";
import { exampleAgent, identity, oddAgent, signal, test } from "./rig.ts";

/** Stands in for a node: it answers each request with the token and the parameters that it got. */
async function node(token: string, onTestFinished: TestContext["onTestFinished"]) {
  const server = createServer(async (request, response) => {
    const { id, params } = (await json(request)) as { id: number; params?: { arguments: unknown } };
    const text = `${request.headers.authorization} ${JSON.stringify(params?.arguments)}`;
    const message = JSON.stringify({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } });
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`event: message\ndata: ${message}\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { server, tools: { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`, token } };
}

describe.concurrent("the tools relay", () => {
  test("holds a call until a restarted node is back", async ({ rig, onTestFinished }) => {
    const [before, after] = [await node("old", onTestFinished), await node("new", onTestFinished)];
    const prompt = 'tool first {"n":"ü"}\nwait-for go\ntool second';
    const runner = await rig.start(rig.prompt(prompt, {}, { tools: before.tools }));
    await rig.logged("first");
    before.server.close();
    writeFileSync(join(rig.cwd, "go"), "");
    await rig.logged("found go");
    await runners.begin(runner, rig.prompt(prompt, {}, { tools: after.tools }), signal);
    await rig.ended(runner);
    expect(rig.log()).toBe('first: Bearer old {"n":"ü"}\nfound go\nsecond: Bearer new {}\n');
  });

  test("needs its token, refuses between turns, and serves the next run", async ({ rig, onTestFinished }) => {
    const { tools } = await node("a", onTestFinished);
    const agent = ["sh", "-c", 'echo "$MOORLINE_MCP_URL $MOORLINE_MCP_TOKEN" >&2; exec "$@"', "-", ...exampleAgent];
    const runner = await rig.start(rig.prompt("on-wake tool next", { keepWarm: true }, { tools }, agent));
    await rig.ended(runner);
    const [url = "", token] = rig.log().trim().split(" ").slice(-2);
    const post = (bearer?: string) => fetch(url, { method: "POST", headers: { authorization: `Bearer ${bearer}` } });
    expect([(await post("guess")).status, (await post(token)).status]).toEqual([401, 403]);

    const b = identity("b", 2);
    await runners.confirm(runner, await runners.attach(runner, identity("a"), b, signal), signal);
    const woken = "You asked to be woken. Notes: look";
    await runners.begin(runner, rig.prompt(woken, {}, { identity: b, tools: { ...tools, token: "b" } }), signal);
    await rig.ended(runner, "b");
    expect(rig.log("b")).toBe("You asked to be woken. Notes: look\nnext: Bearer b {}\n");
  });

  test("is given to a plain command in its environment", async ({ rig, onTestFinished }) => {
    const { tools } = await node("run", onTestFinished);
    const script = `const headers = { authorization: "Bearer " + process.env.MOORLINE_MCP_TOKEN };
      fetch(process.env.MOORLINE_MCP_URL, { method: "POST", headers, body: "{}" }).then((r) => r.text()).then(console.log)`;
    await rig.run(rig.command([process.execPath, "-e", script], { tools }));
    expect(rig.log()).toContain("Bearer run");
  });

  test("is reached over stdio by an agent that has no HTTP", async ({ rig, onTestFinished }) => {
    const { tools } = await node("run", onTestFinished);
    await rig.run(rig.prompt("", { permissions: "allow" }, { tools }, oddAgent("stdio-tools")));
    expect(JSON.parse(rig.log())).toMatchObject({ id: 5, result: { content: [{ text: "Bearer run undefined" }] } });
  });
});
