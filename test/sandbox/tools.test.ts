import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sandboxLimits } from "../../src/limits.ts";
import type { Runner } from "../../src/machines/run/runner.ts";
import type { Sandbox } from "../../src/sandbox/index.ts";
import { eventually, exampleAgent, oddAgent, signal } from "../runner/rig.ts";
import { ended, logged, openSite, spawn, turnOf, withNode20 } from "./site.ts";

type Handle = Parameters<Sandbox["serveTools"]>[0];

/** Stands in for a node's tools: it answers with its name and the arguments that it got, and notes each call. */
const answering =
  (name: string, calls: string[] = []): Handle =>
  async (request) => {
    const { id, params } = (await request.json()) as { id: number; params?: { name?: string; arguments?: unknown } };
    if (params?.name) calls.push(`${name} ${params.name}`);
    const text = `${name} ${request.headers.get("authorization")} ${JSON.stringify(params?.arguments)}`;
    return Response.json({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } });
  };

/** What a node does as it takes a run on. */
async function attach(sandbox: Sandbox, handle: Handle, prompt: string, agent = exampleAgent): Promise<Runner> {
  const [runner, { url, token }] = await Promise.all([spawn(sandbox), sandbox.serveTools(handle)]);
  const acp = { prompt, permissions: "deny", session: null, keepWarm: false } as const;
  await sandbox.runners.begin(runner, turnOf(sandbox, agent, { acp, tools: { url, token } }), signal);
  return runner;
}

test.for(["has left", "was cut off", "has fallen silent"])(
  "a call waits when its node %s, and the next node answers it, once",
  async (fate) => {
    const { box, use, node, log } = await openSite(withNode20());
    const prompt = 'tool first {"n":"ü"}\nwait-for go\ntool second';
    const calls: string[] = [];
    const go = async () => {
      writeFileSync(join(box.home, "go"), "");
      await eventually(() => log().includes("found go"));
    };
    const old = use(async (sandbox) => {
      const runner = await attach(sandbox, answering("old", calls), prompt);
      await logged(sandbox, "first");
      if (fate === "has left") return;
      if (fate === "was cut off") box.cut();
      else box.trouble("silent");
      await sandbox.runners.examine(runner, "a").then(() => ended(sandbox, runner));
    }).catch(() => {});
    await eventually(() => log().includes("first"));
    if (fate === "has fallen silent") await eventually(() => box.network.trouble === "silent");
    else await old;
    await go();
    box.trouble(null);

    await node()(async (sandbox) => ended(sandbox, await attach(sandbox, answering("new", calls), prompt)), {
      epoch: 2,
    });
    expect(log()).toBe('first: old null {"n":"ü"}\nfound go\nsecond: new null {}\n');
    expect(calls).toEqual(["old first", "new second"]);
  },
);

test("a call that ends the use which serves it is still answered, even under a later claim", async () => {
  const { node, log } = await openSite();
  const use = node({ idleMs: 1 });
  const [arrived, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const handle: Handle = async (request) => {
    if ((await request.clone().text()).includes("verdict")) {
      arrived.resolve();
      await release.promise;
    }
    return answering("node")(request);
  };
  const runner = await use((sandbox) => Promise.all([attach(sandbox, handle, "tool verdict"), arrived.promise]));
  await node()(
    async (sandbox) => {
      await sandbox.runners.examine(runner[0], "a");
      release.resolve();
      await ended(sandbox, runner[0]);
    },
    { epoch: 2 },
  );
  expect(log()).toBe("verdict: node null {}\n");
});

test("on Node 20.9 an agent that has only stdio reaches the tools through the bridge", async () => {
  const { use, log } = await openSite(withNode20());
  await use(async (sandbox) => ended(sandbox, await attach(sandbox, answering("node"), "", oddAgent("stdio-tools"))));
  expect(log()).toContain("node null");
});

test("requests are answered a few at a time, with large bodies, and only with the token", async () => {
  const { use } = await openSite();
  let [open, most] = [0, 0];
  const full = Promise.withResolvers<void>();
  const echo: Handle = async (request) => {
    most = Math.max(most, ++open);
    if (open === sandboxLimits.toolCallsMax) full.resolve();
    const [body] = await Promise.all([request.text(), full.promise]);
    open--;
    if (body === "throw") throw new Error("postgres://secret");
    return new Response(body, { headers: { "set-cookie": "ours", "mcp-seen": [...request.headers.keys()].join() } });
  };
  await use(async (sandbox) => {
    const { url, token } = await sandbox.serveTools(echo);
    const post = (body: string, bearer = token) =>
      fetch(url, { method: "POST", body, headers: { authorization: `Bearer ${bearer}`, cookie: "theirs" } });
    const bodies = Array.from({ length: 12 }, (_, at) => String(at % 10).repeat(2 << 20));
    const answers = await Promise.all(bodies.map((body) => post(body).then((response) => response.text())));
    expect(answers.every((text, at) => text === bodies[at])).toBe(true);
    expect(most).toBe(sandboxLimits.toolCallsMax);

    const { headers } = await post("");
    expect([headers.get("mcp-seen"), headers.get("set-cookie")]).toEqual(["accept,content-type", null]);
    const failed = await post("throw");
    expect([failed.status, await failed.text()]).toEqual([500, ""]);
    await expect(post("", "guess")).rejects.toThrow("fetch failed");
  });
});
