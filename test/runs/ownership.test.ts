import { expect, test } from "vitest";
import type { MoorlineError } from "../../src/index.ts";
import { refusal, type Scenario, type Start, scenario } from "./scenario.ts";

async function fiftyStarts(s: Scenario, input: Start) {
  const nodes = [s.api, await s.kit.startNode()];
  const starts = Array.from({ length: 50 }, (_, n) => nodes[n % 2]!.runs.start({ taskId: "t", ...input }));
  const outcomes = await Promise.allSettled(starts);
  return {
    accepted: outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? outcome.value : [])),
    refused: outcomes.flatMap((outcome) =>
      outcome.status === "rejected" ? (outcome.reason as MoorlineError).code : [],
    ),
  };
}

test("a task made by its first run is in progress, and assigned to that run's agent", async () => {
  const s = await scenario();
  const run = await s.start({ agent: "ada" });
  expect(await s.task()).toMatchObject({ status: "in_progress", assignee: "ada", ownerRunId: run });
});

test("of fifty starts from two nodes, one owns the task and the rest queue", async () => {
  const s = await scenario();
  const { accepted } = await fiftyStarts(s, {});
  expect(accepted.filter(({ status }) => status === "running").map(({ runId }) => runId)).toEqual([await s.owner()]);
  expect((await s.api.status()).counts.run).toEqual({ running: 1, queued: 49 });
});

test("of fifty starts that will not queue, one owns the task and the rest leave no trace", async () => {
  const s = await scenario();
  const { accepted, refused } = await fiftyStarts(s, { onBusy: "refuse" });
  expect(refused).toEqual(Array(49).fill("task_busy"));
  expect((await s.task()).runs).toEqual([{ id: accepted[0]?.runId, status: "running" }]);
});

test("fifty starts with one key give one run", async () => {
  const s = await scenario();
  const { accepted } = await fiftyStarts(s, { key: "k", onBusy: "refuse" });
  expect(accepted.map(({ runId }) => runId)).toEqual(Array(50).fill(await s.owner()));
  expect(accepted.filter(({ replayed }) => !replayed)).toHaveLength(1);
});

test("a start key gives its run after that has ended, and means nothing to another task or tenant", async () => {
  const s = await scenario();
  const runId = await s.finish({ key: "k" });
  expect(await s.api.runs.start({ taskId: "t", key: "k" })).toEqual({ runId, status: "succeeded", replayed: true });
  expect(await s.api.runs.start({ taskId: "u", key: "k" })).toMatchObject({ replayed: false });
  expect(await s.api.runs.start({ taskId: "t", key: "k" }, { tenant: "acme" })).toMatchObject({ replayed: false });
});

test("queued runs get the task in the order in which they came, less those that were cancelled", async () => {
  const s = await scenario();
  const [first, second, third, fourth] = [await s.start(), await s.start(), await s.start(), await s.start()];
  await s.cancel(second);
  expect(await s.owner()).toBe(first);
  await s.complete(first);
  expect(await s.owner()).toBe(third);
  await s.fail(third);
  expect(await s.owner()).toBe(fourth);
});

test.for<[string, string, (s: Scenario, run: string) => Promise<unknown>]>([
  ["a result", "succeeded", (s, run) => s.complete(run)],
  ["a result that is a failure", "failed", (s, run) => s.complete(run, { status: "failed", verdict: "blocked" })],
  ["a failure with no result", "failed", (s, run) => s.fail(run)],
  ["a cancel", "cancelled", (s, run) => s.cancel(run)],
  ["its deadline", "timed_out", (s) => s.advance("1h")],
  [
    "an export that fails for good",
    "failed",
    (s, run) => {
      s.provider.faults.fail("finalize", "credential_unavailable");
      return s.complete(run);
    },
  ],
])("a run that ends by %s frees its task in the same transaction", async ([, status, end]) => {
  const s = await scenario();
  const run = await s.start({ sourceId: "app", deadline: "1h" });
  await end(s, run);
  expect(await s.run(run)).toMatchObject({ status });
  expect(await s.owner()).toBeNull();
  // `xmin` is the transaction that last wrote a row.
  expect(await s.sql("select distinct xmin::text from $schema.entities where kind in ('run', 'task')")).toHaveLength(1);
});

test("a run with a result keeps its task until its finalization has committed", async () => {
  const s = await scenario();
  const run = await s.start({ sourceId: "app" });
  const exporting = s.provider.faults.pause("finalize");
  await s.complete(run);
  expect(await s.run(run)).toMatchObject({ status: "running", phase: "workspace_finalizing" });
  expect(await s.owner()).toBe(run);
  exporting.resume();
  await s.kit.quiet();
  expect(await s.run(run)).toMatchObject({ status: "succeeded", phase: "committed" });
});

test("a queued run that never starts expires, after its own limit or a day", async () => {
  const s = await scenario();
  const [owner, hasty, patient] = [await s.start(), await s.start({ queueTimeout: "1h" }), await s.start()];
  await s.advance("23h");
  expect(await s.run(hasty)).toMatchObject({ status: "timed_out", reason: "queue_expired" });
  expect(await s.run(patient)).toMatchObject({ status: "queued", wait: { fix: "moorline task t --release" } });
  await s.advance("1h");
  expect(await s.run(patient)).toMatchObject({ status: "timed_out", reason: "queue_expired" });
  await s.complete(owner);
  expect(await s.owner()).toBeNull();
});

test("an operator releases a task from a stuck run, and that is journalled", async () => {
  const s = await scenario();
  const [stuck, next] = [await s.start(), await s.start()];
  expect(await s.api.tasks.release("t")).toMatchObject({ ownerRunId: next });
  expect(await s.events("task", "t")).toContain("release");
  await s.fail(stuck);
  expect(await s.owner()).toBe(next);
  await s.complete(next);
  expect(await refusal(s.api.tasks.release("t"))).toBe("not_accepted: no run owns task t");
});

test("cancelling a task cancels its queue, and its owner's result does not revive it", async () => {
  const s = await scenario();
  const [owner, queued] = [await s.start(), await s.start()];
  await s.api.tasks.update({ taskId: "t", status: "cancelled" });
  await s.complete(owner, { verdict: "needs_review" });
  expect(await s.task()).toMatchObject({
    status: "cancelled",
    runs: [
      { id: owner, status: "succeeded" },
      { id: queued, status: "cancelled" },
    ],
  });
});
