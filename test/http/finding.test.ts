import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { withFlags, withFlagsInText } from "../../src/api/command-line.ts";
import { createHandler } from "../../src/index.ts";
import { logPath } from "../../src/kinds/run/log-files.ts";
import { always, refusal, scenario } from "../runs/scenario.ts";
import { clientOf, operatorOf } from "./server.ts";

test("a list says whose each thing is, what it is and why it failed", async () => {
  const s = await scenario();
  await s.api.sources.define({
    sourceId: "web",
    provider: "fake",
    repository: "https://token@forge.invalid/a.git?k=v",
  });
  const hosted = await s.start({ agent: "ada", sourceId: "web", branch: "fix", leases: [{ driver: "fake" }] });
  const { id: lease, ref } = await s.leaseOf(hosted);
  // These stay queued behind it. Postgres cannot parse their input as it stands.
  const command = ["sh", "-c", "echo 'a'\nprintf \\u0000"];
  const queued = await s.start({ command, input: "\0\ud800", acp: { prompt: "Fix it.\nNow." } });
  await s.start({ command: ["x".repeat(300)] });
  await s.start({ agent: "big", command: ["unread"], input: "x".repeat(300_000) });
  await s.fail(await s.start({ taskId: "other" }), true);
  await s.api.signals.send({ taskId: "t", key: "ci", text: "CI passed\nat last" });
  const captions = async (kind: Parameters<typeof s.journal>[0]) =>
    (await s.api.list({ kind })).items.map(({ taskId, title, problem }) => [taskId, title, problem]).reverse();

  expect(await captions("run")).toEqual([
    ["t", "agent ada", null],
    ["t", String.raw`sh -c 'echo '\''a'\'' printf \u0000'`, null],
    ["t", `${"x".repeat(199)}…`, null],
    ["t", "agent big", null],
    ["other", "agent default", "boom"],
  ]);
  expect(await captions("workspace")).toEqual([["t", "https://forge.invalid/a.git on fix", null]]);
  expect(await captions("lease")).toEqual([["t", `fake ${ref}`, null]]);
  expect(await captions("signal")).toEqual([["t", "CI passed", null]]);
  expect(await s.run(queued)).toMatchObject({ command, prompt: "Fix it.\nNow." });
  expect(await s.workspaceOf(hosted)).toMatchObject({ repository: "https://forge.invalid/a.git" });
  expect(await s.api.stakes({ kind: "lease", id: lease })).toMatchObject({ taskId: "t", ref, heldBy: [hosted] });
  expect(await s.api.stakes({ kind: "run", id: hosted })).toMatchObject({ loss: null });
  const internal = (await s.api.kinds()).filter((kind) => kind.internal).map(({ name }) => name);
  expect(internal).toEqual(["handover", "sweep", "errand", "limit", "pool", "erasure"]);
});

test("a search takes its text literally, puts exact matches first, and stays in its tenant", async () => {
  const s = await scenario();
  const many = Array.from({ length: 101 }, (_, n) => `n${n}`);
  await Promise.all(["app%", "app_1", "apple", ...many].map((taskId) => s.api.tasks.create({ taskId })));
  await s.api.tasks.create({ taskId: "app2" }, { tenant: "acme" });
  const { get } = operatorOf(s.api);
  const found = async (text: string, headers = {}) =>
    (await get("/api/search", { text }, headers)).body.items.map(({ id }: { id: string }) => id);

  expect(await found(" app\n")).toEqual(["app", "app%", "app_1", "apple"]);
  expect([await found("app%"), await found("app_"), await found("x".repeat(300))]).toEqual([["app%"], ["app_1"], []]);
  expect(await found("app", { "moorline-tenant": "acme" })).toEqual(["app2"]);
  expect(await s.api.search({ text: "n" })).toMatchObject({ items: { length: 50 }, more: true });
  expect(await refusal(s.api.search({ text: " " }))).toMatch(/^invalid_input: text/);
  expect((await get("/api/tenants/list")).body).toEqual({ items: ["acme", "default"], more: false });

  await Promise.all(many.map(() => s.api.runs.start({ taskId: "apple" })));
  expect(await s.task("apple")).toMatchObject({ runs: { length: 100 }, moreRuns: true });
  const page = await s.api.list({ kind: "run", taskId: "apple", limit: 100 });
  const rest = await s.api.list({ kind: "run", taskId: "apple", cursor: page.nextCursor! });
  expect(new Set([...page.items, ...rest.items].map(({ id }) => id)).size).toBe(101);
});

