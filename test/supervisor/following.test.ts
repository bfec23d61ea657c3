import { expect, onTestFinished, test } from "vitest";
import type { Change, Moorline } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import {
  begin,
  countFromRest,
  eventually,
  finish,
  lull,
  sql,
  start,
  startProxiedKit,
  startRunning,
} from "./support.ts";

async function follow(moorline: Moorline) {
  const changes: Change[] = [];
  const stopper = new AbortController();
  const following = (async () => {
    for await (const change of moorline.follow({ signal: stopper.signal })) changes.push(change);
  })();
  const stop = () => {
    stopper.abort();
    return following;
  };
  onTestFinished(stop);
  await eventually(() => expect(changes[0]).toEqual({ type: "resync" }));
  return { changes, stop };
}

test("waitFor sends nothing while it waits, and hears of a change made by another node", async () => {
  const { kit, proxy, client } = await startProxiedKit({ supervise: false });
  const { runId } = await client.runs.start({ taskId: "t" });
  const ended = kit.moorline.waitFor({ kind: "run", id: runId });
  await eventually(async () => expect(await sql(kit, "select from @entities where watched")).toHaveLength(1));
  await countFromRest(kit, proxy);
  await client.runs.start({ taskId: "unrelated" });
  await sql(kit, "select pg_sleep(1.2)");
  expect(proxy.statements).toEqual([]);
  await finish(client, { runId });
  expect(await ended).toMatchObject({ status: "succeeded" });
});

test("waitFor hears of a change that was written before it began and commits after", async () => {
  const { moorline } = await startKit({ supervise: false });
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const { client: host, transaction } = await begin();
  await moorline.runs.cancel(runId, { transaction });
  const ended = moorline.waitFor({ kind: "run", id: runId });
  await lull();
  await host.query("commit");
  expect(await ended).toMatchObject({ status: "cancelled" });
});

test("waitFor outlasts a lost connection, and finds what happened meanwhile", async () => {
  const { kit, proxy, client } = await startProxiedKit({ supervise: false });
  const { runId } = await client.runs.start({ taskId: "t" });
  const ended = kit.moorline.waitFor({ kind: "run", id: runId });
  await eventually(async () => expect(await sql(kit, "select from @entities where watched")).toHaveLength(1));
  await countFromRest(kit, proxy);
  proxy.setDown(true);
  await finish(client, { runId });
  await eventually(() => expect(proxy.refused).toBeGreaterThan(2));
  proxy.setDown(false);
  expect(await ended).toMatchObject({ status: "succeeded" });
});

test("a follower is told its own tenant's committed changes in order, and reads nothing for them", async () => {
  const { kit, proxy, client } = await startProxiedKit({ supervise: false });
  const { changes, stop } = await follow(kit.moorline);
  await countFromRest(kit, proxy);
  const { client: host, transaction } = await begin();
  await client.tasks.create({ taskId: "rolled back" }, { transaction });
  await host.query("rollback");
  await client.tasks.create({ taskId: "theirs" }, { tenant: "other" });
  await client.tasks.create({ taskId: "t" });
  await client.tasks.update({ taskId: "t", status: "done" });

  const told = ["todo", "done"].map((status) => ({ type: "change", kind: "task", id: "t", status }));
  await eventually(() => expect(changes.filter(({ type }) => type === "change")).toEqual(told));
  expect(proxy.statements).toEqual([]);
  await stop();
  expect(await sql(kit, "select name from @settings where name like 'follower/%'")).toEqual([]);
});

test("a follower is told of what actors do", async () => {
  const { moorline } = await startKit();
  const { changes } = await follow(moorline);
  const { leaseId: id } = await startRunning(moorline, "t");
  await eventually(() => expect(changes).toContainEqual({ type: "change", kind: "lease", id, status: "active" }));
});

test("a follower hears of a transaction that was open when it began", async () => {
  const { moorline } = await startKit({ supervise: false });
  const { client: host, transaction } = await begin();
  await start(moorline, "t", {}, { transaction });
  const { changes } = await follow(moorline);
  await host.query("commit");
  await eventually(() => expect(changes.length).toBeGreaterThan(1));
});

test("a follower is told to read afresh after its connection was lost", async () => {
  const { kit, proxy } = await startProxiedKit({ supervise: false });
  const { changes } = await follow(kit.moorline);
  await countFromRest(kit, proxy);
  changes.length = 0;
  proxy.setDown(true);
  proxy.setDown(false);
  await eventually(() => expect(changes).toContainEqual({ type: "resync" }));
});
