// Tests the platform through its routes. Postgres, runners and approvals are real, and a script plays the agent.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";
import { createTestKit, fakeDriver } from "moorline/testing";
import { openDatabase, tickets } from "./database.ts";
import { createPlatform, hooksFor, type Question } from "./platform.ts";
import { routes, sign } from "./routes.ts";

const inbox = new EventEmitter<Record<string, [Question]>>();
const kit = await createTestKit({
  drivers: [fakeDriver("local")],
  hooks: hooksFor((question) => inbox.emit(question.customer, question)),
});
const { moorline } = kit;
const db = await openDatabase(kit.options.databaseUrl);
const platform = createPlatform(moorline, db);
const handle = routes(platform, "secret");

const send = (path: string, init: RequestInit) => handle(new Request(`http://localhost${path}`, init));

async function signUp(plan: "free" | "team") {
  const { id: tenant, token } = await platform.signUp(plan);
  const headers = { authorization: `Bearer ${token}` };
  const post = (path: string, body: object) => send(path, { method: "POST", headers, body: JSON.stringify(body) });
  return {
    tenant,
    post,
    open: async (title: string) => (await (await post("/tickets", { title })).json()) as { id: string; runId: string },
    output: (runId: string) => send(`/output?runId=${runId}`, { headers }),
    question: async () => ((await once(inbox, tenant)) as [Question])[0],
    ended: (runId: string) => moorline.waitFor({ kind: "run", id: runId }, { tenant }),
  };
}

await test("a ticket whose run is refused is not saved", async () => {
  const customer = await signUp("free");
  assert.equal((await customer.post("/tickets", { title: "" })).status, 400);
  assert.equal(await db.$count(tickets), 0);
});

await test("output is streamed while the agent works, and only its own customer can see it or answer", async () => {
  await kit.script(async ({ say, ask }) => {
    await say("Ready to merge.");
    return { answer: (await ask({ title: "Merge" })) ? "Merged." : "Left alone." };
  });
  const [customer, stranger] = [await signUp("free"), await signUp("free")];
  const [question, { runId }] = await Promise.all([customer.question(), customer.open("Fix the login")]);

  let seen = "";
  for await (const chunk of (await customer.output(runId)).body ?? []) {
    seen += Buffer.from(chunk).toString();
    if (seen.includes("Ready to merge.")) break;
  }
  assert.match(seen, /Ready to merge/);
  assert.equal((await stranger.output(runId)).status, 404);
  assert.equal((await stranger.post("/answers", { ...question, approved: true })).status, 404);

  await customer.post("/answers", { ...question, approved: false });
  assert.equal((await customer.ended(runId)).answer, "Left alone.");
});

await test("a signed webhook wakes the agent once, however often it is sent", async () => {
  const woken = Promise.withResolvers<string>();
  await kit.script(async ({ prompt, env }) => {
    if (env.MOORLINE_WAKE_REASON) woken.resolve(prompt);
  });
  const customer = await signUp("free");
  const ticket = await customer.open("Fix the build");
  await customer.ended(ticket.runId);

  const body = JSON.stringify({ ticketId: ticket.id, build: 7, result: "failed" });
  const deliver = async (secret: string) =>
    (await send("/webhooks/ci", { method: "POST", headers: { "x-signature": sign(secret, body) }, body })).status;
  assert.deepEqual([await deliver("wrong"), await deliver("secret"), await deliver("secret")], [401, 204, 204]);
  assert.equal((await woken.promise).match(/Build 7 failed/g)?.length, 1);

  const runs = async () => (await moorline.explain({ kind: "task", id: ticket.id }, { tenant: customer.tenant })).runs;
  for (const { id } of await runs()) await customer.ended(id);
  await kit.quiet();
  assert.equal((await runs()).length, 2);
});

await test("a free customer's second ticket waits for the first, and holds up nobody else", async () => {
  await kit.script(async ({ prompt, ask }) => {
    if (prompt.includes("Slow")) await ask({ title: "Go on" });
  });
  const [free, team] = [await signUp("free"), await signUp("team")];
  const [question] = await Promise.all([free.question(), free.open("Slow")]);
  const second = await free.open("Quick");

  assert.equal((await team.ended((await team.open("Quick")).runId)).status, "succeeded");
  const waiting = await moorline.explain({ kind: "run", id: second.runId }, { tenant: free.tenant });
  assert.equal(waiting.status, "queued");

  await free.post("/answers", { ...question, approved: true });
  assert.equal((await free.ended(second.runId)).status, "succeeded");
});

await db.$client.end();
await kit.close();
