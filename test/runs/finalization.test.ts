import { describe, expect, test, vi } from "vitest";
import type { Hooks } from "../../src/index.ts";
import { always, callsOf, operations, refusal, type Start, scenario } from "./scenario.ts";

const equipped: Start = { sourceId: "app", leases: [{ driver: "fake" }], disposition: "destroy" };
const arbiterOf = (decide: NonNullable<Hooks["arbiter"]>) => vi.fn(decide);

describe("a result", () => {
  test("is replayed when it is reported again, in whatever order its keys come", async () => {
    const s = await scenario();
    const run = await s.finish({}, { output: { a: 1, b: 2 } });
    const before = await s.dump();
    expect(await s.complete(run, { output: { b: 2, a: 1 } })).toMatchObject({ status: "succeeded", replayed: true });
    expect(await s.dump()).toBe(before);
  });

  test("conflicts with any other, while it is being finalized and afterwards", async () => {
    const s = await scenario();
    const exporting = s.provider.faults.pause("finalize");
    const run = await s.finish(equipped, { output: "first" });
    const others = [
      { output: "second" },
      { verdict: "blocked" },
      { status: "failed" },
      { disposition: "destroy" },
    ] as const;
    for (const moveOn of [exporting.resume, () => {}]) {
      for (const other of others) {
        expect(await refusal(s.complete(run, { output: "first", ...other }))).toMatch(
          /^conflict: .* a different result/,
        );
      }
      moveOn();
      await s.kit.quiet();
    }
    expect(await s.api.runs.output(run)).toBe("first");
  });

  test("is accepted once, when two nodes report different ones at the same time", async () => {
    const s = await scenario();
    const nodes = [s.api, await s.kit.startNode()];
    const runId = await s.start();
    const outcomes = await Promise.allSettled(
      Array.from({ length: 10 }, (_, output) => nodes[output % 2]!.runs.complete({ runId, verdict: "done", output })),
    );
    const winners = outcomes.flatMap(({ status }, output) => (status === "fulfilled" ? output : []));
    expect(winners).toEqual([await s.api.runs.output(runId)]);
  });

  test("makes no second decision when it is finalized again", async () => {
    const arbiter = arbiterOf(({ proposed }) => proposed);
    const s = await scenario({ hooks: { arbiter } });
    const run = await s.finish(equipped);
    await s.api.tasks.update({ taskId: "t", status: "todo" });
    await s.retry("run", run);
    expect(callsOf(s.provider, "finalize")).toHaveLength(2);
    expect(arbiter).toHaveBeenCalledOnce();
    expect(await s.task()).toMatchObject({ status: "todo", runs: [{ id: run, status: "succeeded" }] });
  });
});

describe("an export", () => {
  test("comes before the decision, and the decision before the commit", async () => {
    const asked = Promise.withResolvers<void>();
    const decided = Promise.withResolvers<"done">();
    const arbiter = arbiterOf(() => (asked.resolve(), decided.promise));
    const s = await scenario({ hooks: { arbiter } });
    const exporting = s.provider.faults.pause("finalize", "after");
    const run = await s.finish(equipped);
    expect(await s.run(run)).toMatchObject({ phase: "workspace_finalizing", decision: null });
    expect(arbiter).not.toHaveBeenCalled();

    exporting.resume();
    await asked.promise;
    expect(await s.run(run)).toMatchObject({ phase: "arbitrating", decision: null, leases: [{ status: "active" }] });
    expect(await s.task()).toMatchObject({ status: "in_progress" });

    decided.resolve("done");
    expect(await s.api.waitFor({ kind: "run", id: run })).toMatchObject({ phase: "committed", decision: "done" });
  });

  test("that fails is tried again after 30 s, with the accepted result, and the agent is not run again", async () => {
    const onRunStarted = vi.fn();
    const s = await scenario({ hooks: { onRunStarted } });
    s.provider.faults.fail("finalize", "storage_pending", 2);
    const run = await s.finish({ ...equipped, retries: 3 }, { verdict: "needs_review" });
    for (const attempts of [1, 2]) {
      expect(callsOf(s.provider, "finalize")).toHaveLength(attempts);
      expect(await s.run(run)).toMatchObject({ status: "running", phase: "retryable_failure" });
      expect(await s.nextInMs("run", run)).toBe(30_000);
      await s.restart();
      await s.advance("30s");
    }
    expect(await s.task()).toMatchObject({ status: "in_review", runs: [{ id: run, status: "succeeded" }] });
    expect(onRunStarted).toHaveBeenCalledOnce();
  });

  test.for([
    ["storage_pending", 3],
    ["credential_unavailable", 1],
  ] as const)(
    "that keeps failing with %s is given up after %i, and the leases are kept",
    async ([reason, attempts]) => {
      const s = await scenario();
      s.provider.faults.fail("finalize", reason, always);
      const run = await s.finish({ ...equipped, retries: 3 });
      await s.advance("40 days", 4);
      expect(callsOf(s.provider, "finalize")).toHaveLength(attempts);
      expect(await s.run(run)).toMatchObject({
        status: "failed",
        phase: "terminal_failure",
        decision: null,
        leases: [{ status: "failed", resource: "stopped" }],
        wait: { stuck: true, fix: `moorline retry run ${run}` },
      });
      expect(await s.task()).toMatchObject({ status: "blocked", ownerRunId: null, runs: [{ id: run }] });
      expect(operations(s.driver)).toEqual(["acquire", "stop"]);
    },
  );

  test("that was given up can be retried by an operator, which commits the run and settles its leases", async () => {
    const s = await scenario();
    s.provider.faults.fail("finalize", "credential_unavailable");
    const run = await s.finish(equipped);
    await s.retry("run", run);
    expect(await s.run(run)).toMatchObject({
      status: "succeeded",
      phase: "committed",
      reason: null,
      leases: [{ status: "released", resource: "destroyed" }],
    });
    expect(await s.task()).toMatchObject({ status: "done", blockedBecause: null });
    expect(await s.stuck()).toEqual([]);
  });

  test("that is asked for after a commit stays pending until it succeeds, and undoes nothing", async () => {
    const s = await scenario();
    const run = await s.finish({ ...equipped, disposition: "stop_and_retain" });
    s.provider.faults.fail("finalize", "credential_unavailable");
    await s.retry("run", run);
    expect(await s.run(run)).toMatchObject({ status: "succeeded", phase: "committed", wait: { stuck: true } });
    expect(await s.task()).toMatchObject({ status: "done" });
    expect(await s.leaseOf(run)).toMatchObject({ holdsUnexportedWork: true });
    await s.retry("run", run);
    expect(await s.leaseOf(run)).toMatchObject({ holdsUnexportedWork: false });
    expect(await s.stuck()).toEqual([]);
  });
});

