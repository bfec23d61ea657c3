// A small platform on which customers' tickets are worked by agents. Read platform.ts first.
// This file starts it, and then plays a customer and their CI for one ticket.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createHandler, createMoorline, nodeListener, startPostgres } from "moorline";
import { openDatabase } from "./database.ts";
import { createPlatform, hooksFor, type Question } from "./platform.ts";
import { routes, sign } from "./routes.ts";

const [operatorToken, webhookSecret] = [randomUUID(), randomUUID()];
/** Stands in for an email to the customer. */
const inbox = Promise.withResolvers<Question>();

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

const postgres = await startPostgres({ directory: ".moorline/postgres" });
const db = await openDatabase(postgres.url);
const moorline = await createMoorline({
  databaseUrl: postgres.url,
  toolsUrl: `${origin}/moorline/mcp`,
  hooks: hooksFor(inbox.resolve),
});
const platform = createPlatform(moorline, db);

// Customers reach only the platform's routes. Moorline's are for agents' tools, and for your operators' dashboard.
const ours = routes(platform, webhookSecret);
const mounted = createHandler(moorline, { basePath: "/moorline", token: operatorToken });
server.on(
  "request",
  nodeListener((request) => (new URL(request.url).pathname.startsWith("/moorline") ? mounted(request) : ours(request))),
);

try {
  const customer = await platform.signUp("free");
  const headers = { authorization: `Bearer ${customer.token}` };
  const post = (path: string, body: object) =>
    fetch(origin + path, { method: "POST", headers, body: JSON.stringify(body) });
  const watch = async (runId: string) => {
    const { body } = await fetch(`${origin}/output?runId=${runId}`, { headers });
    for await (const chunk of body ?? []) process.stdout.write(chunk);
  };

  console.log("> A customer opens a ticket, and watches the agent.");
  const opened = await post("/tickets", { title: "The login page is blank" });
  const ticket = (await opened.json()) as { id: string; runId: string };
  await watch(ticket.runId);

  console.log("> No process waits for the build. CI's webhook wakes the agent.");
  const body = JSON.stringify({ ticketId: ticket.id, build: 41, result: "passed" });
  await fetch(`${origin}/webhooks/ci`, { method: "POST", headers: { "x-signature": sign(webhookSecret, body) }, body });

  const { runId, approvalId, title } = await inbox.promise;
  console.log(`> The customer is asked, and approves: ${title}`);
  await post("/answers", { runId, approvalId, approved: true });
  await watch(runId);

  const tenant = customer.id;
  const run = await moorline.waitFor({ kind: "run", id: runId, status: "succeeded" }, { tenant });
  for (const { id } of run.leases) await moorline.waitFor({ kind: "lease", id, status: "released" }, { tenant });
  const { status } = await moorline.explain({ kind: "task", id: ticket.id }, { tenant });
  const { total } = await moorline.usage({}, { tenant });
  assert.deepEqual([status, total.runs], ["done", 2]);
  console.log(`> The ticket is ${status}, its sandbox is gone, and there are ${total.runs} runs to bill.`);
} finally {
  server.close();
  await moorline.close();
  await db.$client.end();
  await postgres.stop();
}
