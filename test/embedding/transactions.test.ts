import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { MoorlineError } from "../../src/index.ts";
import { createTestKit, type TestKit } from "../../src/testing/index.ts";
import { freshDatabase } from "../support/database.ts";
import { query } from "../support/query.ts";
import { type Client, clients, type HostTransaction } from "./clients.ts";

let url: string;
let kit: TestKit;

beforeAll(async () => {
  url = await freshDatabase();
  await query(url, "create table notes (text text)");
  kit = await createTestKit({ databaseUrl: url });
});
afterAll(() => kit.close());

const changeOfMind = new Error("the host changed its mind");

describe.each(Object.entries(clients))("in a transaction of %s", (tenant, connect) => {
  let client: Client;
  beforeAll(() => void (client = connect(url)));
  afterAll(() => client.close());

  const within = async (host: HostTransaction) => ({ tenant, transaction: await host.adapt() });
  const start = async (host: HostTransaction, taskId: string) => {
    await host.execute(`insert into notes values ('${tenant}/${taskId}')`);
    return kit.moorline.runs.start({ taskId, leases: [{ driver: "fake" }] }, await within(host));
  };
  const touch = async (host: HostTransaction, taskId: string, assignee: string) =>
    kit.moorline.tasks.update({ taskId, assignee }, await within(host));
  /** What others can see of the host's write, and of ours. */
  const visible = async (taskId: string) => ({
    notes: (await query(url, `select from notes where text = '${tenant}/${taskId}'`)).length,
    runs: (await kit.moorline.list({ kind: "run", taskId }, { tenant })).items.length,
  });

  test("the client's plugins and transforms leave a payload as it was", async () => {
    const input = { snake_case: '{"looks":"like JSON"}', list: ["[1]"] };
    const read = await client.transact(async (host) => {
      const { runId } = await kit.moorline.runs.start({ taskId: "payload", input }, await within(host));
      return kit.moorline.runs.input(runId, await within(host));
    });
    expect(read).toEqual(input);
  });

  test("a command commits with the host's own writes, and is acted on only then", async () => {
    await kit.quiet();
    const before = kit.driver.calls.length;
    const { runId } = await client.transact(async (host) => {
      const started = await start(host, "kept");
      expect(await kit.moorline.explain({ kind: "run", id: started.runId }, await within(host))).toMatchObject({
        taskId: "kept",
      });
      await kit.quiet();
      expect(await visible("kept")).toEqual({ notes: 0, runs: 0 });
      expect(kit.driver.calls).toHaveLength(before);
      return started;
    });
    await kit.moorline.waitFor({ kind: "run", id: runId, status: "running" }, { tenant });
    expect(await visible("kept")).toEqual({ notes: 1, runs: 1 });
  });

  test("a command that is rolled back causes nothing", async () => {
    await kit.quiet();
    const before = kit.driver.calls.length;
    const undone = client.transact((host) => start(host, "undone").then(() => Promise.reject(changeOfMind)));
    await expect(undone).rejects.toBe(changeOfMind);
    await kit.quiet();
    expect(await visible("undone")).toEqual({ notes: 0, runs: 0 });
    expect(kit.driver.calls).toHaveLength(before);
  });

  test("rolling back to a savepoint undoes only the commands inside it", async () => {
    await client.transact((outer) =>
      outer.savepoint(async (middle) => {
        await start(middle, "before");
        const undone = middle.savepoint((inner) => start(inner, "inside").then(() => Promise.reject(changeOfMind)));
        await expect(undone).rejects.toBe(changeOfMind);
        await start(middle, "after");
      }),
    );
    expect(await Promise.all(["before", "inside", "after"].map(visible))).toEqual([
      { notes: 1, runs: 1 },
      { notes: 0, runs: 0 },
      { notes: 1, runs: 1 },
    ]);
  });

  test("a refusal writes nothing, and leaves the transaction usable", async () => {
    const { runs } = kit.moorline;
    await client.transact(async (host) => {
      await start(host, "busy");
      const options = await within(host);
      await expect(runs.start({ taskId: "busy", onBusy: "refuse" }, options)).rejects.toMatchObject({
        code: "task_busy",
      });
      await expect(runs.start({ taskId: "orphan", parentTaskId: "none" }, options)).rejects.toMatchObject({
        code: "not_found",
      });
      await expect(runs.start({ taskId: "nul\0" }, options)).rejects.toMatchObject({ code: "invalid_input" });
      await start(host, "later");
    });
    expect(await Promise.all(["busy", "later"].map(visible))).toEqual([
      { notes: 1, runs: 1 },
      { notes: 1, runs: 1 },
    ]);
    await expect(kit.moorline.explain({ kind: "task", id: "orphan" }, { tenant })).rejects.toMatchObject({
      code: "not_found",
    });
  });

  test("JSON and Unicode come back as they went in", async () => {
    const taskId = `tâche 任务 🚢 'q' "d" \\ $1 ?`;
    const input = {
      snake_case: { camelCase: [1, 2 ** 53 - 1, -0.1, null, true, [], {}] },
      text: "e\u0301 é 👩‍👩‍👧 \u202e \0 \ud800 \\u0000",
      json: '{"a":1}',
      time: "2030-01-01T00:00:00Z",
    };
    const { runs } = kit.moorline;
    const runId = await client.transact(async (host) => {
      const { runId } = await runs.start({ taskId, input }, await within(host));
      await runs.complete({ runId, verdict: "done", output: input.json }, await within(host));
      expect(await runs.input(runId, await within(host))).toStrictEqual(input);
      return runId;
    });
    expect(await runs.input(runId, { tenant })).toStrictEqual(input);
    expect(await runs.output(runId, { tenant })).toBe(input.json);
    expect(await kit.moorline.explain({ kind: "run", id: runId }, { tenant })).toMatchObject({ taskId });
  });

  test("commands sent at once take turns", async () => {
    const answers = await client.transact((host) =>
      Promise.all([1, 2, 3].map(async () => kit.moorline.runs.start({ taskId: "crowded" }, await within(host)))),
    );
    expect(answers.map(({ status }) => status)).toEqual(["running", "queued", "queued"]);
  });

  test("a deadlock is a retryable conflict for one side, and the other commits", async () => {
    for (const taskId of ["left", "right"]) await kit.moorline.tasks.create({ taskId }, { tenant });
    const holding = { left: Promise.withResolvers<void>(), right: Promise.withResolvers<void>() };
    const cross = (first: "left" | "right", second: "left" | "right") =>
      client.transact(async (host) => {
        await host.execute("set local deadlock_timeout = '20ms'");
        await touch(host, first, first);
        holding[first].resolve();
        await holding[second].promise;
        await touch(host, second, first);
      });
    const outcomes = await Promise.allSettled([cross("left", "right"), cross("right", "left")]);
    const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
    expect(errors).toEqual([expect.any(MoorlineError)]);
    expect(errors[0]).toMatchObject({
      code: "transaction_conflict",
      retryable: true,
      message: expect.stringContaining("deadlock"),
    });
  });

  test("a serialization failure is a retryable conflict, and the retry succeeds", async () => {
    const taskId = "contested";
    await kit.moorline.tasks.create({ taskId }, { tenant });
    const attempt = (meanwhile: () => unknown) =>
      client.transact(async (host) => {
        await host.execute("set transaction isolation level serializable");
        await host.execute("select 1");
        await meanwhile();
        return touch(host, taskId, "host");
      });
    const rival = () => kit.moorline.tasks.update({ taskId, assignee: "rival" }, { tenant });
    await expect(attempt(rival)).rejects.toMatchObject({ code: "transaction_conflict", retryable: true });
    await attempt(() => {});
    expect(await kit.moorline.explain({ kind: "task", id: taskId }, { tenant })).toMatchObject({ assignee: "host" });
  });

  test("the host's statement timeout is no conflict, though it has the SQLSTATE of a cancelled statement", async () => {
    await kit.moorline.tasks.create({ taskId: "slow" }, { tenant });
    await client.transact(async (holder) => {
      await touch(holder, "slow", "holder");
      const impatient = client.transact(async (host) => {
        await host.execute("set local statement_timeout = '200ms'");
        await touch(host, "slow", "impatient");
      });
      await expect(impatient).rejects.toMatchObject({
        code: "database_error",
        message: expect.stringContaining("statement timeout"),
      });
    });
  });

  test("the pool is refused in place of a transaction", async () => {
    await expect(client.adaptPool()).rejects.toMatchObject({ code: "invalid_input" });
  });
});
