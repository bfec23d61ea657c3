// What test/embedding/transactions.test.ts asks of the other clients, with a generated Prisma client.
import assert from "node:assert/strict";
import { test } from "node:test";
import { PrismaPg } from "@prisma/adapter-pg";
import { fromPrisma } from "moorline";
import { createTestKit } from "moorline/testing";
import { type Prisma, PrismaClient } from "./generated/client.ts";

type Tx = Prisma.TransactionClient;

const kit = await createTestKit();
const { moorline } = kit;
const prisma = new PrismaClient({
  adapter: new PrismaPg({ connectionString: kit.options.databaseUrl }),
  transactionOptions: { maxWait: 120_000, timeout: 120_000 },
});
await prisma.$executeRaw`create table notes (text text primary key)`;

const changeOfMind = new Error("the host changed its mind");
const within = (tx: Tx) => ({ transaction: fromPrisma(tx) });
const touch = (tx: Tx, taskId: string, assignee: string) => moorline.tasks.update({ taskId, assignee }, within(tx));
const start = async (tx: Tx, taskId: string) => {
  await tx.note.create({ data: { text: taskId } });
  return moorline.runs.start({ taskId, leases: [{ driver: "fake" }] }, within(tx));
};
/** How many notes and runs others can see. */
const visible = async (taskId: string) => [
  await prisma.note.count({ where: { text: taskId } }),
  (await moorline.list({ kind: "run", taskId })).items.length,
];

await test("the server is Postgres 18", async () => {
  const [row] = await prisma.$queryRaw<{ version: string }[]>`select version()`;
  assert.match(String(row?.version), /^PostgreSQL 18/);
});

await test("a command commits with the host's own writes, and is acted on only then", async () => {
  const { runId } = await prisma.$transaction(async (tx) => {
    const started = await start(tx, "kept");
    await kit.quiet();
    assert.deepEqual([await visible("kept"), kit.driver.resources.size], [[0, 0], 0]);
    return started;
  });
  await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  assert.deepEqual(await visible("kept"), [1, 1]);
});

await test("a rollback undoes a command, and a nested one only the commands inside it", async () => {
  const regret = (taskId: string) => (tx: Tx) => start(tx, taskId).then(() => Promise.reject(changeOfMind));
  await assert.rejects(prisma.$transaction(regret("undone")), changeOfMind);
  await prisma.$transaction(async (tx) => {
    await assert.rejects(tx.$transaction(regret("inside")), changeOfMind);
    await start(tx, "after");
  });
  assert.deepEqual((await Promise.all(["undone", "inside", "after"].map(visible))).flat(), [0, 0, 0, 0, 1, 1]);
});

await test("commands sent at once take turns, and a refusal leaves the transaction usable", async () => {
  await prisma.$transaction(async (tx) => {
    const runs = await Promise.all([1, 2].map(() => moorline.runs.start({ taskId: "busy" }, within(tx))));
    assert.equal(runs.map(({ status }) => status).join(), "running,queued");
    await assert.rejects(moorline.runs.start({ taskId: "busy", onBusy: "refuse" }, within(tx)), { code: "task_busy" });
    await start(tx, "later");
  });
  assert.deepEqual(await visible("later"), [1, 1]);
});

await test("JSON and Unicode come back as they went in, through an extended client too", async () => {
  const input = { text: "é 👩‍👩‍👧 \0 \ud800 $1", json: '{"a":1}', time: "2030-01-01T00:00:00Z", prisma__type: "date" };
  const read = await prisma.$extends({}).$transaction(async (tx) => {
    const transaction = fromPrisma(tx);
    const { runId } = await moorline.runs.start({ taskId: "payload", input }, { transaction });
    return moorline.runs.input(runId, { transaction });
  });
  assert.deepEqual(read, input);
});

await test("a deadlock is a retryable conflict for one side, and the other commits", async () => {
  for (const taskId of ["left", "right"]) await moorline.tasks.create({ taskId });
  const holding = { left: Promise.withResolvers<void>(), right: Promise.withResolvers<void>() };
  const cross = (first: "left" | "right", second: "left" | "right") =>
    prisma.$transaction(async (tx) => {
      await tx.$executeRaw`set local deadlock_timeout = '20ms'`;
      await touch(tx, first, first);
      holding[first].resolve();
      await holding[second].promise;
      await touch(tx, second, first);
    });
  const both = [cross("left", "right"), cross("right", "left")];
  await assert.rejects(Promise.all(both), { code: "transaction_conflict", retryable: true, message: /deadlock/ });
  await Promise.any(both);
});

await test("a serialization failure is a retryable conflict", async () => {
  await moorline.tasks.create({ taskId: "contested" });
  const overtaken = async (tx: Tx) => {
    await tx.note.count();
    await moorline.tasks.update({ taskId: "contested", assignee: "rival" });
    await touch(tx, "contested", "host");
  };
  await assert.rejects(prisma.$transaction(overtaken, { isolationLevel: "Serializable" }), {
    code: "transaction_conflict",
  });
});

await test("a lost connection is unavailable, and an ended transaction says so", async () => {
  const cut = prisma.$transaction(async (tx) => {
    const [own] = await tx.$queryRaw<{ pid: number }[]>`select pg_backend_pid() as pid`;
    await prisma.$queryRaw`select pg_terminate_backend(${own?.pid}::int, 120000)`;
    await moorline.tasks.create({ taskId: "cut" }, within(tx));
  });
  await assert.rejects(cut, { code: "database_unavailable", retryable: true });

  const ended = await prisma.$transaction(async (tx) => within(tx));
  await assert.rejects(moorline.tasks.create({ taskId: "late" }, ended), {
    code: "database_error",
    message: /Transaction already closed/,
  });
});

await test("the client is refused in place of a transaction", () => {
  // @ts-expect-error A client is not a transaction.
  assert.throws(() => fromPrisma(prisma), { code: "invalid_input" });
  // @ts-expect-error Nor is an extended one.
  assert.throws(() => fromPrisma(prisma.$extends({})), { code: "invalid_input" });
});

await prisma.$disconnect();
await kit.close();
