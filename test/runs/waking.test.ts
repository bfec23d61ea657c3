import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { agent as exampleAgent } from "../../src/demo/installation.ts";
import { eventually, managed } from "./managed.ts";
import type { Start } from "./scenario.ts";

const inAnHour = () => ({ nextCheckAt: new Date(Date.now() + 3_600_000).toISOString(), notes: "look at CI" });

test("a woken command finds its signals in a file", async () => {
  const { kit, start, ended, nth } = await managed();
  await kit.script(({ env }) => ({
    answer: env.MOORLINE_SIGNALS ? readFileSync(env.MOORLINE_SIGNALS, "utf8") : "none",
  }));
  await ended(await start({}));
  await kit.moorline.signals.send({ taskId: "t", key: "ci", text: "green", payload: { build: 41 } });
  const { text } = await kit.moorline.runs.log({ runId: (await nth(2)).id });
  expect(JSON.parse(text)).toEqual([{ key: "ci", text: "green", payload: { build: 41 }, at: expect.any(String) }]);
});

test("a woken command that keeps failing has its task blocked, after three tries", async () => {
  const { kit, start, ended, task } = await managed();
  await kit.script(async ({ env, call }) => {
    if (env.MOORLINE_WAKE_REASON) return { fail: "agent_error" };
    await call("set_task_monitor", { idempotencyKey: "k", monitor: inAnHour() });
    await call("complete_run", { verdict: "yielded" });
  });
  await ended(await start({}));
  await kit.advance("1h");
  await eventually(async () => (await task()).status === "blocked");
  expect((await task()).runs.map(({ status }) => status)).toEqual(["succeeded", "failed", "failed", "failed"]);
});

async function conversation() {
  const m = await managed({ drivers: [] });
  const say = (start: Start = {}, acp = {}) =>
    m
      .start({
        command: exampleAgent,
        leases: [{ driver: "local", policy: "reuse_by_workspace" }],
        acp: { prompt: "history", ...acp },
        ...start,
      })
      .then(m.ended);
  return { ...m, say };
}

test("a session is continued in a new process, on request or by a wake, even by a run that destroys the sandbox", async () => {
  const { kit, say, nth } = await conversation();
  expect(await say()).toMatchObject({ sessionContinued: false, sessionNote: null });
  const fresh = await say();
  expect(fresh).toMatchObject({ sessionContinued: false, answer: "turn 1: history" });
  await kit.moorline.signals.send({ taskId: "t", key: "ci", text: "green" });
  expect(await nth(3)).toMatchObject({ sessionContinued: true, session: fresh.session });
  const last = await say({ disposition: "destroy" }, { continue: true });
  expect(last).toMatchObject({ sessionContinued: true, answer: expect.stringContaining("turn 3: history") });
  expect(last.usage?.totalTokens).toBeGreaterThan(0);

  expect(await say({}, { continue: true })).toMatchObject({
    status: "succeeded",
    sessionContinued: false,
    sessionNote: expect.stringContaining("sandbox"),
  });
});

test("a run that cannot continue says why", async () => {
  const { say } = await conversation();
  expect((await say({}, { continue: true })).sessionNote).toBe("no earlier run of its task had a session");
  expect((await say({ agent: "bob" }, { continue: true })).sessionNote).toMatch(/that of the agent default$/);
  const elsewhere = await say({ agent: "bob", command: [...exampleAgent, "--sessions", "other"] }, { continue: true });
  expect(elsewhere).toMatchObject({ status: "succeeded", sessionNote: expect.stringContaining("no longer had") });
});