describe("a task", () => {
  test("follows its run's verdict by default", async () => {
    const s = await scenario();
    const table = [
      ["done", "done"],
      ["needs_review", "in_review"],
      ["blocked", "blocked"],
    ] as const;
    for (const [verdict, status] of table) {
      await s.finish({ taskId: verdict }, { verdict });
      expect(await s.task(verdict)).toMatchObject({ status });
    }
  });

  test("follows the host's arbiter if there is one, which may leave it alone", async () => {
    const arbiter = arbiterOf(({ taskId }) => (taskId === "t" ? "in_review" : null));
    const s = await scenario({ hooks: { arbiter } });
    const runId = await s.finish();
    await s.finish({ taskId: "u" });
    expect(arbiter.mock.calls[0]?.[0]).toEqual({ runId, taskId: "t", verdict: "done", proposed: "done" });
    expect([(await s.task("t")).status, (await s.task("u")).status]).toEqual(["in_review", "in_progress"]);
  });

  test("waits for an arbiter that throws or talks nonsense, with no second export", async () => {
    const arbiter = arbiterOf(() => "done")
      .mockRejectedValueOnce(new Error("down"))
      .mockReturnValueOnce("finished" as never);
    const s = await scenario({ hooks: { arbiter } });
    const run = await s.finish(equipped);
    for (let failures = 0; failures < 2; failures++) {
      expect(await s.run(run)).toMatchObject({ phase: "retryable_failure", reason: "arbiter_failed" });
      await s.advance("1m");
    }
    expect(await s.task()).toMatchObject({ status: "done" });
    expect(callsOf(s.provider, "finalize")).toHaveLength(1);
  });

  test("keeps a newer run's decision when an older run commits late, or fails to", async () => {
    const s = await scenario();
    const older = await s.start(equipped);
    await s.api.tasks.release("t");
    await s.finish({}, { verdict: "needs_review" });
    s.provider.faults.fail("finalize", "credential_unavailable");
    await s.complete(older);
    expect(await s.task()).toMatchObject({ status: "in_review" });
    await s.retry("run", older);
    expect(await s.run(older)).toMatchObject({ status: "succeeded" });
    expect(await s.task()).toMatchObject({ status: "in_review" });
  });

  test.for([
    [0, "succeeded"],
    [3, "failed"],
  ] as const)("is left alone by a plain command that exits with %i", async ([exitCode, status]) => {
    const s = await scenario();
    const id = await s.start({ command: ["sh", "-c", `exit ${exitCode}`] });
    expect(await s.api.waitFor({ kind: "run", id })).toMatchObject({ status, exitCode, verdict: null });
    expect(await s.task()).toMatchObject({ status: "in_progress", ownerRunId: null });
  });
});