test("the end of a log begins at a character, in the store or ahead of it on disk", async () => {
  const s = await scenario();
  const runId = await s.start();
  await s.api.runs.append({ runId, events: ["one", "é€"].map((text) => ({ type: "note", text })) });
  const { text, nextOffset } = await s.api.runs.log({ runId });
  const tail = { text: "€\n", offset: nextOffset - 4, nextOffset, ended: false };
  expect((await operatorOf(s.api).get("/api/runs/log", { runId, last: "5" })).body).toEqual(tail);
  expect(await s.api.runs.log({ runId, last: 9999 })).toMatchObject({ text, offset: 0 });
  expect(await refusal(s.api.runs.log({ runId, last: 1, offset: 0 }))).toMatch(/only one of offset and last/);
  const size = Number((await s.api.runs.transcript({ runId })).nextCursor);
  expect(await s.api.runs.transcript({ runId, last: size - 1 })).toMatchObject({
    cursor: "1",
    events: [{ text: "é€" }],
  });

  const file = logPath(s.kit.options.dataDir!, "default", runId);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${text}more`);
  await s.complete(runId);
  expect(await s.api.runs.log({ runId, last: 8 })).toMatchObject({ text: "€\nmore", ended: true });
});

test("only actions that help are offered, and a failed export says what giving it up would lose", async () => {
  const s = await scenario();
  const done = await s.finish({ sourceId: "app" });
  expect((await s.run(done)).actions).toEqual([]);
  await s.retry("run", done);

  s.provider.faults.fail("finalize", "storage_grant_unavailable", always);
  const id = await s.finish({ taskId: "u", sourceId: "app", leases: [{ driver: "fake" }] });
  expect((await s.run(id)).actions).toEqual(["retry", "discard"]);
  const why = expect.stringContaining("it may not use the storage");
  expect(await s.stuck()).toContainEqual(expect.objectContaining({ id, taskId: "u", problem: why }));
  const { seen, ...stakes } = await s.api.stakes({ kind: "run", id });
  expect(stakes).toMatchObject({ taskId: "u", ref: (await s.leaseOf(id)).ref, notes: [why, expect.any(String)] });
  await s.api.discard({ kind: "run", id, seen });
  expect(await s.api.stakes({ kind: "run", id })).toMatchObject({ loss: null });
});

test("a caller is told the flags that make a copied command act on what it is shown", async () => {
  const { api } = await scenario();
  const mounted = createHandler(api, { authenticate: () => ({ tenant: "-a b" }), basePath: "/m" });
  const { body } = await clientOf(mounted, { "x-forwarded-proto": "https" }, "http://host.invalid/m").get(
    "/api/caller",
  );
  expect(body).toEqual({
    operator: false,
    tenant: "-a b",
    flags: ["--url", "https://host.invalid/m", "--tenant=-a b"],
  });
  const flags = ["--url", "http://localhost"];
  expect((await operatorOf(api).get("/api/caller")).body).toEqual({ operator: true, tenant: "default", flags });

  expect(withFlags("moorline cancel -- -r", ["--tenant", "a b"])).toBe("moorline --tenant 'a b' cancel -- -r");
  expect(withFlagsInText('run "moorline host retire h"', [...flags, "--tenant", "a"])).toBe(
    'run "moorline host retire h --url http://localhost"',
  );
});
