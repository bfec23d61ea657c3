import pg from "pg";
import { describe, expect, test } from "vitest";
import { fromPg } from "../../src/index.ts";
import { limits } from "../../src/limits.ts";
import { refusal, scenario } from "../runs/scenario.ts";
import { type Agent, agent, hookOf, waiting } from "./agent.ts";

const send = (s: Pick<Agent, "api" | "settled">, key: string, more = {}) =>
  s.settled(s.api.signals.send({ taskId: "t", key, text: `about ${key}`, ...more }));

async function keysFor(s: Agent, runId: string) {
  const { run } = (await s.context(runId)) as { run: { signals: { key: string }[] } };
  return run.signals.map(({ key }) => key);
}

describe("a signal wakes its task once, when it is next free", () => {
  const moments = {
    "before the monitor is set": ["send", "set", "yield"],
    "between that and the yield": ["set", "send", "yield"],
    "after the yield": ["set", "yield", "send"],
    "while a run that sets no monitor works": ["send", "review"],
    "after such a run": ["review", "send"],
    "while a run that finds its task blocked works": ["send", "block"],
    "while a run that takes its task for done works": ["send", "finish"],
    "while a run that fails works": ["send", "fail"],
  } as const;

  test.for(Object.entries(moments))("if it comes %s", async ([, steps]) => {
    const s = await agent();
    const acts = {
      send: () => send(s, "ci", { payload: { passed: true } }),
      set: () => s.set(s.first),
      yield: () => s.yield(s.first),
      review: () => s.complete(s.first, { verdict: "needs_review" }),
      block: () => s.complete(s.first, { verdict: "blocked" }),
      finish: () => s.complete(s.first),
      fail: () => s.fail(s.first),
    };
    for (const step of steps) await acts[step]();
    const woken = await s.owner();
    expect(await s.run(woken)).toMatchObject({ status: "running", agent: "ada", wake: { reason: "signalled" } });
    expect(await s.context(woken)).toMatchObject({
      run: { signals: [{ key: "ci", text: "about ci", payload: { passed: true } }] },
    });
    await s.complete(woken, { verdict: "needs_review" });
    await s.advance("2h");
    expect(await s.task()).toMatchObject({ unreadSignals: 0, runs: [{}, {}] });
  });

  test("with all that has gathered, in order, across a restart", async () => {
    const s = await agent();
    for (const key of ["c", "a", "b"]) await send(s, key);
    await s.restart();
    await s.complete(s.first);
    const second = await s.owner();
    await send(s, "d");
    expect(await keysFor(s, second)).toEqual(["c", "a", "b"]);
    await s.complete(second);
    const third = await s.owner();
    expect(await keysFor(s, third)).toEqual(["d"]);
    await s.complete(third);
    expect(await s.task()).toMatchObject({ status: "done", unreadSignals: 0, runs: [{}, {}, {}] });
  });

  test("and spends none of its monitor's attempts", async () => {
    const s = await waiting({}, { maxAttempts: 1 });
    await send(s, "ci");
    expect(await s.monitor()).toMatchObject({ status: "triggered", attempts: 0 });
    expect(await s.run(await s.owner())).toMatchObject({ wake: { notes: "check CI" } });
  });

  test("even if it came before the task's first run", async () => {
    const s = await scenario();
    await s.api.tasks.create({ taskId: "t" });
    await send(s, "early");
    await s.finish();
    expect(await s.run(await s.owner())).toMatchObject({ wake: { reason: "signalled" } });
  });

  test("through the host's hook, if it takes wakes", async () => {
    const onWake = hookOf<"onWake">();
    const s = await waiting({ hooks: { onWake } });
    await send(s, "ci", { payload: [1] });
    expect(onWake.mock.calls.map(([wake]) => wake)).toMatchObject([
      { reason: "signalled", signals: [{ key: "ci", payload: [1] }] },
    ]);
  });
});

