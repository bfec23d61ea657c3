import { expect, onTestFinished, test } from "vitest";
import { createHandler, createMoorline, type TranscriptEntry } from "../../src/index.ts";
import { runnerLimits, transcriptLimits } from "../../src/limits.ts";
import { clientOf, eventsOf, token } from "../http/server.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";
import { readAll } from "./reading.ts";

const message = (text: string): TranscriptEntry => ({ type: "message", text });

async function hosted() {
  const { moorline, options } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const append = (...events: TranscriptEntry[]) => moorline.runs.append({ runId, events });
  const end = () => moorline.runs.complete({ runId, verdict: "done" }).then(() => readAll(moorline, runId));
  /** Adds bytes to a stream behind the library's back, as a runner that died in mid-line would have. */
  const tear = (name: string, text: string, length = Buffer.byteLength(text)) =>
    query(
      options.databaseUrl,
      `insert into ${options.schema}.chunks (tenant, kind, id, name, start, length, body)
       select tenant, kind, id, name, max(start + length), $3, $2 from ${options.schema}.chunks
       where name = $1 group by tenant, kind, id, name`,
      [name, Buffer.from(text), length],
    );
  return { moorline, options, runId, append, end, tear };
}

test("a host appends to the transcript and the log, until its run ends", async () => {
  const { moorline, runId, append, end } = await hosted();
  const following = readAll(moorline, runId);
  await append({ type: "thought", text: "Hm" });
  await append({ type: "thought", text: "m." }, message("Hel"));
  await append(message("lo"));
  const rest: TranscriptEntry[] = [
    { type: "resume", from: "earlier_run" },
    { type: "permission", title: "Write a", tool: "edit", decision: "denied", by: "person" },
    { type: "tool_call", id: "1", title: "Write a", tool: "edit", status: "failed", output: undefined },
    { type: "note", text: "Giving up." },
  ];
  await append(...rest);
  const { log, events } = await end();
  expect(log.split("\n")).toEqual([
    "[thought] Hmm.",
    "Hello",
    "[moorline] The agent continues the session of an earlier run.",
    "[moorline] Denied by a person: Write a (edit)",
    "[failed] Write a",
    "[moorline] Giving up.",
    "",
  ]);
  expect(events.map((event) => ({ ...event, at: undefined }))).toEqual([
    { type: "thought", text: "Hmm." },
    message("Hello"),
    ...rest,
  ]);
  expect((await following).events).toEqual(events);
  await expect(append(message("late"))).rejects.toMatchObject({ code: "not_accepted" });
});

test("over HTTP it is appended, paged and streamed, within its tenant", async () => {
  const { moorline, runId, end } = await hosted();
  const { get, post, send } = clientOf(createHandler(moorline, { token }));
  const call = { type: "tool_call", id: "1", title: "Look", tool: "read", status: "in_progress", input: { at: [1] } };
  expect(await post("/api/runs/append", { runId, events: [call] })).toEqual({ status: 200, body: {} });
  const { body } = await get("/api/runs/transcript", { runId });
  expect(body).toMatchObject({ events: [call], ended: false });
  const pages = eventsOf(await send(`/api/runs/transcript/stream?runId=${runId}&cursor=${body.nextCursor}`));
  await post("/api/runs/append", { runId, events: [message("two")] });
  expect((await pages.next()).value).toMatchObject({ events: [message("two")] });
  await end();
  expect((await Array.fromAsync(pages)).at(-1)).toMatchObject({ events: [], ended: true });

  const stranger = { "moorline-tenant": "other" };
  expect((await get("/api/runs/transcript", { runId }, stranger)).status).toBe(404);
  expect((await post("/api/runs/append", { runId, events: [] }, stranger)).status).toBe(404);
  expect((await get("/api/runs/transcript/stream", { runId, cursor: "-1" })).status).toBe(400);
  expect((await post("/api/runs/append", { runId, events: [{ type: "song" }] })).status).toBe(400);
});

test("an append that is too large, or that the log has no room for, adds nothing", async () => {
  const { moorline, runId, append, tear } = await hosted();
  const many = Array.from({ length: transcriptLimits.appendedEventsMax + 1 }, () => message("x"));
  await expect(append(...many)).rejects.toThrow(String(transcriptLimits.appendedEventsMax));
  await expect(append(message("x".repeat(5 << 20)))).rejects.toMatchObject({ code: "limit_exceeded" });
  const unwritable = { type: "tool_call", id: "1", title: "t", tool: "t", status: "failed", input: 1n } as const;
  await expect(append(unwritable)).rejects.toMatchObject({ code: "invalid_input" });

  await append(message("kept"));
  await tear("log", "\n", runnerLimits.logBytesMax);
  await expect(append(message("x"))).rejects.toMatchObject({ code: "limit_exceeded" });
  expect((await moorline.runs.transcript({ runId })).events).toMatchObject([message("kept")]);
});

test("an event longer than a page is read whole, and a torn or damaged line costs no other", async () => {
  const { append, end, tear } = await hosted();
  const diff = [{ path: "/a", oldText: null, newText: "\0".repeat(60_000) }];
  await append({ type: "tool_call", id: "1", title: "Write", tool: "edit", status: "completed", diff });
  await tear("transcript", '{"at":"2026-01-01T00:00:00.000Z","type":"mess');
  await append(message("😀".repeat(100_000)));
  await tear("transcript", "x".repeat(2 * transcriptLimits.eventBytesMax));
  await append({ type: "note", text: "last" });
  await tear("transcript", '{"at":');
  expect((await end()).events).toMatchObject([{ diff }, message("😀".repeat(100_000)), { text: "last" }]);
});

test("another machine adds to the same transcript, and reads it", async () => {
  const { options, runId, append, end } = await hosted();
  const other = await createMoorline({ ...options, host: "elsewhere", dataDir: `${options.dataDir}/other` });
  onTestFinished(() => other.close());
  const following = readAll(other, runId);
  await append(message("here"));
  await other.runs.append({ runId, events: [message(" and there")] });
  expect((await end()).log).toBe("here and there");
  expect((await following).log).toBe("here and there");
});
