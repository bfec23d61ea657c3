import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { pacing } from "../../src/limits.ts";
import { startKit } from "../support/kit.ts";
import { callsOf, countFromRest, eventually, openProxy, start, startProxiedKit, untilRunning } from "./support.ts";

const announcement = /^select .*pg_notify/;

test("an announcement that fails is made again, so that the node with the driver hears of its work", async () => {
  const { kit, proxy, client } = await startProxiedKit({ supervise: false, claimTtl: "10m" });
  await kit.startNode({ supervise: true, drivers: [] });
  await kit.startNode({ supervise: true, providers: [], databaseUrl: inject("postgresUrl") });
  await client.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const prepare = kit.provider.faults.pause("prepare");
  const runId = await start(client, "t", { sourceId: "app" });
  await prepare.reached;
  await countFromRest(kit, proxy);

  // By the second attempt the node is at rest, so no later step announces anything in its place.
  const cuts = [proxy.cutAt(announcement, "before"), proxy.cutAt(announcement, "before")];
  prepare.resume();
  await Promise.all(cuts);
  await eventually(() => expect(callsOf(kit)).toEqual(["acquire"]));
  await untilRunning(client, runId);
});

test("an actor leaves no new work until its claim has been announced, however often that fails", async () => {
  const { kit, proxy, client } = await startProxiedKit();
  await countFromRest(kit, proxy);
  const failures = 3;
  for (let n = 0; n < failures; n++) void proxy.cutAt(announcement, "before");
  await untilRunning(client, await start(client, "t"));
  const firstWrite = proxy.statements.findIndex((text) => text.includes("commit_steps"));
  const tries = proxy.statements.slice(0, firstWrite).filter((text) => announcement.test(text));
  expect(tries.length).toBeGreaterThan(failures);
});

test("the kernel probes every idle connection, the listener's too, well within a minute", async () => {
  const { kit, proxy } = await startProxiedKit();
  await countFromRest(kit, proxy);
  const port = Number(new URL(proxy.url).port).toString(16).toUpperCase().padStart(4, "0");
  // Of each socket, /proc gives its far end, its state (01 is established) and its timer (02 is keepalive) in 10 ms.
  const timers = () =>
    readFileSync("/proc/net/tcp", "utf8")
      .split("\n")
      .map((line) => line.trim().split(/ +/))
      .filter(([, , far, state]) => far?.endsWith(`:${port}`) && state === "01")
      .map((fields) => fields[5]!.split(":"))
      .map(([kind, due]) => ({ kind, soon: Number.parseInt(due!, 16) * 10 < 60_000 }));
  expect(timers().length).toBeGreaterThanOrEqual(2);
  await eventually(() => expect(timers().filter(({ kind, soon }) => kind !== "02" || !soon)).toEqual([]));
});

/** A way to Postgres on which the first connection to write an entity goes dead, and neither end is told. */
async function openTrapdoor() {
  const url = new URL((await openProxy()).url);
  const target = Number(url.port);
  const fallen = Promise.withResolvers<void>();
  const sockets: Socket[] = [];
  let armed = false;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: target, noDelay: true });
    let dead = false;
    near.on("data", (chunk) => {
      if (armed && chunk.includes("commit_steps")) {
        [armed, dead] = [false, true];
        fallen.resolve();
      }
      if (!dead) far.write(chunk);
    });
    far.on("data", (chunk) => dead || near.write(chunk));
    near.on("error", () => {}).on("close", () => dead || far.end());
    far.on("error", () => {}).on("close", () => dead || near.end());
    sockets.push(near, far);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  url.port = String((server.address() as AddressInfo).port);
  const arm = () => {
    armed = true;
    return fallen.promise;
  };
  return { url: url.href, arm };
}

test("a connection that goes silent inside a command loses its locks, fails the command, and is not used again", async () => {
  const trapdoor = await openTrapdoor();
  const kit = await startKit({ supervise: false });
  const node = await kit.startNode({ databaseUrl: trapdoor.url, poolSize: 1, claimTtl: "3s" });
  await node.tasks.create({ taskId: "t", status: "todo" });
  const patience = vi.spyOn(pacing, "statementMs", "get").mockReturnValue(3000 as never);
  onTestFinished(() => patience.mockRestore());

  const fallen = trapdoor.arm();
  const lost = node.tasks.update({ taskId: "t", status: "done" }).catch((error: unknown) => error);
  await fallen;
  await kit.moorline.tasks.update({ taskId: "t", assignee: "ada" });
  expect(await lost).toMatchObject({ code: "database_unavailable", retryable: true });
  patience.mockRestore();
  expect(await node.explain({ kind: "task", id: "t" })).toMatchObject({ status: "todo", assignee: "ada" });
});
