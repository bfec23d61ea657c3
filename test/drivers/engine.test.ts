import { createHash } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { addressOf, findEngine } from "../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import { registryOf } from "../../src/drivers/docker/pull.ts";
import { probeOf, reasonOf, scratch } from "./support/probe.ts";

describe("finding the engine", () => {
  const context = (name: string, Host: string) => ({
    [`.docker/contexts/meta/${createHash("sha256").update(name).digest("hex")}/meta.json`]: {
      Name: name,
      Endpoints: { docker: { Host } },
    },
  });
  const current = (currentContext: string) => ({ ".docker/config.json": { currentContext } });
  const colima = { ...current("colima"), ...context("colima", "unix:///colima.sock") };
  const [system, rootless] = [{ "system.sock": {} }, { "run/docker.sock": {} }];

  /** Looks in a home that holds these files. Nothing is connected to. */
  function findAmong(files: Record<string, unknown>, env: Record<string, string> = {}): string {
    const HOME = scratch();
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(HOME, name)), { recursive: true });
      writeFileSync(join(HOME, name), JSON.stringify(content));
    }
    return findEngine({ HOME, XDG_RUNTIME_DIR: join(HOME, "run"), ...env }, join(HOME, "system.sock")).replace(
      HOME,
      "~",
    );
  }

  test.each([
    ["DOCKER_HOST first", colima, { DOCKER_HOST: "unix:///host.sock" }, "/host.sock"],
    ["DOCKER_CONTEXT", { ...colima, ...context("b", "unix:///b.sock") }, { DOCKER_CONTEXT: "b" }, "/b.sock"],
    ["the current context, even while its engine is down", { ...colima, ...system }, {}, "/colima.sock"],
    ["the system's under the default context", { ...current("default"), ...system, ...rootless }, {}, "~/system.sock"],
    [
      "this machine's under a remote context",
      { ...current("far"), ...context("far", "ssh://far"), ...system },
      {},
      "~/system.sock",
    ],
    ["Docker Desktop's", { ".docker/run/docker.sock": {}, ...system }, {}, "~/.docker/run/docker.sock"],
    ["a rootless one", rootless, {}, "~/run/docker.sock"],
  ])("takes %s", (_which, files, env, socket) => {
    expect(findAmong(files, env)).toBe(socket);
  });

  test.each([
    [{}, {}, "system.sock or"],
    [system, { DOCKER_CONTEXT: "mistyped" }, "context mistyped does not exist"],
    [system, { DOCKER_HOST: "tcp://far:2375" }, "not a unix:// socket"],
  ])("among %j with %j says that there is none", (files, env, words) => {
    expect(() => findAmong(files, env)).toThrow(
      expect.objectContaining({ reason: "engine_missing", message: expect.stringContaining(words) }),
    );
  });
});

describe("an engine over the network", () => {
  const far = { DOCKER_HOST: "tcp://far.invalid" };

  test.each([
    [{ remote: true }, far, { host: "http://far.invalid", port: 2375 }],
    [
      { remote: true },
      { ...far, DOCKER_TLS_VERIFY: "1", HOME: "/absent" },
      { host: "https://far.invalid", port: 2376 },
    ],
    [{ remote: true, socketPath: "/own.sock" }, far, { socketPath: "/own.sock", host: undefined }],
    [{ remote: { url: "tcp://own.invalid:1", tls: {} } }, far, { host: "https://own.invalid", port: "1" }],
  ])("with %j and %j is at %j", (options, env, address) => {
    expect(addressOf(options, env)).toMatchObject(address);
  });

  test.each([{}, { remote: { url: "far.invalid:2375" } }, { remote: { url: "ssh://far.invalid" } }])(
    "is refused with %j",
    (options) => {
      expect(() => addressOf(options, far)).toThrow(expect.objectContaining({ reason: "engine_missing" }));
    },
  );
});

test.each([
  ["node:24", "docker.io"],
  ["team/agent:1.2", "docker.io"],
  ["localhost/agent", "localhost"],
  ["registry.invalid:5000/team/agent@sha256:0", "registry.invalid:5000"],
])("the image %s comes from %s", (image, registry) => {
  expect(registryOf(image)).toBe(registry);
});

describe("with an engine that refuses", () => {
  /** An engine that makes a container and then refuses to start it. */
  async function refusingEngine(status: number, message: string, SecurityOptions: string[] = []) {
    const socketPath = join(scratch(), "engine.sock");
    const made: unknown[] = [];
    const removed: unknown[] = [];
    const server = createServer(async (request, response) => {
      const reply = (code: number, body?: unknown) => response.writeHead(code).end(JSON.stringify(body));
      const line = `${request.method} ${request.url?.split("?")[0]}`;
      if (line === "GET /info") return reply(200, { SecurityOptions });
      if (line === "POST /containers/create") return reply(201, { Id: String(made.push(await json(request))) });
      if (line === "POST /containers/1/start") return reply(status, { message });
      if (line === "DELETE /containers/1") return removed.push(line) && reply(204);
      if (line === "GET /containers/json") return reply(200, []);
      return reply(200, { Id: "1", State: { Status: "created" }, Config: {}, Mounts: [] });
    });
    await once(server.listen(socketPath), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    return { made, removed, probe: probeOf(dockerDriver({ socketPath, defaults: { image: "any" } })) };
  }

  test.each(["network mistyped not found", "No such container: mistyped"])(
    "%j comes only at the start",
    async (text) => {
      const { probe, removed } = await refusingEngine(404, text);
      expect([await reasonOf(probe.acquire()), removed.length]).toEqual(["not_found", 1]);
    },
  );

  test.each([
    [["name=seccomp,profile=builtin"], "4321:4321"],
    [["name=seccomp,profile=builtin", "name=rootless"], "0:0"],
  ])("with the security options %j, the workspace's owner is %s", async (security, User) => {
    const { probe, made } = await refusingEngine(500, "no", security);
    const workspacePath = scratch();
    chownSync(workspacePath, 4321, 4321);
    await reasonOf(probe.acquire(probe.request({ workspacePath })));
    expect(made).toMatchObject([{ User }]);
  });
});
