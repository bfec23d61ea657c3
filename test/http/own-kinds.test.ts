import { expect, test } from "vitest";
import { z } from "zod";
import { createHandler } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { preview } from "../support/preview.ts";
import { clientOf, operatorOf, token } from "./server.ts";

const ref = { kind: "preview", id: "p" };

async function start(branch = "main") {
  const { moorline } = await startKit({ kinds: [preview] });
  const client = operatorOf(moorline);
  await client.post("/api/tasks/create", { taskId: "t" });
  const created = await client.post("/api/create", { ...ref, input: { task: "t", branch } });
  expect(created).toEqual({ status: 200, body: { ...ref, status: "deploying" } });
  const when = async (status: string) => (await client.get("/api/wait", { ...ref, status })).body;
  return { ...client, when, stranger: clientOf(createHandler(moorline, { token }), {}) };
}

test("the kinds are listed with their statuses, the host's own last", async () => {
  const { body } = await (await start()).get("/api/kinds");
  expect(body.at(-1)).toEqual({
    name: "preview",
    plural: "previews",
    about: "A branch, deployed for as long as its task is open.",
    statuses: ["deploying", "live", "broken", "closed"],
    own: true,
    byTask: true,
    internal: false,
  });
  expect(body[1]).toMatchObject({ name: "run", own: false, statuses: expect.arrayContaining(["queued"]) });
  const byTask = (body as { name: string; byTask: boolean }[]).filter((kind) => kind.byTask).map(({ name }) => name);
  expect(byTask).toEqual(["run", "monitor", "signal", "handover", "preview"]);
});

test("an own entity is created, sent an event, explained, listed and journalled by its kind's name", async () => {
  const { get, post, when } = await start();
  const { seen, context } = await when("live");
  expect(context).toEqual({ task: "t", branch: "main", url: "main.preview.test", note: null });
  expect((await post("/api/create", { ...ref, input: { task: "t", branch: "other" } })).body.unchanged).toBe(true);

  const event = { type: "redeploy", branch: "next", note: null };
  expect((await post("/api/send", { ...ref, event, seen })).body).toEqual({ ...ref, status: "deploying" });
  await when("live");
  expect((await post("/api/send", { ...ref, event, seen })).body.error.code).toBe("conflict");
  expect((await get("/api/explain", ref)).body).toMatchObject({ taskId: "t", context: { branch: "next", note: null } });
  expect((await get("/api/list", { kind: "preview", taskId: "t" })).body.items).toMatchObject([ref]);
  expect((await get("/api/journal", ref)).body.items[1]).toMatchObject({ event: "redeploy" });
  expect((await get("/api/explain", ref, { "moorline-tenant": "other" })).status).toBe(404);
});

test("a stuck one is retried, and discarded", async () => {
  const { get, post, when } = await start("broken");
  expect(await when("broken")).toMatchObject({ actions: ["retry", "discard"] });
  expect((await get("/api/status")).body).toMatchObject({ counts: { preview: { broken: 1 } }, stuck: [ref] });
  await post("/api/retry", ref);
  await when("live");
  expect((await post("/api/discard", ref)).body).toEqual({ ...ref, status: "closed" });
});

test("what is wrong is refused in the library's words", async () => {
  const { post, when } = await start();
  await when("live");
  const said = async (path: string, input: object) => {
    const { status, body } = await post(`/api/${path}`, { ...ref, ...input });
    return `${status} ${body.error.code} ${body.error.message}`;
  };
  expect(await said("create", { kind: "nothing" })).toMatch(/^400 .*no kind nothing.*erasure, preview/);
  expect(await said("create", { kind: "run" })).toMatch(/^400 .*built in/);
  expect(await said("create", { id: "q" })).toMatch(/^400 /);
  expect(await said("create", { id: "q", input: { task: "t", branch: 7 } })).toMatch(/^400 .*branch/);
  expect(await said("send", { event: "redeploy" })).toMatch(/^400 .*event/);
  expect(await said("send", { event: { type: "deploy.done" } })).toMatch(/^400 .*only by Moorline/);
  expect(await said("send", { event: { type: "retry" } })).toMatch(/^409 not_accepted/);
  expect(await said("send", { id: "q", event: { type: "retry" } })).toMatch(/^404 /);
});

test("the description fits an own kind's answers, and does not name it", async () => {
  const { get, when, stranger } = await start();
  const { body: document } = await stranger.get("/openapi.json");
  const schemaOf = (path: string) => {
    const { schema } = document.paths[path].get.responses[200].content["application/json"];
    const whole = JSON.stringify({ ...schema, $defs: document.components.schemas });
    return z.fromJSONSchema(JSON.parse(whole.replaceAll("#/components/schemas/", "#/$defs/")));
  };
  const explanation = await when("live");
  expect(schemaOf("/api/explain").safeParse(explanation).error).toBeUndefined();
  expect(schemaOf("/api/explain").safeParse({ ...explanation, taskId: 7 }).success).toBe(false);
  expect(schemaOf("/api/kinds").safeParse((await get("/api/kinds")).body).error).toBeUndefined();
  expect(JSON.stringify(document)).not.toContain("preview");
});

test("its chart needs credentials, and a stranger cannot tell that it exists", async () => {
  const { send, stranger } = await start();
  expect(await (await send("/charts/preview.svg")).text()).toContain('data-state="deploying"');
  expect((await send("/charts/nothing.svg")).status).toBe(404);
  for (const name of ["preview", "nothing"]) expect((await stranger.send(`/charts/${name}.svg`)).status).toBe(401);
});
