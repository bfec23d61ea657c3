import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { startKit } from "./support/kit.ts";

const agent = fileURLToPath(new URL("../src/demo/agent.ts", import.meta.url));

test("a hosted run gets a workspace and a lease, and both are given back", async () => {
  const kit = await startKit();
  const { moorline, driver, provider } = kit;
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const { runId } = await moorline.runs.start({
    taskId: "t",
    sourceId: "app",
    leases: [{ driver: "fake" }],
    disposition: "destroy",
  });
  await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  await moorline.runs.complete({ runId, verdict: "done" });
  await kit.quiet();
  expect(await moorline.explain({ kind: "run", id: runId })).toMatchObject({
    status: "succeeded",
    leases: [{ status: "released", resource: "destroyed" }],
  });
  await kit.advance("1 day");
  expect(driver.resources.size).toBe(0);
  expect(provider.calls.map(({ operation }) => operation)).toEqual(["prepare", "finalize", "inspect", "remove"]);
  expect(await moorline.status()).toMatchObject({
    counts: { task: { done: 1 }, workspace: { removed: 1 } },
    stuck: [],
  });
  await kit.advance("40 days");
  expect((await moorline.list({ kind: "run" })).items).toEqual([]);
});

test("a run yields to its monitor, and a successor is woken with the notes", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  const { runId } = await moorline.runs.start({ taskId: "t" });
  const monitor = { nextCheckAt: new Date(Date.now() + 3_600_000).toISOString(), notes: "check CI" };
  await moorline.tools.call({ runId, name: "set_task_monitor", arguments: { idempotencyKey: "k", monitor } });
  await moorline.tools.call({ runId, name: "complete_run", arguments: { verdict: "yielded" } });
  expect(await moorline.explain({ kind: "run", id: runId })).toMatchObject({ decision: "scheduled_monitor_waiting" });
  await kit.advance("1h");
  const { ownerRunId } = await moorline.explain({ kind: "task", id: "t" });
  expect(await moorline.explain({ kind: "run", id: ownerRunId! })).toMatchObject({ wake: { notes: "check CI" } });
});

test("a command runs in a local sandbox", async () => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "t", command: ["sh", "-c", "echo hello; exit 3"] });
  expect(await moorline.waitFor({ kind: "run", id: runId })).toMatchObject({ status: "failed", exitCode: 3 });
  expect((await moorline.runs.log({ runId })).text).toBe("hello\n");
});

test("a second run is answered by the agent that the first left warm", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  const ask = async () => {
    const { runId } = await moorline.runs.start({
      taskId: "t",
      command: [process.execPath, agent],
      acp: { prompt: "pid" },
      leases: [{ driver: "local", policy: "reuse_by_workspace" }],
      disposition: "keep_running",
    });
    const run = await moorline.waitFor({ kind: "run", id: runId, status: "succeeded" });
    return { run, pid: /\d{2,}/.exec((await moorline.runs.log({ runId })).text)?.[0] };
  };
  const [first, second] = [await ask(), await ask()];
  expect(second.run.handedOverFrom).toBe(first.run.id);
  expect(second.pid).toBe(first.pid);
  await kit.advance("10 minutes");
  expect(await moorline.explain({ kind: "run", id: second.run.id })).toMatchObject({
    leases: [{ resource: "stopped" }],
  });
});
