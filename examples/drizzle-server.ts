// A plain Node server that saves a message and starts a run in one commit, and mounts Moorline's API behind its login.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, text } from "drizzle-orm/pg-core";
import { createHandler, createMoorline, fromDrizzle, MoorlineError, nodeListener, startPostgres } from "moorline";

const postgres = await startPostgres({ directory: ".moorline/postgres" });
const moorline = await createMoorline({ databaseUrl: postgres.url });
const db = drizzle(postgres.url);
const messages = pgTable("messages", { tenant: text().notNull(), body: text().notNull() });
await db.execute("create table if not exists messages (tenant text not null, body text not null)");

const session = `session=${randomUUID()}`;
const customer = randomUUID();
const authenticate = (request: Request) => (request.headers.get("cookie") === session ? { tenant: customer } : null);
const mounted = createHandler(moorline, { basePath: "/moorline", authenticate });

async function postMessage(tenant: string, body: string): Promise<Response> {
  try {
    const run = await db.transaction(async (tx) => {
      await tx.insert(messages).values({ tenant, body });
      return moorline.runs.start(
        { taskId: "chat", input: body, onBusy: "refuse" },
        { tenant, transaction: fromDrizzle(tx) },
      );
    });
    return Response.json(run, { status: 201 });
  } catch (error) {
    if (error instanceof MoorlineError && error.code === "task_busy")
      return new Response(error.message, { status: 409 });
    throw error;
  }
}

async function route(request: Request): Promise<Response> {
  const { pathname } = new URL(request.url);
  if (pathname.startsWith("/moorline/")) return mounted(request);
  if (request.method !== "POST" || pathname !== "/messages") return new Response(null, { status: 404 });
  const caller = authenticate(request);
  return caller ? postMessage(caller.tenant, await request.text()) : new Response(null, { status: 401 });
}

const server = createServer(nodeListener(route)).listen(0, "127.0.0.1");
await once(server, "listening");

// The rest is a visitor.
try {
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const headers = { cookie: session };
  const post = (body: string) => fetch(`${origin}/messages`, { method: "POST", headers, body });
  const { runId } = (await (await post("Fix the build")).json()) as { runId: string };

  // The agent is busy, so the second message is rolled back with its run.
  assert.equal((await post("And the docs")).status, 409);
  assert.deepEqual(
    (await db.select().from(messages)).filter(({ tenant }) => tenant === customer),
    [{ tenant: customer, body: "Fix the build" }],
  );

  const explain = `${origin}/moorline/api/explain?kind=run&id=${runId}`;
  assert.equal((await fetch(explain)).status, 401);
  const { status } = (await (await fetch(explain, { headers })).json()) as { status: string };
  assert.equal(status, "running");
  console.log(`One message was saved, and its run is ${status}`);
} finally {
  server.close();
  await moorline.close();
  await db.$client.end();
  await postgres.stop();
}
