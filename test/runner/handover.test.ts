import { assert, describe, expect } from "vitest";
import { handoverId } from "../../src/machines/handover/agreement.ts";
import { runners } from "../../src/runner/client/index.ts";
import { RunnerGone } from "../../src/runner/runners.ts";
import { exampleAgent, gone, identity, kill, type Rig, signal, test } from "./rig.ts";

const a = identity("a");
const b = identity("b", 2);

async function warm(rig: Rig) {
  const runner = await rig.start(rig.prompt("pid", { keepWarm: true }));
  const { exit, checkpoint } = await rig.ended(runner);
  const agent = checkpoint?.processes[0];
  assert(exit.warm && agent);
  return { runner, agent, session: checkpoint.session };
}

describe.concurrent("a warm runner", () => {
  test("says so in the log when its agent cannot be told of a new working directory", async ({ rig }) => {
    const runner = await rig.start(rig.prompt("pid", { keepWarm: true }, {}, [...exampleAgent, "--no-resume"]));
    await rig.ended(runner);
    const agreement = await runners.attach(runner, a, b, signal);
    await runners.activate(runner, agreement, signal);
    await runners.confirm(runner, agreement, signal);
    const turn = rig.prompt("say still here", {}, { identity: b });
    await runners.begin(runner, { ...turn, launch: { ...turn.launch, cwd: rig.root } }, signal);
    expect((await rig.ended(runner, "b")).exit.reason).toBe("turn_ended");
    expect(rig.log("b")).toMatch(/^\[moorline\] The working directory has moved .*\nstill here\n$/);
  });

  test("goes on masking the secrets that its agent was started with, and stores none", async ({ rig }) => {
    const runner = await rig.start(rig.prompt("pid", { keepWarm: true }, { secrets: ["old-key"] }));
    await rig.ended(runner);
    const agreement = await runners.attach(runner, a, b, signal);
    await runners.activate(runner, agreement, signal);
    await runners.confirm(runner, agreement, signal);
    await runners.begin(runner, rig.prompt("say old-key new-key", {}, { identity: b, secrets: ["new-key"] }), signal);
    await rig.ended(runner, "b");
    expect(rig.log("b")).toBe("*** ***\n");
    await gone(runner.process);
    expect(JSON.stringify(rig.files())).not.toMatch(/old-key|new-key/);
  });

  test("passes its agent to the next run once, however often each step is repeated", async ({ rig }) => {
    const { runner, agent, session } = await warm(rig);
    const turn = rig.prompt("pid", { session, keepWarm: true }, { identity: b });
    const agreement = await runners.attach(runner, a, b, signal);
    await expect(runners.begin(runner, turn, signal)).rejects.toThrow("not handed over");
    expect(await runners.examine(runner, "b")).toMatchObject({ started: false, checkpoint: { run: "b", session } });
    for (let repeat = 0; repeat < 3; repeat++) {
      expect(await runners.attach(runner, a, b, signal)).toEqual(agreement);
      await runners.activate(runner, agreement, signal);
      expect(await runners.confirm(runner, agreement, signal)).toBe(handoverId(agreement));
      await runners.begin(runner, turn, signal);
      if (repeat > 0) await rig.ended(runner, "b");
    }
    expect([rig.log("a"), rig.log("b")]).toEqual([`pid ${agent.pid}\n`, `pid ${agent.pid}\n`]);

    // A node that thaws still thinks of the first run.
    await runners.begin(runner, rig.prompt("pid"), signal);
    await runners.terminate(runner, "a", signal);
    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "alive", exit: { reason: "turn_ended" } });
    expect(rig.turns(session)).toEqual(["pid", "pid"]);
  });

  test("replaces an attach until it is activated, and only within its task", async ({ rig }) => {
    const { runner } = await warm(rig);
    await expect(runners.attach(runner, a, { ...b, task: "other" }, signal)).rejects.toThrow("nothing else");
    const abandoned = await runners.attach(runner, a, b, signal);
    const agreement = await runners.attach(runner, a, identity("c", 2), signal);
    await expect(runners.activate(runner, abandoned, signal)).rejects.toThrow("another agreement");
    await runners.activate(runner, agreement, signal);
    await expect(runners.attach(runner, a, b, signal)).rejects.toThrow("another run");
  });

  test.for(["attached", "activated", "confirmed"] as const)("killed when %s is succeeded", async (phase, { rig }) => {
    const { runner, agent, session } = await warm(rig);
    const agreement = await runners.attach(runner, a, b, signal);
    if (phase !== "attached") await runners.activate(runner, agreement, signal);
    if (phase === "confirmed") await runners.confirm(runner, agreement, signal);
    await kill(runner.process);
    await gone(agent);

    const files = rig.files();
    const state = await runners.readHandover(runner);
    expect(rig.files()).toEqual(files);
    expect(state).toMatchObject({
      processes: "dead",
      record: {
        handover: { receipt: agreement, phase },
        checkpoint: { run: "b", session },
        credential: agreement.credential,
      },
    });
    await runners.bootstrap(runner);
    expect(rig.files().token).not.toBe(files.token);
    const successor = await rig.spawn(b);
    await runners.authenticate(successor, signal);
    expect(await runners.readHandover(successor)).toEqual(state);

    if (phase === "activated") await runners.activate(successor, agreement, signal);
    expect(await runners.confirm(successor, agreement, signal)).toBe(handoverId(agreement));
    await runners.begin(successor, rig.prompt("history", { session }, { identity: b }), signal);
    await rig.ended(successor, "b");
    expect(rig.log("b")).toMatch(/^\[moorline\] .* session up again\.\nturn 1: pid\nturn 2: history\n$/);
  });

  test("that is terminated voids its agreement", async ({ rig }) => {
    const { runner } = await warm(rig);
    const agreement = await runners.attach(runner, a, b, signal);
    await runners.terminate(runner, "b", signal);
    expect((await runners.readHandover(runner)).record?.credential.revocationEpoch).toBe(1);
    await expect(runners.activate(await rig.spawn(b), agreement, signal)).rejects.toThrow("revoked");
  });

  test("exits when its agent dies", async ({ rig }) => {
    const { runner, agent } = await warm(rig);
    await kill(agent);
    await gone(runner.process);
    await expect(runners.attach(runner, a, b, signal)).rejects.toThrow(RunnerGone);
  });
});
