import { describe, expect, onTestFinished, test } from "vitest";
import { serve } from "../../chaos/link.ts";
import { spawnNode } from "../../chaos/node.ts";
import type { TestKit } from "../../src/testing/index.ts";
import { routes, sharedCommit, startSharing } from "./sharing.ts";
import {
  callsOf,
  claimOn,
  countFromRest,
  eventually,
  finish,
  leaseOf,
  sql,
  start,
  untilReleased,
  untilRunning,
} from "./support.ts";

/** How many transactions last wrote these rows. */
async function writersOf(kit: TestKit, ...rows: string[]): Promise<number> {
  const selects = rows.map((from) => `(select xmin::text from ${from})`);
  const found = await sql<{ xmin: string }>(kit, selects.join(" union all "));
  expect(found).toHaveLength(rows.length);
  return new Set(found.map(({ xmin }) => xmin)).size;
}

describe.each(routes)("%s", (route) => {
  test("a claim is taken in the write that makes its work, and lease.ready arrives in the one that stores the answer", async () => {
    const { kit, node } = await startSharing(route, { supervise: true, claimTtl: "1 hour" });
    const acquire = kit.driver.faults.pause("acquire");
    const runId = await start(node, "t");
    await acquire.reached;
    expect(await writersOf(kit, "@entities where kind = 'lease'", "@schedule where node is not null")).toBe(1);

    acquire.resume();
    await kit.quiet();
    const [{ event, version }] = (await node.journal({ kind: "run", id: runId })).items as [
      { event: string; version: number },
    ];
    expect(event).toBe("lease.ready");
    const [answer, news] = ["event->>'type' = 'acquire.done'", `kind = 'run' and version = ${version}`];
    expect(await writersOf(kit, `@journal where ${answer}`, `@journal where ${news}`)).toBe(1);
  });

  test("a node at rest takes over such a claim after kill -9, with no other wake", async () => {
    const { kit, proxy, other, url } = await startSharing(route, { supervise: false });
    await kit.startNode({ supervise: true, providers: [], databaseUrl: proxy.url });
    const { driver, provider } = kit;
    const served = await serve({ driver, provider });
    const { schema, dataDir, listenUrl } = kit.options;
    const options = { databaseUrl: url, listenUrl, schema, dataDir, claimTtl: "1s" };
    const doomed = spawnNode({ options, port: served.port, contract: provider.contract });
    onTestFinished(() => doomed.kill().then(() => served.close()));
    await doomed.ready;

    // Only the doomed node can prepare the workspace, and the step after that makes the lease.
    await other.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
    const acquire = driver.faults.pause("acquire");
    const runId = await start(other, "t", { sourceId: "app" });
    await acquire.reached;
    expect(JSON.parse((await claimOn(kit, await leaseOf(other, runId)))!.node!).pid).not.toBe(process.pid);
    await doomed.kill();
    await untilRunning(other, runId);
    expect(callsOf(kit)).toEqual(["acquire", "acquire"]);
  });

  test("a waiter hears of a local commit with no query, and of a remote one too", async () => {
    const { kit, proxy, node, other } = await startSharing(route, { supervise: true, claimTtl: "1 hour" });
    const isMarked = () =>
      eventually(async () => expect(await sql(kit, "select from @entities where watched")).toHaveLength(1));
    await other.tasks.create({ taskId: "t" });
    const blocked = node.waitFor({ kind: "task", id: "t", status: "blocked" });
    await isMarked();
    await other.tasks.update({ taskId: "t", status: "blocked" });
    expect(await blocked).toMatchObject({ status: "blocked" });

    const acquire = kit.driver.faults.pause("acquire");
    const runId = await start(node, "u");
    const running = untilRunning(node, runId);
    await acquire.reached;
    await countFromRest(kit, proxy);
    // From here no read would be answered.
    const reads = proxy.gate(/read_entities/);
    acquire.resume();
    expect(await running).toMatchObject({ status: "running", leases: [{ status: "active" }] });
    reads.open();
  });

  test("a whole run takes at most 10 statements alone", async () => {
    const { kit, proxy, node } = await startSharing(route, { supervise: true, claimTtl: "1 hour" });
    const wholeRun = async (taskId: string) => {
      const runId = await start(node, taskId);
      const { leases } = await untilRunning(node, runId);
      await finish(node, { runId });
      await untilReleased(node, leases[0]!.id);
    };
    await wholeRun("first");
    await countFromRest(kit, proxy);
    await wholeRun("second");
    expect(proxy.statements.length, proxy.statements.join("\n")).toBeLessThanOrEqual(10);
    expect(proxy.statements.filter((text) => sharedCommit.test(text))).toHaveLength(4);
  });
});
