import { describe, expect, test } from "vitest";
import { refusal, type Scenario, scenario } from "./scenario.ts";

/** Ten minutes pass with a heartbeat before each. */
async function beat(s: Scenario, runId: string, times: number, progress = true) {
  for (let beats = 0; beats < times; beats++) {
    await s.api.runs.heartbeat({ runId, progress });
    await s.advance("10m");
  }
}

/** The host restarted, and is sure that the agent never began. */
const restarted = (s: Scenario, runId: string) =>
  s.api.runs.recover({ runId, restart: "crash", runner: "dead", processes: "dead", started: false, checkpoint: null });

/** The task's present owner, once a retry has waited out its backoff. */
async function nextRun(s: Scenario) {
  await s.advance("1m");
  return s.owner();
}

describe("a hosted run", () => {
  test("lives while its host sends heartbeats, and times out when they stop", async () => {
    const s = await scenario();
    const runId = await s.start({ heartbeatTimeout: "15m" });
    await beat(s, runId, 3);
    expect(await s.run(runId)).toMatchObject({ status: "running" });
    await s.advance("5m");
    expect(await s.run(runId)).toMatchObject({ status: "timed_out", reason: "heartbeat_lost" });
    expect(await refusal(s.api.runs.heartbeat({ runId }))).toMatch(/^not_accepted: run \S+ is timed_out/);
  });

  test("times out when it is alive but makes no progress", async () => {
    const s = await scenario();
    const runId = await s.start({ heartbeatTimeout: "15m", noProgressTimeout: "25m" });
    await beat(s, runId, 3);
    await beat(s, runId, 1, false);
    expect(await s.run(runId)).toMatchObject({ status: "running" });
    await beat(s, runId, 1, false);
    expect(await s.run(runId)).toMatchObject({ status: "timed_out", reason: "no_progress" });
  });

  test("has a deadline that counts from its start, and that no heartbeat or restart moves", async () => {
    const s = await scenario();
    const [first, runId] = [await s.start(), await s.start({ deadline: "25m" })];
    await s.advance("1h");
    await s.complete(first);
    await beat(s, runId, 2);
    await s.restart();
    expect(await s.run(runId)).toMatchObject({ status: "running" });
    await beat(s, runId, 1);
    expect(await s.run(runId)).toMatchObject({ status: "timed_out", reason: "deadline" });
  });

  test("with no limits runs for as long as it takes", async () => {
    const s = await scenario();
    const runId = await s.start();
    await s.advance("400 days");
    expect(await s.complete(runId)).toMatchObject({ status: "succeeded" });
  });

  test("can be cancelled twice, and then report nothing", async () => {
    const s = await scenario();
    const runId = await s.start();
    expect(await s.cancel(runId)).toMatchObject({ status: "cancelled", replayed: false });
    expect(await s.cancel(runId)).toMatchObject({ status: "cancelled", replayed: true });
    expect(await refusal(s.complete(runId))).toMatch(/^not_accepted: run \S+ is cancelled/);
  });
});

describe("automatic retries", () => {
  test("share one budget among a crash, a timeout and a restart, and then park the task with the cause", async () => {
    const s = await scenario();
    const first = await s.start({ retries: 3, cause: "push 42", deadline: "1h", input: { prompt: "fix it" } });
    await s.fail(first);
    const second = await nextRun(s);
    expect(await s.run(second)).toMatchObject({ status: "running", retryOf: first });
    await s.advance("1h");
    await s.restart();
    const third = await nextRun(s);
    expect(await s.api.runs.input(third)).toEqual({ prompt: "fix it" });
    expect(await restarted(s, third)).toMatchObject({ kind: "bootstrap_incomplete" });
    await s.fail(third);

    expect(await s.task()).toMatchObject({
      status: "blocked",
      ownerRunId: null,
      blockedBecause: expect.stringMatching(/retries for push 42 are spent.*boom/),
      runs: [{ status: "failed" }, { status: "timed_out" }, { status: "failed" }],
    });
    expect(await s.stuck()).toMatchObject([{ kind: "task", wait: { fix: "moorline task t --status todo" } }]);
  });

  test("have a budget for each task and cause, which a new run by hand does not refill", async () => {
    const s = await scenario();
    await s.fail(await s.start({ retries: 1, cause: "a" }));
    await s.fail(await nextRun(s));
    await s.fail(await s.start({ retries: 1, cause: "a" }));
    expect(await s.task()).toMatchObject({ status: "blocked", ownerRunId: null });

    for (const [taskId, cause] of [
      ["t", "b"],
      ["u", "a"],
    ]) {
      const run = await s.start({ taskId, cause, retries: 1 });
      await s.fail(run);
      expect(await s.run(await s.owner(taskId))).toMatchObject({ retryOf: run });
    }
  });

  test("go ahead of the runs that are queued", async () => {
    const s = await scenario();
    const [first, queued] = [await s.start({ retries: 1 }), await s.start()];
    await s.fail(first);
    expect(await s.run(await nextRun(s))).toMatchObject({ retryOf: first });
    expect(await s.run(queued)).toMatchObject({ status: "queued" });
  });

  test.for<[string, (s: Scenario, run: string) => Promise<unknown>]>([
    ["a failure marked permanent", (s, run) => s.fail(run, true)],
    ["a cancel", (s, run) => s.cancel(run)],
    ["a result", (s, run) => s.complete(run, { status: "failed", verdict: "needs_review" })],
    ["a run that has lost its task", (s, run) => s.api.tasks.release("t").then(() => s.fail(run))],
    [
      "a run whose task is done",
      (s, run) => s.api.tasks.update({ taskId: "t", status: "done" }).then(() => s.fail(run)),
    ],
  ])("do not follow %s", async ([, end]) => {
    const s = await scenario();
    await end(s, await s.start({ retries: 3 }));
    expect(await nextRun(s)).toBeNull();
    expect(await s.stuck()).toEqual([]);
  });
});
