import { expect, test, vi } from "vitest";
import type { Moorline } from "../../src/index.ts";
import { fakeDriver, type TestKit } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";

type Start = Partial<Parameters<Moorline["runs"]["start"]>[0]>;

const production = {
  command: ["claude-agent-acp"],
  acp: { prompt: "Fix the build.", model: "opus", mode: "acceptEdits" },
  secrets: ["ANTHROPIC_API_KEY"],
  leases: [{ driver: "docker", spec: { image: "ours" } }],
} satisfies Start;

const eventually = <A>(check: () => Promise<A>) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });
const hostKit = () => startKit({ drivers: [fakeDriver("docker"), fakeDriver("local")], secrets: () => "made-up-key" });

async function ended({ moorline }: TestKit, id: string) {
  const explain = () => moorline.explain({ kind: "run", id });
  await eventually(async () => ["succeeded", "failed", "cancelled"].includes((await explain()).status));
  return { ...(await explain()), log: (await moorline.runs.log({ runId: id })).text };
}

async function run(kit: TestKit, start: Start) {
  return ended(kit, (await kit.moorline.runs.start({ taskId: "t", ...start })).runId);
}

test("a production spec yields, is woken after a restart, and finishes", async () => {
  const kit = await hostKit();
  await kit.script(async ({ prompt, env, say, call }) => {
    expect([prompt, env.ANTHROPIC_API_KEY]).toEqual(["Fix the build.", "made-up-key"]);
    await expect(call("complete_run", { verdict: "yielded" })).rejects.toThrow("set_task_monitor");
    const monitor = { nextCheckAt: new Date(Date.now() + 3_600_000).toISOString(), notes: "look at CI" };
    await call("set_task_monitor", { idempotencyKey: "k", monitor });
    await say("Waiting for CI.");
    await call("complete_run", { verdict: "yielded" });
  });
  expect(await run(kit, production)).toMatchObject({
    status: "succeeded",
    verdict: "yielded",
    log: expect.stringMatching(/^Waiting for CI.\n?$/),
  });

  await kit.script(async ({ prompt, call }) => {
    expect(prompt).toContain("look at CI");
    await call("complete_run", { verdict: "done" });
    return { answer: "Fixed.", usage: { inputTokens: 100, outputTokens: 20 } };
  });
  await kit.restart();
  await kit.advance("1h");
  const { runs } = await kit.moorline.explain({ kind: "task", id: "t" });
  const woken = await Promise.all(runs.map(({ id }) => ended(kit, id)));
  expect(woken.find(({ wake }) => wake)).toMatchObject({
    status: "succeeded",
    verdict: "done",
    log: expect.stringContaining("Fixed."),
  });
});

test("the run's policy answers what a script asks", async () => {
  const kit = await hostKit();
  await kit.script(async ({ ask }) => ({
    answer: `${await ask({ title: "Read app.ts", tool: "read" })} ${await ask({ title: "Edit app.ts" })}`,
  }));
  const { log } = await run(kit, { ...production, acp: { prompt: "Look.", permissions: "allow_reads" } });
  expect(log).toContain("true false");
});

test("a script fails in each way that it names, and by throwing", async () => {
  const kit = await hostKit();
  for (const fail of ["login_required", "rate_limited", "model_error", "agent_error"] as const) {
    await kit.script(() => ({ fail }));
    expect(await run(kit, { ...production, taskId: fail })).toMatchObject({ status: "failed", reason: fail });
  }
  await kit.script(() => Promise.reject(new Error("expected 429 to be 200")));
  expect(await run(kit, production)).toMatchObject({
    reason: "agent_error",
    log: expect.stringContaining("to be 200"),
  });
});

test.for([production, { command: ["make"] }])("a cancel reaches the script of $command", async (start) => {
  const kit = await hostKit();
  const began = Promise.withResolvers<AbortSignal>();
  await kit.script(({ signal }) => {
    began.resolve(signal);
    return new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
  });
  const { runId } = await kit.moorline.runs.start({ taskId: "t", ...start });
  const signal = await began.promise;
  expect(signal.aborted).toBe(false);
  await kit.moorline.runs.cancel(runId);
  await eventually(async () => signal.aborted);
  expect((await ended(kit, runId)).status).toBe("cancelled");
});

test("a plain command prints, calls tools and exits", async () => {
  const kit = await hostKit();
  await kit.script(async ({ say, call, env }) => {
    await say(JSON.stringify((await call("get_task_context")).task));
    return env.BROKEN ? { fail: "agent_error" } : { answer: "built" };
  });
  expect(await run(kit, { command: ["make"] })).toMatchObject({
    exitCode: 0,
    log: expect.stringMatching(/"id":"t".*\nbuilt\n$/),
  });
  const broken = await run(kit, { taskId: "other", command: ["make"], env: { BROKEN: "1" } });
  expect(broken).toMatchObject({ status: "failed", exitCode: 1 });
});

test("a script plays on a fake driver that has exec, and the driver gets that back afterwards", async () => {
  const exec = vi.fn(() => Promise.reject(new Error("The real command would have run.")));
  const driver = { ...fakeDriver("docker"), exec };
  const kit = await startKit({ drivers: [driver], secrets: () => "made-up-key" });
  await kit.script(() => ({ answer: `The driver has exec: ${"exec" in driver}` }));
  expect(await run(kit, production)).toMatchObject({ status: "succeeded", log: "The driver has exec: false" });
  expect(exec).not.toHaveBeenCalled();
  await kit.close();
  await expect(driver.exec()).rejects.toThrow("real command");
});
