import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { pacing } from "../../src/limits.ts";
import { startKit } from "../support/kit.ts";
import {
  callsOf,
  connect as connectToPostgres,
  countFromRest,
  eventually,
  openProxy,
  start,
  startProxiedKit,
  untilRunning,
} from "./support.ts";

const announcement = /^select .*pg_notify/;

test("work for another node's driver is notified in the commit that makes it, so it needs no announcement", async () => {
  const { kit, proxy, client } = await startProxiedKit({ supervise: false, claimTtl: "10m" });
  await kit.startNode({ supervise: true, drivers: [] });
  await kit.startNode({ supervise: true, providers: [], databaseUrl: inject("postgresUrl") });
  await client.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const prepare = kit.provider.faults.pause("prepare");
  const runId = await start(client, "t", { sourceId: "app" });
  await prepare.reached;
  await countFromRest(kit, proxy);

  const announcements = proxy.gate(announcement);
  prepare.resume();
  await untilRunning(client, runId);
  expect(callsOf(kit)).toEqual(["acquire"]);
  announcements.open();
});

test("the announcement of a claim from a lane is made again until it gets through, and holds no step up", async () => {
  const { kit, proxy, client } = await startProxiedKit({ claimTtl: "10m" });
  await countFromRest(kit, proxy);
  const announcements = proxy.gate(announcement);
  const runId = await start(client, "t");
  const first = await announcements.next();
  await untilRunning(client, runId);
  announcements.open();
  await first.pass();
  await countFromRest(kit, proxy);

  // The call hangs, so no later step announces anything in its place.
  const acquire = kit.driver.faults.pause("acquire");
  const cuts = [proxy.cutAt(announcement, "before"), proxy.cutAt(announcement, "before")];
  const listener = await connectToPostgres();
  await listener.query(`listen "${kit.options.schema}"`);
  await start(client, "u");
  await Promise.all([acquire.reached, ...cuts]);
  expect(await once(listener, "notification")).toMatchObject([{ payload: expect.stringMatching(/^work /) }]);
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

/** A node whose one connection goes silent at its next write, and which gives a statement three seconds. */
async function startAboveTrapdoor() {
  const trapdoor = await openTrapdoor();
  const kit = await startKit({ supervise: false });
  const node = await kit.startNode({ databaseUrl: trapdoor.url, poolSize: 1, claimTtl: "3s" });
  const { runId } = await node.runs.start({ taskId: "t" });
  const patience = vi.spyOn(pacing, "statementMs", "get").mockReturnValue(3000 as never);
  onTestFinished(() => patience.mockRestore());
  return { node, other: kit.moorline, runId, fallen: trapdoor.arm() };
}

test("a connection that goes silent in a shared commit holds no lock, and its command is applied once on another", async () => {
  const { node, other, runId, fallen } = await startAboveTrapdoor();
  const started = node.runs.start({ taskId: "t" });
  await fallen;
  await other.runs.cancel(runId);
  const answer = await started;
  expect(answer).toMatchObject({ status: "running" });
  expect((await other.list({ kind: "run" })).items).toMatchObject([{ id: answer.runId }, { id: runId }]);
});

test("a connection that goes silent under locks loses them, fails the command, and is not used again", async () => {
  const { node, other, runId, fallen } = await startAboveTrapdoor();
  const lost = node.runs.registerLease({ runId, driver: "fake", ref: "box" }).catch((error: unknown) => error);
  await fallen;
  await other.tasks.update({ taskId: "t", assignee: "ada" });
  expect(await lost).toMatchObject({ code: "database_unavailable", retryable: true });
  expect((await node.list({ kind: "lease" })).items).toEqual([]);
});
