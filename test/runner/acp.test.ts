import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { assert, describe, expect } from "vitest";
import { signal as send } from "../../src/process/end.ts";
import { runners } from "../../src/runner/client/index.ts";
import { choose } from "../../src/runner/program/acp/permissions.ts";
import { exampleAgent, oddAgent, signal, test } from "./rig.ts";

describe.concurrent("an ACP agent", () => {
  test("takes one turn, under the run's permission policy", async ({ rig }) => {
    const turn = rig.prompt("say héllo\nask-permission read\nask-permission edit", { permissions: "allow_reads" });
    const { exit, checkpoint } = await rig.ended(await rig.start(turn));
    expect(exit).toEqual({
      reason: "turn_ended",
      code: null,
      signal: null,
      survivors: [],
      warm: false,
      answer: "héllo\npermission allowed\npermission denied",
      usage: { inputTokens: 6, outputTokens: 5, cachedTokens: null, totalTokens: 11, cost: null },
    });
    expect(checkpoint).toMatchObject({ agent: "coder", task: "task", run: "a", resumable: true, failed: false });
    expect(rig.log()).toMatch(/héllo\n.*Allowed.*\npermission allowed\n.*Denied.*\npermission denied\n/);
  });

  test.for(["SIGKILL", "SIGTERM"] as const)("has its session loaded after its runner got %s", async (name, { rig }) => {
    const prompt = "say working\nwait-for go";
    const first = await rig.start(rig.prompt(prompt));
    const news = await runners.watch(first, "a", null, signal);
    assert(news.type === "checkpoint");
    const { session } = news.checkpoint;
    await rig.logged("working");
    send(first.process, name);
    expect(await runners.watch(first, "a", session, signal)).toEqual({ type: "lost" });
    const evidence = { runner: "dead", processes: "dead", started: true, checkpoint: news.checkpoint, exit: null };
    expect(await runners.examine(first, "a")).toEqual(evidence);

    writeFileSync(join(rig.cwd, "go"), "");
    expect((await rig.run(rig.prompt(prompt, { session }))).reason).toBe("turn_ended");
    expect(rig.turns(session)).toEqual([prompt, prompt]);
    expect(rig.log()).toMatch(/^working\n\[moorline\] The run was interrupted.*\nworking\nfound go\n$/);
  });

  test("is resumed without a replay when it can do that", async ({ rig }) => {
    await rig.run(rig.prompt("", { session: "s" }, {}, oddAgent("resumes")));
    expect(rig.log()).toMatch(/\nsession\/resume\n?$/);
  });

  test("is not asked to load a session when it cannot", async ({ rig }) => {
    const turn = rig.prompt("say hi", { session: "s" }, {}, [...exampleAgent, "--no-resume"]);
    expect((await rig.run(turn)).reason).toBe("resume_unsupported");
  });

  test("hears session/cancel before any signal", async ({ rig }) => {
    const runner = await rig.start(rig.prompt("", { permissions: "allow" }, {}, oddAgent("waits")));
    await rig.logged("waiting");
    await runners.terminate(runner, "a", signal);
    expect((await rig.ended(runner)).exit.reason).toBe("cancelled");
    expect(rig.log()).toBe("waiting\nsaw the cancel\n");
  });

  test.for([
    ["garbage", "protocol_error"],
    ["wrong-version", "protocol_error"],
    ["bad-session", "protocol_error"],
    ["answers-null", "protocol_error"],
    ["endless-line", "output_flood"],
    ["endless-nesting", "output_flood"],
    ["endless-updates", "output_flood"],
    ["deaf", "output_flood"],
    ["exits", "agent_exited"],
    ["errs", "agent_error"],
    ["refuses", "agent_refused"],
    ["runs-out", "agent_limit"],
    ["silent", "no_progress"],
    ["waits", "no_progress"],
  ] as const)("with the habit %s ends with %s, and is not kept", async ([habit, reason], { rig }) => {
    const change = { noProgressMs: reason === "no_progress" ? 1000 : null };
    const runner = await rig.start(rig.prompt("", { keepWarm: true }, change, oddAgent(habit)));
    const { exit, checkpoint } = await rig.ended(runner);
    expect(exit).toMatchObject({ reason, warm: false, survivors: [], code: habit === "exits" ? 7 : null });
    expect(checkpoint?.failed).not.toBe(false);
    expect((await runners.examine(runner, "a")).processes).toBe("dead");
  });
});

test("no policy allows more than once, and deny allows nothing", () => {
  const [once, always, reject] = (["allow_once", "allow_always", "reject_once"] as const).map((kind) => ({
    kind,
    name: kind,
    optionId: kind,
  }));
  assert(once && always && reject);
  expect(choose(true, [always, once, reject])).toBe(once);
  expect(choose(true, [always, reject])).toBe(reject);
  expect(choose(false, [once, reject])).toBe(reject);
  expect(choose(false, [once, always])).toBeUndefined();
});
