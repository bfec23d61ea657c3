import { once } from "node:events";
import { realpathSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import Docker from "dockerode";
import { expect, inject, onTestFinished } from "vitest";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import type { Turn } from "../../src/runner/runners.ts";
import { offerOf, toolsFor } from "../../src/tools/offer.ts";
import { probeOf } from "../drivers/support/probe.ts";
import { exampleAgent, oddAgent, type Rig, test } from "../runner/rig.ts";
import { withLibraries } from "./images.ts";

const { socketPath, image } = inject("engine");
const engine = new Docker(onlySocket(socketPath));

// The image has only busybox, so other programs are borrowed from this machine.
const borrow = (paths: string[]) =>
  [...new Set(paths.map((path) => resolve(path)))].map((path) => ({ source: path, target: path, readOnly: true }));
const project = ["src", "test", "node_modules", "package.json"].map((name) => join(import.meta.dirname, "../..", name));
const withAgents = borrow([...project, ...(await withLibraries(process.execPath))]);
const listeners = {
  nc: [],
  perl: borrow(await withLibraries("/usr/bin/perl")),
  python3: borrow([
    ...(await withLibraries("/usr/bin/python3")),
    `/usr/lib/${basename(realpathSync("/usr/bin/python3"))}`,
  ]),
  node: withAgents,
};

/** Stands in for a node: it answers each call with the token and the arguments that it got. */
async function node(): Promise<Turn["tools"]> {
  const server = createServer(async (request, response) => {
    const { id, params } = (await json(request)) as { id: number; params: { arguments: unknown } };
    const text = `${request.headers.authorization} ${JSON.stringify(params.arguments)}`;
    response.end(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
  return { url, token: "run", offer: offerOf(toolsFor("standard")) };
}

/** Has a real runner carry out the turn in a new container. */
async function runInside(rig: Rig, turn: Turn, mounts = borrow([]), network = "none") {
  const probe = probeOf(dockerDriver({ socketPath, mounts, defaults: { image, network } }));
  const call = await probe.acquire();
  const launch = await probe.driver.launch!({ ...call(), launch: { ...turn.launch, env: {}, cwd: null } });
  const exit = await rig.run({ ...turn, launch, tools: await node() });
  return { exit, call, probe };
}

const post = (body: string) =>
  `wget -qO- --header "Authorization: Bearer $MOORLINE_MCP_TOKEN" ${body} "$MOORLINE_MCP_URL"`;
const callWith = (input: string) => `{"id":1,"method":"tools/call","params":{"arguments":${input}}}`;

test.for(Object.entries(listeners))(
  "a command with no network reaches its tools through %s",
  async ([name, mounts], { rig }) => {
    const [before, after] = callWith('"#"').split("#");
    const script = `ps -o args | grep -qE '^([{].*[}] )?(busybox |/.*/)?${name} ' || exit
    { printf %s '${before}'; head -c 500000 /dev/zero | tr '\\0' x; printf %s '${after}'; } >/tmp/large
    ${post("--post-file /tmp/large")} | tr -cd x | wc -c
    for n in 1 2 3; do ${post(`--post-data '${callWith("'$n'")}'`)} >/tmp/$n & done; wait; cat /tmp/1 /tmp/2 /tmp/3`;
    const onPath = join(rig.root, "node");
    writeFileSync(onPath, `#!/bin/sh\nexec ${process.execPath} "$@"\n`, { mode: 0o755 });
    const all = [...mounts, { source: onPath, target: "/bin/node", readOnly: true }];
    const { exit, call } = await runInside(rig, rig.shell(script), all);
    // The answer's own words have two more.
    expect(rig.log()).toMatch(/500002\n.*Bearer run 1.*Bearer run 2.*Bearer run 3/);
    expect(exit).toMatchObject({ reason: "exited", code: 0 });
    expect(JSON.stringify((await engine.getContainer(call().ref).top()).Processes)).not.toContain("connect");
  },
);

test("a command on the host's network reaches them too", async ({ rig }) => {
  await runInside(rig, rig.shell(post(`--post-data '${callWith("1")}'`)), [], "host");
  expect(JSON.parse(rig.log())).toMatchObject({ result: { content: [{ text: "Bearer run 1" }] } });
});

test("an agent with no network reaches them over HTTP", async ({ rig }) => {
  const agent = [...exampleAgent, "--sessions", "/tmp/sessions"];
  await runInside(rig, rig.prompt('tool first {"n":"ü"}\ntool second', {}, {}, agent), withAgents);
  expect(rig.log()).toContain('first: Bearer run {"n":"ü"}\nsecond: Bearer run {}\n');
});

test("an agent with no network reaches them over stdio", async ({ rig }) => {
  await runInside(rig, rig.prompt("", {}, {}, oddAgent("stdio-tools")), withAgents);
  expect(rig.log()).toContain('"name":"set_task_monitor"');
});

const readOnlyTmp = (rig: Rig) => [{ source: rig.cwd, target: "/tmp", readOnly: true }];

test("where the tools cannot be brought, the log says what is needed, and the command runs", async ({ rig }) => {
  const { exit } = await runInside(rig, rig.shell("echo ran"), readOnlyTmp(rig));
  expect(rig.log()).toContain("needs a /tmp to write in");
  expect(exit.code).toBe(0);
});

test("a command that cannot be given its signals does not run", async ({ rig }) => {
  const { exit } = await runInside(rig, rig.shell("echo ran", { signals: [] }), readOnlyTmp(rig));
  expect(rig.log()).toBe("moorline: could not write the run's signals in the container's /tmp.\n");
  expect(exit.code).toBe(125);
});

test("a command finds its signals inside, and nothing of ours is left there", async ({ rig }) => {
  const signals = [{ key: "ci", text: "绿色", payload: "x".repeat(500_000), at: "2030-01-01T00:00:00.000Z" }];
  const { call, probe } = await runInside(rig, rig.shell('cat "$MOORLINE_SIGNALS"', { signals }));
  expect(JSON.parse(rig.log())).toEqual(signals);
  expect(await probe.run(call(), "ls -A /tmp")).toEqual({ code: 0, stdout: "", stderr: "" });
});
