import { describe, expect, test } from "vitest";
import { refusal } from "../runs/scenario.ts";
import { type Agent, agent, hookOf } from "./agent.ts";

const toolNames = async (s: Agent, run: string) => (await s.api.tools.list(run)).map(({ name }) => name);

describe("set_task_monitor", () => {
  test("is offered, and works, only in standard mode", async () => {
    const s = await agent();
    expect(await toolNames(s, s.first)).toEqual(["set_task_monitor", "get_task_context", "complete_run"]);
    for (const mode of ["planning", "ask", "review"] as const) {
      const run = await s.start({ taskId: mode, agent: "ada", mode });
      expect(await toolNames(s, run)).toEqual(["get_task_context", "complete_run"]);
      expect(await refusal(s.set(run, {}, { taskId: "t" }))).toMatch(new RegExp(`^forbidden: .*${mode} run`));
    }
  });

  test("has a schema that is one closed object, with no references", async () => {
    const s = await agent();
    for (const { inputSchema } of await s.api.tools.list(s.first)) {
      expect(inputSchema).toMatchObject({ type: "object", additionalProperties: false });
      expect(JSON.stringify(inputSchema)).not.toMatch(/\$ref|\$defs|allOf|oneOf/);
    }
  });

  test("refuses each bad field by name, writes nothing, and leaves its key free", async () => {
    const s = await agent();
    const before = await s.dump();
    const table: [field: string, monitor: Record<string, unknown>, more?: Record<string, unknown>][] = [
      ["idempotencyKey", {}, { idempotencyKey: "" }],
      ["idempotencyKey", {}, { idempotencyKey: "k".repeat(241) }],
      ["monitor", {}, { monitor: undefined }],
      ["priority", {}, { priority: 1 }],
      ["scheduledBy", { scheduledBy: "operator" }],
      ["nextCheckAt must be in the future", { nextCheckAt: s.hour(-1) }],
      ["nextCheckAt: .* no offset", { nextCheckAt: s.hour(1).slice(0, -1) }],
      ["nextCheckAt: .* not a time", { nextCheckAt: "in an hour" }],
      ["within ten years", { nextCheckAt: "9999-01-31T09:00:00Z" }],
      ["notes", { notes: "" }],
      ["notes", { notes: "n".repeat(501) }],
      ["notes: .*NUL", { notes: "a\0b" }],
      ["serviceName", { serviceName: "s".repeat(121) }],
      ["externalRef", { externalRef: "r".repeat(501) }],
      ["timeoutAt must be later", { timeoutAt: s.hour(1) }],
      ...[0, 101, 1.5, "3"].map((maxAttempts): (typeof table)[number] => ["maxAttempts", { maxAttempts }]),
      ["recoveryPolicy: .*wake_owner", { recoveryPolicy: "retry" }],
    ];
    for (const [field, monitor, more] of table) {
      expect.soft(await refusal(s.set(s.first, monitor, more))).toMatch(new RegExp(`^invalid_input: .*${field}`));
    }
    expect(await s.dump()).toBe(before);
    expect(await s.set(s.first)).toMatchObject({ replayed: false, monitor: { recoveryPolicy: "wake_owner" } });
  });

  test("takes every field at its limit, counted in characters, and null for what is optional", async () => {
    const s = await agent();
    const full = {
      notes: "🚢".repeat(500),
      serviceName: "s".repeat(120),
      externalRef: "r".repeat(500),
      maxAttempts: 100,
    };
    expect(await s.set(s.first, full, { idempotencyKey: "k".repeat(240) })).toMatchObject({ monitor: full });
    const bare = { serviceName: null, externalRef: null, timeoutAt: null, maxAttempts: null };
    expect(await s.set(s.first, bare, { taskId: null })).toMatchObject({ monitor: bare });
  });

  test("stores the monitor, its audit entry and its receipt together, and leaves the task as it was", async () => {
    const s = await agent();
    await s.api.tasks.update({ taskId: "t", status: "in_review" });
    await s.set(s.first);
    expect(await s.task()).toMatchObject({
      status: "in_review",
      assignee: "ada",
      mode: "standard",
      ownerRunId: s.first,
      monitor: { status: "scheduled", nextCheckAt: s.hour(1), scheduledBy: "agent", attempts: 0 },
    });
    expect(await s.journal("monitor", "t")).toMatchObject([{ event: "set", detail: { schedule: { run: s.first } } }]);
    const writers = await s.sql(`
      select xmin::text from $schema.receipts union all select xmin::text from $schema.journal where kind = 'monitor'`);
    expect(writers).toEqual([writers[0], writers[0]]);
  });

  test("may target another task of the same agent, and no other", async () => {
    const s = await agent();
    await s.api.tasks.create({ taskId: "hers", assignee: "ada", status: "in_review" });
    await s.api.tasks.create({ taskId: "his", assignee: "bob", status: "in_progress" });
    await s.api.tasks.create({ taskId: "unbegun", assignee: "ada", status: "todo" });
    await s.api.tasks.create({ taskId: "theirs", assignee: "ada", status: "in_progress" }, { tenant: "acme" });
    const setOn = (taskId: string) => s.set(s.first, {}, { taskId });
    expect(await refusal(setOn("his"))).toMatch(/^forbidden: the task is not assigned to this agent/);
    expect(await refusal(setOn("unbegun"))).toMatch(/^forbidden: the task is todo/);
    expect(await refusal(setOn("theirs"))).toBe("not_found: there is no task theirs");
    await setOn("hers");
    expect([(await s.task("hers")).monitor?.status, (await s.task()).monitor]).toEqual(["scheduled", null]);
  });

  test("is refused to a run that is still queued", async () => {
    const s = await agent();
    expect(await refusal(s.set(await s.start({ agent: "ada" })))).toMatch(/^forbidden: run \S+ is queued/);
  });

  test.for<[string, RegExp, (s: Agent, deny: () => void) => unknown]>([
    ["the host withdraws its permission", /does not permit/, (_, deny) => deny()],
    ["the run has ended", /is succeeded/, (s) => s.yield(s.first)],
    ["the run has lost its task", /no longer owns/, (s) => s.api.tasks.release("t")],
    ["the task is reassigned", /not assigned/, (s) => s.api.tasks.update({ taskId: "t", assignee: "bob" })],
    ["the task is blocked", /is blocked/, (s) => s.api.tasks.update({ taskId: "t", status: "blocked" })],
    ["the task leaves standard mode", /planning mode/, (s) => s.api.tasks.update({ taskId: "t", mode: "planning" })],
  ])("refuses a change, a clear and a replay once %s", async ([, message, change]) => {
    const permitTool = hookOf<"permitTool">().mockReturnValue(true);
    const s = await agent({ hooks: { permitTool } });
    await s.set(s.first);
    await change(s, () => permitTool.mockReturnValue(false));
    const before = await s.dump();
    for (const [monitor, idempotencyKey] of [[{}, "k"] as const, [{}, "new"] as const, [null, "new"] as const]) {
      expect(await refusal(s.set(s.first, monitor, { idempotencyKey }))).toMatch(message);
    }
    expect(await s.dump()).toBe(before);
  });

  test("is refused when the host's check fails, or this process cannot make it", async () => {
    const s = await agent({ hooks: { permitTool: () => Promise.reject(new Error("down")) } });
    expect(await refusal(s.set(s.first))).toMatch(/^unavailable: the host's permission check failed/);
    await s.restart({ hooks: undefined });
    expect(await refusal(s.set(s.first))).toMatch(/^unavailable: .*permitTool/);
  });

  test("does not let an agent use the service name that is reserved for the host", async () => {
    const s = await agent();
    for (const serviceName of ["AI provider quota", " ai provider QUOTA "]) {
      expect(await refusal(s.set(s.first, { serviceName }))).toMatch(/^forbidden: .* reserved for the host/);
    }
  });
});

describe("a repeated key", () => {
  test.for<[string, object, (s: Agent) => Promise<unknown>]>([
    ["stands", { status: "scheduled", notes: "check CI" }, async () => {}],
    ["was replaced", { notes: "other" }, (s) => s.set(s.first, { notes: "other" }, { idempotencyKey: "k2" })],
    ["was cleared", { status: "cleared" }, (s) => s.set(s.first, null, { idempotencyKey: "k2" })],
    ["was triggered", { status: "triggered", attempts: 1 }, (s) => s.settled(s.api.monitors.trigger("t"))],
  ])("returns the current state of a monitor that %s, and changes nothing", async ([, monitor, change]) => {
    const s = await agent();
    await s.set(s.first);
    await change(s);
    const before = await s.dump();
    expect(await s.set(s.first)).toMatchObject({ monitor, replayed: true });
    expect(await s.dump()).toBe(before);
  });

  test("is a replay for a later run too, when its time has passed and its attempts are spent", async () => {
    const s = await agent();
    await s.set(s.first, { maxAttempts: 1 });
    await s.yield(s.first);
    await s.advance("1h");
    const woken = await s.owner();
    expect(await s.set(woken, { maxAttempts: 1 })).toMatchObject({ monitor: { status: "triggered" }, replayed: true });
    const next = (monitor: Record<string, unknown>) => refusal(s.set(woken, monitor, { idempotencyKey: "k2" }));
    expect(await next({})).toMatch(/must be in the future/);
    expect(await next({ nextCheckAt: s.hour(2), maxAttempts: 1 })).toMatch(/maxAttempts .* 1 are spent/);
  });

  test("that cleared a monitor does not clear the next one", async () => {
    const s = await agent();
    await s.set(s.first, null);
    await s.set(s.first, {}, { idempotencyKey: "k2" });
    expect(await s.set(s.first, null)).toMatchObject({ monitor: { status: "scheduled" }, replayed: true });
  });

  test("with other arguments is a conflict", async () => {
    const s = await agent();
    await s.set(s.first);
    for (const other of [null, { notes: "other" }, { nextCheckAt: s.hour(2) }, { recoveryPolicy: "escalate" }]) {
      expect(await refusal(s.set(s.first, other))).toMatch(/^idempotency_conflict: /);
    }
  });

  test("with another task is a conflict", async () => {
    const s = await agent();
    await s.api.tasks.create({ taskId: "hers", assignee: "ada", status: "in_progress" });
    await s.set(s.first);
    expect(await refusal(s.set(s.first, {}, { taskId: "hers" }))).toMatch(/^idempotency_conflict: /);
  });

  test("that arrives ten times at once is applied once", async () => {
    const s = await agent();
    const answers = await Promise.all(Array.from({ length: 10 }, () => s.set(s.first)));
    expect(answers.filter(({ replayed }) => !replayed)).toHaveLength(1);
    expect(await s.events("monitor", "t")).toEqual(["set"]);
  });
});

test("an operator schedules and clears too, with keys that are not the agent's", async () => {
  const s = await agent();
  await s.set(s.first);
  const wanted = { taskId: "t", key: "k", in: "90 minutes", notes: "look again" };
  const { monitor } = await s.api.monitors.set(wanted);
  expect(monitor).toMatchObject({ scheduledBy: "operator", notes: "look again" });
  expect(await s.api.monitors.set(wanted)).toEqual({ monitor, replayed: true });
  expect(await s.api.monitors.clear({ taskId: "t" })).toMatchObject({ monitor: { status: "cleared" } });
  expect(await refusal(s.api.monitors.trigger("t"))).toMatch(/^not_accepted: monitor t is cleared/);
});

test("get_task_context shows the monitor, and a continuation only while an eligible one is scheduled", async () => {
  const s = await agent();
  expect(await s.context(s.first)).toMatchObject({ monitor: null, continuation: null });
  await s.set(s.first);
  expect(await s.context(s.first)).toMatchObject({
    monitor: { status: "scheduled" },
    continuation: { key: `task-monitor:t:${s.hour(1)}` },
  });
  await s.api.monitors.trigger("t");
  expect(await s.context(s.first)).toMatchObject({
    monitor: { status: "triggered", notes: "check CI", attempts: 1 },
    continuation: null,
  });
  await s.api.monitors.set({ taskId: "t", key: "quota", in: "1h", notes: "wait", serviceName: "AI provider quota" });
  expect(await s.context(s.first)).toMatchObject({ monitor: { status: "scheduled" }, continuation: null });
  await s.set(s.first, null, { idempotencyKey: "k2" });
  expect(await s.context(s.first)).toMatchObject({ monitor: { status: "cleared" }, continuation: null });
});
