import { describe, expect, onTestFinished, test, vi } from "vitest";
import { routes, runsOf, sharedCommit, startSharing } from "./sharing.ts";
import { begin, eventually, sql } from "./support.ts";

const tasks = ["a", "b", "c", "d", "e", "f"];

describe.each(routes)("%s", (route) => {
  test("commands that wait together share a commit, and a lone one waits for nothing", async () => {
    const { kit, proxy, node, jam } = await startSharing(route);
    const jammed = await jam();
    const started = Promise.all(tasks.map((taskId) => node.runs.start({ taskId })));
    await jammed.open();
    await started;
    expect(
      await sql(kit, "select count(*)::int as runs from @entities where kind = 'run' group by xmin::text"),
    ).toEqual([{ runs: tasks.length }]);

    // With the timers stopped, any wait for company would last for ever.
    vi.useFakeTimers({ toFake: ["setTimeout", "setInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    proxy.reset();
    await node.tasks.update({ taskId: "a", assignee: "ada" });
    vi.useRealTimers();
    expect(proxy.statements).toEqual([expect.stringMatching(sharedCommit)]);
  });

  test("one bad command in a batch fails alone", async () => {
    const { kit, node, other, jam } = await startSharing(route);
    await sql(kit, "alter table @entities add check (id <> 'c')");
    const jammed = await jam();
    const answers = Promise.allSettled(tasks.map((taskId) => node.runs.start({ taskId })));
    await jammed.open();
    expect(await answers).toMatchObject(
      tasks.map((id) => (id === "c" ? { reason: { code: "database_error" } } : { status: "fulfilled" })),
    );
    for (const id of tasks) expect(await runsOf(other, id)).toHaveLength(id === "c" ? 0 : 1);
  });

  test.each(["before it ran", "after it ran", "and it arrives after it was given up"] as const)(
    "when a shared commit's connection is lost %s, each command gets its true answer, once",
    async (when) => {
      const { proxy, node, other, jam } = await startSharing(route);
      const { gate, untilQueued, release } = await jam();
      const started = Promise.all(tasks.map((taskId) => node.runs.start({ taskId })));
      await untilQueued();
      // So one step in the commit is refused.
      const rival = await other.runs.start({ taskId: "c" });
      if (when === "and it arrives after it was given up") {
        await release();
        const late = await gate.next();
        late.hangUp();
        const retry = await gate.next();
        await late.pass();
        gate.open();
        await retry.pass();
      } else {
        gate.open();
        await Promise.all([proxy.cutAt(sharedCommit, when === "before it ran" ? "before" : "after"), release()]);
      }
      const answers = await started;
      for (const [index, id] of tasks.entries()) {
        const { runId, ...answer } = answers[index]!;
        expect(answer).toEqual({ status: id === "c" ? "queued" : "running", replayed: false });
        expect(await runsOf(other, id)).toEqual(id === "c" ? [runId, rival.runId] : [runId]);
      }
    },
  );

  test("a step is taken again if a row that it only read has changed", async () => {
    const { proxy, node, other } = await startSharing(route);
    await other.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
    const gate = proxy.gate(sharedCommit);
    const started = node.runs.start({ taskId: "t", sourceId: "app" }).catch((error: unknown) => error);
    const held = await gate.next();
    await other.sources.delete("app");
    gate.open();
    await held.pass();
    expect(await started).toMatchObject({ code: "not_found" });
    expect((await other.list({ kind: "workspace" })).items).toEqual([]);
  });

  test.each([
    ["commit", { code: "not_found" }],
    ["rollback", { status: "queued" }],
  ])("a step that read a row which a host has locked waits for its %s, and delays no other", async (ending, answer) => {
    const { proxy, node, other, url } = await startSharing(route);
    await other.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
    const { client, transaction } = await begin(url);
    await other.sources.delete("app", { transaction });
    const started = node.runs.start({ taskId: "t", sourceId: "app" }).catch((error: unknown) => error);
    await eventually(() => expect(proxy.statements).toContainEqual(expect.stringContaining("lock_entities")));
    await node.runs.start({ taskId: "neighbour" });
    expect(await runsOf(other, "t")).toEqual([]);
    await client.query(ending);
    expect(await started).toMatchObject(answer);
  });

  test("a step that was decided before a hook was declared is decided again, and the hook is called", async () => {
    const { kit, proxy, node } = await startSharing(route);
    const gate = proxy.gate(sharedCommit);
    const started = node.runs.start({ taskId: "t" });
    const held = await gate.next();
    const onRunStarted = vi.fn();
    await kit.startNode({ supervise: true, hooks: { onRunStarted } });
    gate.open();
    await held.pass();
    const { runId } = await started;
    await kit.quiet();
    expect(onRunStarted.mock.calls).toMatchObject([[{ runId }, {}]]);
  });

  test("a step that was decided before a restore was declared takes no claim, and begins no call", async () => {
    const { kit, proxy, node, other } = await startSharing(route, { supervise: true });
    await kit.quiet();
    // The node must not learn of the restore from a scan.
    const scans = proxy.gate(/claim_in_turn/);
    await other.settings.setRestoring(true);
    const { runId } = await node.runs.start({ taskId: "t", leases: [{ driver: "fake" }] });
    expect(await sql(kit, "select is_called as claimed from @epochs")).toEqual([{ claimed: false }]);
    scans.open();
    await kit.quiet();
    expect(kit.driver.calls).toEqual([]);
    await other.settings.setRestoring(false);
    await node.waitFor({ kind: "run", id: runId, status: "running" });
  });
});
