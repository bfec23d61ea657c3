import { describe, expect, test } from "vitest";
import { type Agent, agent, hookOf, waiting } from "./agent.ts";

const inputsOf = <Input>(hook: { mock: { calls: [Input, unknown][] } }) => hook.mock.calls.map(([input]) => input);

describe("a monitor", () => {
  test("takes effect on commit when another process schedules or moves it", async () => {
    const s = await waiting();
    const client = await s.kit.startNode({ supervise: false });
    await client.monitors.set({ taskId: "t", key: "sooner", in: 20, notes: "now" });
    // Nothing here prods the supervisor, whose one timer was an hour away.
    expect(await s.api.waitFor({ kind: "monitor", id: "t", status: "triggered" })).toMatchObject({ notes: "now" });
  });

  test("does not fire at its old time once it has been moved or cleared", async () => {
    const s = await waiting();
    await s.api.monitors.set({ taskId: "t", key: "later", at: s.hour(3), notes: "later" });
    await s.advance("2h");
    await s.api.monitors.clear({ taskId: "t" });
    expect(await s.sql("select from $schema.schedule")).toEqual([]);
    await s.advance("2h");
    expect(await s.task()).toMatchObject({ monitor: { attempts: 0 }, runs: [{ id: s.first }] });
  });

  test("starts a successor like the task's last run, with the notes, on time and across a restart", async () => {
    const s = await waiting({}, {}, { sourceId: "app", leases: [{ driver: "fake" }], input: { prompt: "ship it" } });
    await s.advance("50m");
    await s.restart();
    expect(await s.runCount()).toBe(1);
    await s.advance("10m");
    const woken = await s.owner();
    expect(await s.run(woken)).toMatchObject({
      status: "running",
      agent: "ada",
      key: "task-wake:t:1:1",
      leases: [{ status: "active" }],
      workspaceId: (await s.run(s.first)).workspaceId,
      wake: { reason: "due", notes: "check CI", attempt: 1 },
    });
    expect(await s.api.runs.input(woken)).toEqual({ prompt: "ship it" });
  });

  test("that is due waits, at no cost, while a run is active, queued or not yet finalized", async () => {
    const s = await agent({}, { sourceId: "app" });
    await s.set(s.first, { maxAttempts: 1 });
    const queued = await s.start({ agent: "ada" });
    const stillWaiting = { status: "scheduled", attempts: 0 };
    await s.advance("1h", 3);
    expect(await s.monitor()).toMatchObject(stillWaiting);
    const exporting = s.provider.faults.pause("finalize");
    await s.yield(s.first);
    expect(await s.monitor()).toMatchObject(stillWaiting);
    exporting.resume();
    await s.kit.quiet();
    expect(await s.monitor()).toMatchObject(stillWaiting);
    await s.yield(queued);
    expect(await s.monitor()).toMatchObject({ status: "triggered", attempts: 1 });
  });

  test("does not wait for a run from which the task was released", async () => {
    const s = await agent();
    await s.set(s.first);
    await s.api.tasks.release("t");
    await s.advance("1h");
    expect(await s.run(await s.owner())).toMatchObject({ wake: { reason: "due" } });
  });

  test("that an operator triggers does not take the task from a run that has not yielded", async () => {
    const s = await agent();
    await s.set(s.first);
    await s.settled(s.api.monitors.trigger("t"));
    expect(await s.task()).toMatchObject({ ownerRunId: s.first, runs: [{ status: "running" }, { status: "queued" }] });
  });

  test.for([
    [{ status: "done" }, "the task is done"],
    [{ status: "blocked" }, "the task is blocked"],
    [{ assignee: "bob" }, "the task is not assigned to this agent"],
    [{ assignee: null }, "the task is not assigned to this agent"],
    [{ mode: "planning" }, "the task is in planning mode"],
  ] as const)("is cleared, with the reason, by %o", async ([change, clearedBecause]) => {
    const s = await waiting();
    await s.api.tasks.update({ taskId: "t", ...change });
    expect(await s.monitor()).toMatchObject({ status: "cleared", clearedBecause });
    await s.api.tasks.update({ taskId: "t", status: "in_progress", assignee: "ada", mode: "standard" });
    await s.advance("2h");
    expect(await s.runCount()).toBe(1);
  });
});

