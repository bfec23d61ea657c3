import { describe, expect, test } from "vitest";
import { routes, runsOf, sharedCommit, startSharing } from "./sharing.ts";
import { begin, eventually, sql } from "./support.ts";

/** A host's transaction that keeps the statements that it is given. */
async function beginCounted(url: string) {
  const { client, transaction } = await begin(url);
  const statements: string[] = [];
  const query = (text: string, json: string) => {
    statements.push(text);
    return transaction.query(text, json);
  };
  return { client, statements, options: { transaction: { query } } };
}

describe.each(routes)("%s", (route) => {
  test("a stale memory gives no wrong write, refusal or replay", async () => {
    const { node, other } = await startSharing(route);
    const first = await node.runs.start({ taskId: "t" });
    await other.runs.cancel(first.runId);
    const second = await node.runs.start({ taskId: "t", onBusy: "refuse" });
    expect(second).toMatchObject({ status: "running" });

    await other.runs.cancel(second.runId);
    await expect(node.runs.complete({ runId: second.runId, verdict: "done" })).rejects.toMatchObject({
      code: "not_accepted",
    });

    await node.tasks.update({ taskId: "t", assignee: "ada" });
    await other.tasks.update({ taskId: "t", assignee: "bob" });
    await node.tasks.update({ taskId: "t", assignee: "ada" });
    expect(await other.explain({ kind: "task", id: "t" })).toMatchObject({ assignee: "ada" });
  });

  test.each(["ours", "the host's"])(
    "an id that was pruned and made again is not taken for the one remembered, in a transaction of %s",
    async (whose) => {
      const { kit, node, other, url } = await startSharing(route);
      await node.tasks.create({ taskId: "t", assignee: "ada" });
      await sql(kit, "delete from @entities; delete from @journal");
      await other.tasks.create({ taskId: "t", assignee: "bob" });
      const host = whose === "ours" ? undefined : await beginCounted(url);
      await node.tasks.update({ taskId: "t", status: "blocked" }, host?.options);
      await host?.client.query("commit");
      expect(await other.explain({ kind: "task", id: "t" })).toMatchObject({ status: "blocked", assignee: "bob" });
    },
  );

  test("a host's transaction gets one statement when all is remembered", async () => {
    const { node, other, url } = await startSharing(route);
    await node.tasks.create({ taskId: "t" });
    const { client, statements, options } = await beginCounted(url);
    const { runId } = await node.runs.start({ taskId: "t" }, options);
    expect(statements).toEqual([expect.stringMatching(sharedCommit)]);
    expect(await runsOf(other, "t")).toEqual([]);
    await client.query("commit");
    expect(await runsOf(other, "t")).toEqual([runId]);
  });

  test("a step in a host's transaction has the time at which it got its lock", async () => {
    const { kit, node, url } = await startSharing(route);
    await node.tasks.create({ taskId: "t" });
    const [holder, host] = [await begin(url), await begin(url)];
    await holder.client.query(`select from ${kit.options.schema}.entities for update`);
    const started = node.runs.start({ taskId: "t" }, { transaction: host.transaction });
    const waiting = `select from pg_stat_activity where wait_event_type = 'Lock' and query like '%${kit.options.schema}%'`;
    await eventually(async () => expect(await sql(kit, waiting)).toHaveLength(1));
    const [before] = await sql(kit, "select @now_ms() as ms, pg_sleep(0.25)");
    await holder.client.query("rollback");
    await started;
    await host.client.query("commit");
    expect(
      await sql(kit, `select from @entities where kind = 'run' and created_ms > ${before!.ms} + 200`),
    ).toHaveLength(1);
  });

  test("a host's transaction is right when the memory is stale, and when it has changed the row itself", async () => {
    const { node, other, url } = await startSharing(route);
    await node.tasks.create({ taskId: "t" });
    const owner = await other.runs.start({ taskId: "t" });
    const { client, options } = await beginCounted(url);
    expect(await node.runs.start({ taskId: "t" }, options)).toMatchObject({ status: "queued" });
    // This remembers the task as it was committed, without that run.
    await node.explain({ kind: "task", id: "t" });
    await node.tasks.update({ taskId: "t", assignee: "ada" }, options);
    await client.query("commit");
    const task = await other.explain({ kind: "task", id: "t" });
    expect(task).toMatchObject({ ownerRunId: owner.runId, assignee: "ada" });
    await other.runs.cancel(owner.runId);
    expect((await other.list({ kind: "run", status: "running" })).items).toHaveLength(1);
  });

  test.each(["rollback", "rollback to savepoint part; commit"])("nothing is remembered after %s", async (ending) => {
    const { node, other, url } = await startSharing(route);
    await node.tasks.create({ taskId: "t" });
    const { client, options } = await beginCounted(url);
    await client.query("savepoint part");
    await node.runs.start({ taskId: "t" }, options);
    await client.query(ending);
    const { runId, status } = await node.runs.start({ taskId: "t" });
    expect([status, await runsOf(other, "t")]).toEqual(["running", [runId]]);
  });

  test("under REPEATABLE READ, a memory that is newer than the host's snapshot ends in a conflict", async () => {
    const { node, other, url } = await startSharing(route);
    await node.tasks.create({ taskId: "t" });
    const { client, options } = await beginCounted(url);
    await client.query("set transaction isolation level repeatable read; select");
    const { runId } = await node.runs.start({ taskId: "t" });
    await expect(node.runs.start({ taskId: "t" }, options)).rejects.toMatchObject({ code: "transaction_conflict" });
    await client.query("rollback");
    expect(await runsOf(other, "t")).toEqual([runId]);
  });
});