describe("a signal is not lost with the run that was woken for it", () => {
  test("if that fails", async () => {
    const s = await waiting();
    await send(s, "a");
    await send(s, "b");
    await s.fail(await s.owner());
    expect(await keysFor(s, await s.owner())).toEqual(["a", "b"]);
  });

  test("if that is cancelled, though only the next wake brings it again", async () => {
    const s = await waiting();
    await send(s, "a");
    await s.cancel(await s.owner());
    expect(await s.task()).toMatchObject({ ownerRunId: null, unreadSignals: 1 });
    await send(s, "b");
    expect(await keysFor(s, await s.owner())).toEqual(["a", "b"]);
  });

  test("if that is cancelled, and the next run takes the task for done", async () => {
    const onWake = hookOf<"onWake">();
    const s = await agent({ hooks: { onWake } });
    const startWoken = () => s.start({ agent: "ada", key: onWake.mock.lastCall![0].startKey });
    await send(s, "a");
    await s.complete(s.first);
    await s.cancel(await startWoken());
    await s.finish({ agent: "ada" });
    expect(await s.task()).toMatchObject({ status: "in_progress", unreadSignals: 1 });
    const woken = await startWoken();
    expect(await keysFor(s, woken)).toEqual(["a"]);
    await s.complete(woken);
    expect(await s.task()).toMatchObject({ status: "done", unreadSignals: 0 });
    expect(onWake).toHaveBeenCalledTimes(2);
  });

  test("if that clears its monitor and then fails", async () => {
    const s = await waiting();
    await send(s, "a");
    const woken = await s.owner();
    await s.set(woken, null, { idempotencyKey: "off" });
    await s.fail(woken);
    expect(await keysFor(s, await s.owner())).toEqual(["a"]);
  });

  test("if that is retried", async () => {
    const s = await waiting({}, {}, { retries: 1 });
    await send(s, "a");
    await s.fail(await s.owner());
    await s.advance("10m");
    expect(await keysFor(s, await s.owner())).toEqual(["a"]);
    await s.complete(await s.owner());
    expect(await s.task()).toMatchObject({ status: "done", unreadSignals: 0, runs: [{}, {}, {}] });
  });

  test("if the task is taken from that, and it never ends", async () => {
    const s = await waiting();
    await send(s, "a");
    await s.settled(s.api.tasks.release("t"));
    await send(s, "b");
    expect(await s.runCount()).toBe(3);
    expect(await keysFor(s, await s.owner())).toEqual(["a", "b"]);
  });

  test("if the host never starts that, having finished the task, and later reopens it", async () => {
    const onWake = hookOf<"onWake">();
    const s = await agent({ hooks: { onWake } });
    await send(s, "a");
    await s.complete(s.first);
    for (const status of ["done", "todo"] as const) await s.settled(s.api.tasks.update({ taskId: "t", status }));
    await send(s, "b");
    expect(onWake.mock.calls.map(([{ signals }]) => signals.map(({ key }) => key))).toEqual([["a"], ["a", "b"]]);
  });

  test("if there is none, since the task's last run has been pruned", async () => {
    const s = await agent({ keepHistory: "10 days" });
    await s.complete(s.first, { verdict: "needs_review" });
    await s.advance("11 days", 2);
    await send(s, "a");
    expect(await s.task()).toMatchObject({
      status: "blocked",
      blockedBecause: expect.stringMatching(/^a signal came/),
    });
    await s.finish({ agent: "ada" });
    expect(await keysFor(s, await s.owner())).toEqual(["a"]);
  });
});

test("a signal does not bring the notes of a monitor that is over", async () => {
  const s = await waiting();
  await s.api.monitors.clear({ taskId: "t" });
  await send(s, "a");
  expect((await s.run(await s.owner())).wake).toMatchObject({ reason: "signalled", notes: "" });
});

describe("sending", () => {
  test("again is a replay, even once the task is finished, and with other words a conflict", async () => {
    const s = await waiting();
    const { signalId } = await send(s, "ci");
    expect(await refusal(send(s, "ci", { text: "other" }))).toMatch(/^idempotency_conflict/);
    await s.complete(await s.owner());
    expect(await send(s, "ci")).toEqual({ signalId, replayed: true });
    expect(await s.api.explain({ kind: "signal", id: signalId })).toMatchObject({ status: "read", text: "about ci" });
    expect(await s.runCount()).toBe(2);
  });

  test("is refused for a task that is finished or unknown", async () => {
    const s = await scenario();
    expect(await refusal(send(s, "ci"))).toMatch(/^not_found/);
    await s.finish();
    expect(await refusal(send(s, "ci"))).toBe("not_accepted: task t is done, so nothing would read a signal");
  });

  test("is refused past its limits, and what was sent stays", async () => {
    const s = await agent();
    expect(await refusal(send(s, "big", { payload: "x".repeat(limits.signalBytesMax) }))).toMatch(/^limit_exceeded/);
    for (let n = 0; n < limits.signalsUnreadMax; n++) await s.api.signals.send({ taskId: "t", key: `${n}` });
    expect(await refusal(send(s, "one more"))).toMatch(/^limit_exceeded/);
    await s.complete(s.first);
    expect(await keysFor(s, await s.owner())).toHaveLength(limits.signalsUnreadMax);
  });

  test("keeps a payload that Postgres could not hold as text, and refuses such a text", async () => {
    const s = await waiting();
    const payload = { "\0": "half \ud83d", b: 1 };
    expect(await refusal(send(s, "odd", { text: "\0" }))).toMatch(/^invalid_input/);
    await send(s, "odd", { payload });
    expect(await s.context(await s.owner())).toMatchObject({ run: { signals: [{ payload }] } });
    expect(await send(s, "odd", { payload: { b: 1, "\0": "half \ud83d" } })).toMatchObject({ replayed: true });
  });

  test("commits and rolls back with the host's transaction", async () => {
    const s = await waiting();
    const client = new pg.Client(s.kit.options.databaseUrl);
    await client.connect();
    for (const end of ["rollback", "commit"]) {
      await client.query("begin");
      await s.api.signals.send({ taskId: "t", key: end }, { transaction: fromPg(client) });
      await s.settled(client.query(end));
    }
    await client.end();
    expect(await keysFor(s, await s.owner())).toEqual(["commit"]);
  });
});

test("timeoutAt holds after the woken run has left the task unfinished", async () => {
  const onEscalation = hookOf<"onEscalation">();
  const s = await agent({ hooks: { onEscalation } });
  await s.set(s.first, { timeoutAt: s.hour(3), recoveryPolicy: "escalate" });
  await s.yield(s.first);
  await s.advance("1h");
  await s.complete(await s.owner(), { verdict: "needs_review" });
  await s.advance("1h");
  expect((await s.task()).status).toBe("in_review");
  await s.advance("1h");
  expect(await s.task()).toMatchObject({ status: "blocked", blockedBecause: "the monitor timed out" });
  expect(onEscalation).toHaveBeenCalledOnce();
});
