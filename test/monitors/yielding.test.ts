import { describe, expect, test } from "vitest";
import type { Options } from "../../src/index.ts";
import { refusal } from "../runs/scenario.ts";
import { type Agent, agent, hookOf } from "./agent.ts";

const byOperator = (s: Agent, more = {}) =>
  s.api.monitors.set({ taskId: "t", key: "op", in: "1h", notes: "n", ...more });

describe("a yield", () => {
  test.for<[string, (s: Agent) => Promise<unknown>]>([
    ["no monitor", async () => {}],
    ["a cleared one", (s) => s.set(s.first).then(() => s.api.monitors.clear({ taskId: "t" }))],
    ["one that has fired", (s) => s.set(s.first).then(() => s.api.monitors.trigger("t"))],
    ["a reserved one", (s) => byOperator(s, { serviceName: "AI provider quota" })],
    ["another task's", (s) => s.start({ taskId: "u", agent: "ada" }).then(() => s.set(s.first, {}, { taskId: "u" }))],
    ["another agent's", (s) => s.api.tasks.update({ taskId: "t", assignee: "bob" }).then(() => byOperator(s))],
  ])("to %s is refused, with what to do instead", async ([, arrange]) => {
    const s = await agent();
    await arrange(s);
    expect(await refusal(s.yield(s.first))).toMatch(/^not_accepted: .*call set_task_monitor first/);
    expect(await s.run(s.first)).toMatchObject({ status: "running", verdict: null });
    expect(await s.call(s.first, "complete_run", { verdict: "blocked" })).toMatchObject({ accepted: true });
  });

  test.for<[string, (s: Agent) => Promise<unknown>]>([
    ["its own", (s) => s.set(s.first)],
    ["an operator's", (s) => byOperator(s)],
  ])("to %s monitor says how it will be woken, and commits as waiting", async ([, arrange]) => {
    const s = await agent();
    await arrange(s);
    const { nextCheckAt } = await s.monitor();
    expect(await s.yield(s.first)).toMatchObject({ message: expect.stringContaining(`new run at ${nextCheckAt}`) });
    expect(await s.run(s.first)).toMatchObject({ status: "succeeded", decision: "scheduled_monitor_waiting" });
    expect(await s.task()).toMatchObject({ status: "in_progress", ownerRunId: null, monitor: { status: "scheduled" } });
  });
});

describe("a run that has yielded, and is still being exported,", () => {
  async function exporting(options: Partial<Options> = {}, arrange = (s: Agent): Promise<unknown> => s.set(s.first)) {
    const s = await agent(options, { sourceId: "app" });
    await arrange(s);
    const { resume } = s.provider.faults.pause("finalize");
    await s.yield(s.first);
    return Object.assign(s, {
      trigger: () => s.settled(s.api.monitors.trigger("t")),
      /** Lets the export end, and checks that finalizing leaves the task and its wake as they were. */
      finalize: async (finalize: () => unknown = resume) => {
        const standing = async () => {
          const { status, ownerRunId, monitor, runs } = await s.task();
          return { status, ownerRunId, monitor, runs: runs.length };
        };
        const before = await standing();
        await finalize();
        await s.kit.quiet();
        expect(await standing()).toEqual(before);
        return s.run(s.first);
      },
      resume,
    });
  }
  const dispatched = { status: "succeeded", verdict: "yielded", decision: "scheduled_monitor_dispatched" };
  const denied = {
    phase: "retryable_failure",
    reason: "monitor_wait_authority_lost",
    verdict: "yielded",
    decision: null,
  };

  test("loses its task to an operator's trigger, and commits as dispatched, once", async () => {
    const s = await exporting();
    await s.trigger();
    expect(await s.run(await s.owner())).toMatchObject({ wake: { reason: "triggered" } });
    expect(await s.finalize()).toMatchObject(dispatched);
    expect(await s.finalize(() => s.retry("run", s.first))).toMatchObject(dispatched);
  });

  test("commits as dispatched when it was released, and the monitor then fell due", async () => {
    const s = await exporting();
    await s.api.tasks.release("t");
    await s.advance("1h");
    expect(await s.finalize()).toMatchObject(dispatched);
  });

  test("commits as dispatched though its successor has failed", async () => {
    const s = await exporting({ hooks: { onWake: () => {} } });
    await s.trigger();
    await s.fail(await s.start({ agent: "ada", key: "task-wake:t:1:1" }));
    expect(await s.finalize()).toMatchObject(dispatched);
  });

  test("does not commit until its export has succeeded", async () => {
    const s = await exporting();
    await s.trigger();
    s.provider.faults.fail("finalize", "storage_pending");
    expect(await s.finalize(() => s.restart())).toMatchObject({ phase: "retryable_failure", reason: "export_failed" });
    expect(await s.finalize(() => s.advance("30s"))).toMatchObject(dispatched);
  });

  test("has lost its authority until the wake is admitted, and finalizing again adds no wake", async () => {
    const onWake = hookOf<"onWake">();
    const s = await exporting({ hooks: { onWake } });
    await s.trigger();
    expect(await s.finalize()).toMatchObject(denied);
    expect(await s.finalize(() => s.advance("1m"))).toMatchObject(denied);
    await s.start({ agent: "ada", key: onWake.mock.calls[0]![0].startKey });
    expect(await s.finalize(() => s.retry("run", s.first))).toMatchObject(dispatched);
    expect(onWake).toHaveBeenCalledOnce();
  });

  test.for([
    ["another agent", { agent: "bob", key: "task-wake:t:1:1" }],
    ["another task", { agent: "ada", key: "task-wake:t:1:1", taskId: "u" }],
    ["its own agent, but not for the wake", { agent: "ada" }],
  ] as const)("has lost its authority when the next run is of %s", async ([, successor]) => {
    const s = await exporting({ hooks: { onWake: () => {} } });
    await s.trigger();
    await s.start(successor);
    expect(await s.finalize()).toMatchObject(denied);
  });

  test.for<[string, (s: Agent) => Promise<unknown>, boolean]>([
    ["an operator set it", byOperator, false],
    ["an operator has replaced it", (s) => s.set(s.first), true],
  ])("has no receipt for the schedule that fired when %s", async ([, arrange, replace]) => {
    const s = await exporting({}, arrange);
    if (replace) await byOperator(s);
    await s.trigger();
    expect(await s.finalize()).toMatchObject(denied);
  });

  test("commits, and leaves the task's status alone, when its monitor is cleared", async () => {
    const s = await exporting();
    await s.api.tasks.update({ taskId: "t", status: "in_review" });
    await s.api.monitors.clear({ taskId: "t" });
    s.resume();
    await s.kit.quiet();
    expect(await s.run(s.first)).toMatchObject({ status: "succeeded", decision: "unchanged" });
    expect(await s.task()).toMatchObject({ status: "in_review", ownerRunId: null, runs: [{ id: s.first }] });
  });
});
