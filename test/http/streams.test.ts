import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { expect, onTestFinished, test, vi } from "vitest";
import { runtimeOf } from "../../src/api/promises.ts";
import { createHandler, type Moorline } from "../../src/index.ts";
import { httpLimits } from "../../src/limits.ts";
import { Database } from "../../src/sql/database.ts";
import { readSettings } from "../../src/sql/settings.ts";
import { startKit } from "../support/kit.ts";
import { bearer, clientOf, eventsOf, listen, operatorOf, read, token } from "./server.ts";

const headers = bearer(token);
const patiently = { timeout: 20_000 };

async function followers(moorline: Moorline) {
  const settings = await runtimeOf(moorline).runPromise(
    Effect.flatMap(Effect.service(Database), ({ run }) => run(readSettings, null)),
  );
  return Object.keys(settings).filter((name) => name.startsWith("follower/")).length;
}

test("a tenant's changes arrive as they commit, and a client that leaves is no longer followed for", async () => {
  const { moorline } = await startKit();
  const { url } = await listen(createHandler(moorline, { token }));
  const response = await fetch(`${url}/api/changes`, { headers });
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const changes = eventsOf(response);
  expect((await changes.next()).value).toEqual({ type: "resync" });
  await moorline.tasks.create({ taskId: "theirs" }, { tenant: "other" });
  await moorline.tasks.create({ taskId: "ours 任务" });
  let change = (await changes.next()).value;
  while (change.type === "resync") change = (await changes.next()).value;
  expect(change).toEqual({ type: "change", kind: "task", id: "ours 任务", status: "todo" });
  expect(await followers(moorline)).toBe(1);
  await changes.return(undefined);
  await expect.poll(() => followers(moorline), patiently).toBe(0);
});

test("a log is streamed while its run goes on, as text, and ends with the run", async () => {
  const { moorline, options } = await startKit();
  const { url } = await listen(createHandler(moorline, { token }));
  const gate = join(options.dataDir, "gate");
  const opening = "one\r\n\ndata: <b>\u001b[31m二\n";
  const script = 'printf %s "$1"; until [ -e "$2" ]; do sleep 0.05; done; echo last';
  const { runId } = await moorline.runs.start({ taskId: "t", command: ["sh", "-c", script, "sh", opening, gate] });
  const stream = async (offset: number) =>
    eventsOf(await fetch(`${url}/api/runs/log/stream?runId=${runId}&offset=${offset}`, { headers }));
  const pages: { text: string; ended: boolean }[] = [];
  const textOf = (some: typeof pages) => some.map(({ text }) => text).join("");
  for await (const page of await stream(0)) {
    pages.push(page as never);
    if (textOf(pages) === opening) await writeFile(gate, "");
  }
  expect([textOf(pages), pages.at(-1)?.ended]).toEqual([`${opening}last\n`, true]);
  expect(textOf((await Array.fromAsync(await stream(Buffer.byteLength(opening)))) as never)).toBe("last\n");
});

test("closing ends streams and waits, and does not invite a command that was under way to be repeated", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  const { get, send } = operatorOf(moorline);
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const waiting = get("/api/wait", { kind: "run", id: runId });
  const starting = send("/api/runs/start", { method: "POST", body: new ReadableStream(), duplex: "half" }).then(read);
  const changes = eventsOf(await send("/api/changes"));
  await changes.next();
  const rest = Array.fromAsync(changes);
  await moorline.close();
  await rest;
  expect(await waiting).toMatchObject({ status: 503, body: { error: { code: "unavailable", retryable: true } } });
  expect((await starting).body.error).toMatchObject({ code: "outcome_unknown", retryable: false });
  expect((await get("/healthz")).status).toBe(503);
  expect(await followers(await kit.startNode({ supervise: false }))).toBe(0);
});

test("open requests are bounded, and a wait or stream whose client has left frees its place", async () => {
  const limit = vi.spyOn(httpLimits, "requestsMax", "get").mockReturnValue(1 as never);
  onTestFinished(() => limit.mockRestore());
  const { moorline } = await startKit();
  const handler = createHandler(moorline, { token });
  let arrived = () => {};
  const { url } = await listen((request) => {
    const response = handler(request);
    arrived();
    return response;
  });
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const status = async () => (await clientOf(handler).get("/api/node/health")).status;

  for (const path of [`/api/runs/log/stream?runId=${runId}`, `/api/wait?kind=run&id=${runId}`]) {
    expect(await status()).toBe(200);
    const client = new AbortController();
    await new Promise<void>((resolve) => {
      arrived = resolve;
      fetch(url + path, { headers, signal: client.signal }).catch(() => {});
    });
    await expect.poll(status, patiently).toBe(429);
    client.abort();
    await expect.poll(status, patiently).toBe(200);
  }
});
