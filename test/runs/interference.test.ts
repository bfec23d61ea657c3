import { expect, test, vi } from "vitest";
import { startKit } from "../support/kit.ts";

test("a node from before a hook was added leaves that hook's deliveries to a node that has it", async () => {
  const kit = await startKit({ hooks: {} });
  const onRunEnded = vi.fn();
  const newer = await kit.startNode({ hooks: { onRunEnded } });
  await newer.node.drain();
  const { runId } = await kit.moorline.runs.start({ taskId: "t" });
  await kit.moorline.runs.complete({ runId, verdict: "done" });
  await kit.quiet();
  expect((await kit.moorline.status()).counts.errand).toEqual({ pending: 1 });

  await newer.node.resume();
  await kit.quiet();
  expect(onRunEnded).toHaveBeenCalledOnce();
});

test("a run whose export never answers can be cancelled, and its lease is stopped and kept", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  await moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  const leases = [{ driver: "fake" }];
  const { runId } = await moorline.runs.start({ taskId: "t", sourceId: "app", leases, disposition: "destroy" });
  await kit.quiet();
  kit.provider.faults.pause("finalize");
  await moorline.runs.complete({ runId, verdict: "done" });
  await moorline.runs.cancel(runId);
  await kit.quiet();
  expect(await moorline.explain({ kind: "run", id: runId })).toMatchObject({
    phase: "terminal_failure",
    leases: [{ status: "failed", resource: "stopped" }],
  });
});

test("a result that arrives while a run is being cancelled does not undo the cancel", async () => {
  const { moorline } = await startKit();
  const { runId } = await moorline.runs.start({ taskId: "t", command: ["sh", "-c", "echo up; exec sleep 600"] });
  for await (const { text } of moorline.runs.followLog({ runId })) if (text !== "") break;
  await moorline.node.drain();
  await moorline.runs.cancel(runId);
  await expect(moorline.runs.complete({ runId, verdict: "done" })).rejects.toMatchObject({ code: "not_accepted" });
  await moorline.node.resume();
  expect(await moorline.waitFor({ kind: "run", id: runId })).toMatchObject({ status: "cancelled" });
});

test("a task with the longest id is woken with a key that starts a run", async () => {
  const keys: string[] = [];
  const kit = await startKit({ hooks: { onWake: ({ startKey }) => keys.push(startKey) } });
  const taskId = "t".repeat(240);
  await kit.moorline.tasks.create({ taskId, status: "in_progress", assignee: "default" });
  await kit.moorline.monitors.set({ taskId, key: "k", in: "1h", notes: "look" });
  await kit.advance("1h");
  expect(keys).toHaveLength(1);
  expect(await kit.moorline.runs.start({ taskId, key: keys[0] })).toMatchObject({ status: "running" });
});

test.each([
  ["https://ghp_abc@example.com/o/r.git", false],
  ["https://me:secret@example.com/o/r.git", false],
  ["me:secret@example.com:o/r.git", false],
  ["https://me@example.com/o/r.git", true],
  ["git@example.com:o/r.git", true],
])("the repository %s is stored: %s", async (repository, stored) => {
  const { moorline } = await startKit();
  const defined = moorline.sources.define({ sourceId: "app", provider: "fake", repository });
  if (stored) await expect(defined).resolves.toMatchObject({ changed: true });
  else await expect(defined).rejects.toMatchObject({ code: "invalid_input" });
});

test("a monitor that is set a moment ahead is not refused for the time that setting it takes", async () => {
  const { moorline } = await startKit({ supervise: false });
  await moorline.tasks.create({ taskId: "t", status: "in_progress", assignee: "default" });
  for (const key of ["a", "b", "c", "d", "e"]) {
    expect(await moorline.monitors.set({ taskId: "t", key, in: 1, notes: "look" })).toMatchObject({ replayed: false });
  }
});
