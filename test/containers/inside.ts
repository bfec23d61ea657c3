// A real runner on this machine, whose command is in a container.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import Docker from "dockerode";
import { expect, inject, onTestFinished } from "vitest";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import type { Turn } from "../../src/runner/runners.ts";
import { offerOf, toolsFor } from "../../src/tools/offer.ts";
import { probeOf } from "../drivers/support/probe.ts";
import type { Rig } from "../runner/rig.ts";
import { withLibraries } from "./images.ts";

const { socketPath, image } = inject("engine");
const engine = new Docker(onlySocket(socketPath));

// The image has only busybox, so other programs are borrowed from this machine.
export const borrow = (paths: string[]) =>
  [...new Set(paths.map((path) => resolve(path)))].map((path) => ({ source: path, target: path, readOnly: true }));
const project = ["src", "test", "node_modules", "package.json"].map((name) => join(import.meta.dirname, "../..", name));
export const withAgents = borrow([...project, ...(await withLibraries(process.execPath))]);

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
export async function runInside(rig: Rig, turn: Turn, mounts = borrow([]), network = "none") {
  const probe = probeOf(dockerDriver({ socketPath, mounts, defaults: { image, network } }));
  const call = await probe.acquire();
  const launch = await probe.driver.launch!({ ...call(), launch: { ...turn.launch, env: {}, cwd: null } });
  const exit = await rig.run({ ...turn, launch, tools: await node() });
  return { exit, call, probe };
}

export const post = (body: string) =>
  `wget -qO- --header "Authorization: Bearer $MOORLINE_MCP_TOKEN" ${body} "$MOORLINE_MCP_URL"`;
export const callWith = (input: string) => `{"id":1,"method":"tools/call","params":{"arguments":${input}}}`;

/** Has a command with no network call its tools, and checks that this program is what listens for it. */
export async function expectToolsThrough(rig: Rig, name: string, mounts = borrow([])): Promise<void> {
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
}