describe("a wake", () => {
  test("is stored with its trigger and its attempt, so a crash right after loses none of them", async () => {
    const onWake = hookOf<"onWake">();
    const s = await waiting({ hooks: { onWake } });
    await s.restart({ supervise: false });
    await s.api.monitors.trigger("t");
    expect(
      await s.sql("select distinct xmin::text from $schema.entities where kind in ('monitor', 'errand')"),
    ).toHaveLength(1);
    await s.restart();
    expect(inputsOf(onWake)).toEqual([
      {
        taskId: "t",
        agent: "ada",
        reason: "triggered",
        notes: "check CI",
        attempt: 1,
        key: "task-wake:t:1",
        startKey: "task-wake:t:1:1",
        signals: [],
      },
    ]);
    expect(await s.runCount()).toBe(1);
  });

  test("reaches a handler that fails again and again, unchanged, and counts as one attempt", async () => {
    const onWake = hookOf<"onWake">().mockRejectedValueOnce(new Error("down")).mockRejectedValueOnce(new Error("down"));
    const s = await waiting({ hooks: { onWake } });
    await s.advance("1h", 4);
    const [first, ...rest] = onWake.mock.calls.map(([wake, { deliveryId }]) => ({ wake, deliveryId }));
    expect(rest).toEqual([first, first]);
    expect(await s.monitor()).toMatchObject({ attempts: 1 });
  });

  test("that the host took and never acted on still meets the monitor's timeout", async () => {
    const s = await agent({ hooks: { onWake: () => {} } });
    await s.set(s.first, { timeoutAt: s.hour(2), recoveryPolicy: "escalate" });
    await s.yield(s.first);
    await s.advance("1h", 2);
    expect(await s.task()).toMatchObject({ status: "blocked", monitor: { status: "cleared", attempts: 1 } });
  });

  test("has a new key for each schedule, and its attempts count over the task's life", async () => {
    const s = await waiting();
    await s.advance("1h");
    const second = await s.owner();
    await s.set(second, { nextCheckAt: s.hour(2) }, { idempotencyKey: "k2" });
    await s.yield(second);
    await s.advance("1h");
    expect(await s.run(await s.owner())).toMatchObject({ key: "task-wake:t:2:1", wake: { attempt: 2 } });
  });

  test.for(["standalone", "through the host"])(
    "is delivered again when its run is lost, then escalated: %s",
    async (how) => {
      const [onWake, onEscalation] = [hookOf<"onWake">(), hookOf<"onEscalation">()];
      const s = await waiting({ hooks: how === "standalone" ? { onEscalation } : { onWake, onEscalation } });
      onWake.mockImplementation(({ taskId, startKey: key }) => s.api.runs.start({ taskId, agent: "ada", key }));
      await s.advance("1h");
      for (const delivery of [1, 2, 3]) {
        const woken = await s.owner();
        expect(await s.run(woken)).toMatchObject({ key: `task-wake:t:1:${delivery}` });
        await s.fail(woken);
      }
      expect(await s.task()).toMatchObject({ status: "blocked", ownerRunId: null, monitor: { attempts: 1 } });
      expect(inputsOf(onEscalation)).toMatchObject([{ taskId: "t", notes: "check CI" }]);
      expect(await s.stuck()).toMatchObject([{ kind: "task", wait: { reason: expect.stringContaining("lost") } }]);
    },
  );

  test.for<[string, (s: Agent, run: string) => Promise<unknown>]>([
    ["reported", (s, run) => s.complete(run, { verdict: "needs_review" })],
    ["was cancelled", (s, run) => s.cancel(run)],
  ])("is not delivered again when its run %s", async ([, end]) => {
    const s = await waiting();
    await s.advance("1h");
    await end(s, await s.owner());
    await s.advance("1 day");
    expect(await s.runCount()).toBe(2);
  });
});

describe.for<[string, string, (s: Agent, recoveryPolicy: string) => Promise<unknown>]>([
  [
    "at its timeout",
    "timed_out",
    async (s, recoveryPolicy) => {
      await s.set(s.first, { timeoutAt: s.hour(2), recoveryPolicy });
      await s.advance("1.5h");
      expect(await s.monitor()).toMatchObject({ status: "scheduled" });
      await s.advance("30m");
    },
  ],
  [
    "when its attempts are spent",
    "attempts_spent",
    async (s, recoveryPolicy) => {
      await s.set(s.first, { maxAttempts: 1, recoveryPolicy });
      await s.yield(s.first);
      await s.advance("1h");
      await s.complete(await s.owner(), { verdict: "needs_review" });
    },
  ],
])("%s, a monitor is cleared in the transaction that", ([, reason, exhaust]) => {
  async function exhausted(recoveryPolicy: string) {
    const onEscalation = hookOf<"onEscalation">();
    const s = await agent({ hooks: { onEscalation } });
    await exhaust(s, recoveryPolicy);
    expect(await s.monitor()).toMatchObject({
      status: "cleared",
      clearedBecause: expect.stringMatching(/timed out|spent/),
    });
    expect(
      await s.sql("select distinct xmin::text from $schema.entities where kind in ('monitor', 'task') and id = 't'"),
    ).toHaveLength(1);
    return { s, escalations: inputsOf(onEscalation) };
  }

  test("wakes its owner", async () => {
    const { s, escalations } = await exhausted("wake_owner");
    expect(await s.run((await s.task()).runs.at(-1)!.id)).toMatchObject({ wake: { reason, notes: "check CI" } });
    expect(escalations).toEqual([]);
  });

  test("escalates", async () => {
    const { s, escalations } = await exhausted("escalate");
    expect(await s.task()).toMatchObject({ status: "blocked" });
    expect(escalations).toMatchObject([{ taskId: "t", recoveryTaskId: null }]);
  });

  test("makes a recovery task", async () => {
    const { s, escalations } = await exhausted("create_recovery_task");
    expect(await s.task(escalations[0]!.recoveryTaskId!)).toMatchObject({
      status: "todo",
      parentTaskId: "t",
      assignee: "ada",
    });
  });
});

test("a monitor whose check and timeout both passed during an outage only times out", async () => {
  const s = await agent();
  await s.set(s.first, { timeoutAt: s.hour(2), recoveryPolicy: "escalate" });
  await s.yield(s.first);
  await s.advance("3h");
  expect(await s.task()).toMatchObject({ status: "blocked", monitor: { attempts: 0 }, runs: [{ id: s.first }] });
});
