import { expect, test, vi } from "vitest";
import type { Hooks } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";

const hook = <Name extends keyof Hooks>() => vi.fn<NonNullable<Hooks[Name]>>();

test("a hook that throws is told again, under the same delivery id, until it returns", async () => {
  const onRunEnded = hook<"onRunEnded">().mockRejectedValueOnce(new Error("not now"));
  const kit = await startKit({ hooks: { onRunEnded } });
  const client = await kit.startNode({ supervise: false, hooks: undefined });
  const { runId } = await client.runs.start({ taskId: "t" }, { tenant: "acme" });
  await client.runs.complete({ runId, verdict: "done" }, { tenant: "acme" });
  await kit.quiet();
  await kit.advance("1 hour");
  await kit.advance("1 hour");
  const { deliveryId } = onRunEnded.mock.calls[0]![1];
  const delivery = [
    { runId, taskId: "t", status: "succeeded" },
    expect.objectContaining({ tenant: "acme", deliveryId }),
  ];
  expect(onRunEnded.mock.calls).toEqual([delivery, delivery]);
});

test("a hook that a restart cuts short is aborted, and told again", async () => {
  const entered = Promise.withResolvers<AbortSignal>();
  const onRunStarted = hook<"onRunStarted">().mockImplementationOnce((_, { signal }) => {
    entered.resolve(signal);
    return new Promise(() => {});
  });
  const kit = await startKit({ hooks: { onRunStarted } });
  const { runId } = await kit.moorline.runs.start({ taskId: "t" });
  const signal = await entered.promise;
  await kit.restart();
  expect(signal.aborted).toBe(true);
  await kit.quiet();
  await kit.advance("1 hour");
  expect(onRunStarted.mock.calls.map(([notice]) => notice.runId)).toEqual([runId, runId]);
});

test.each([
  ["in_review", "in_review"],
  [null, "in_progress"],
] as const)("an arbiter that answers %s leaves the task %s", async (answer, status) => {
  const arbiter = hook<"arbiter">().mockReturnValue(answer);
  const { moorline } = await startKit({ hooks: { arbiter } });
  const { runId } = await moorline.runs.start({ taskId: "t" });
  await moorline.runs.complete({ runId, verdict: "done" });
  await moorline.waitFor({ kind: "run", id: runId, status: "succeeded" });
  expect(arbiter.mock.calls[0]?.[0]).toEqual({ runId, taskId: "t", verdict: "done", proposed: "done" });
  expect(await moorline.explain({ kind: "task", id: "t" })).toMatchObject({ status });
});

test("an arbiter that fails decides nothing, and is asked again", async () => {
  let working = false;
  const kit = await startKit({ hooks: { arbiter: () => (working ? "in_review" : Promise.reject(new Error("down"))) } });
  const task = () => kit.moorline.explain({ kind: "task", id: "t" });
  const { runId } = await kit.moorline.runs.start({ taskId: "t" });
  await kit.moorline.runs.complete({ runId, verdict: "done" });
  await kit.quiet();
  expect(await task()).toMatchObject({ status: "in_progress", ownerRunId: runId });
  working = true;
  await kit.advance("1 hour");
  expect(await task()).toMatchObject({ status: "in_review", ownerRunId: null });
});
