import { spawn } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { describe, expect } from "vitest";
import { identify, liveness } from "../../src/process/identity.ts";
import { oddAgent } from "../runner/rig.ts";
import { inLockstep } from "./lockstep.ts";
import { eventually, type Scene, type Start } from "./scene.ts";

const counted = 'echo started >> "$SCENE/starts"; echo working; await go';

async function atWork(scene: Scene, start?: Start): Promise<string> {
  const id = await scene.shell(counted, start);
  await scene.logged(id, "working");
  return id;
}

async function midTurn(scene: Scene, ...flags: string[]): Promise<string> {
  const id = await scene.prompt(`say working\nwait-for ${scene.directory}/go`, {}, ...flags);
  await scene.logged(id, "working");
  return id;
}

/** A blocked run names its reason, stops its task with advice, and keeps its runner's files and its sandbox. */
async function expectBlocked(scene: Scene, id: string, reason: string, held: boolean): Promise<void> {
  const run = await scene.ended(id);
  expect(run).toMatchObject({ status: "failed", reason, recovery: { kind: "blocked", reason } });
  expect(run.detail).toMatch(/; (cancel|check|read|find)/);
  expect(run.hold !== null).toBe(held);
  expect((await scene.task()).ownerRunId).toBe(held ? id : null);
  await eventually(async () => (await scene.run(id)).leases[0]?.resource === (held ? "running" : "stopped"));
  expect(readdirSync((await scene.runner(id)).directory)).toContain("journal.json");
}

describe("after kill -9 of its node", () => {
  const story = inLockstep();

  for (const points of [
    ...["before spawn", "after spawn", "before begin", "after begin"].map((point) => [point, point]),
    ["after spawn", "before begin", "after begin"],
  ]) {
    story(`a command starts once, with kills ${points.join(", ")}`, async (scene, node) => {
      let id = "";
      for (const point of points) {
        await scene.holdAt(point, async () => {
          if (id) await node.start();
          else id = await scene.shell(counted);
        });
        await node.stop();
        expect((await scene.run(id)).runnerPid !== null).toBe(point.endsWith("begin"));
        if (point !== "after begin") expect(scene.processes()).toEqual([]);
      }
      await node.start();
      scene.allow("go");
      expect(await scene.ended(id)).toMatchObject({ status: "succeeded" });
      expect(scene.read("starts")).toBe("started\n");
      await scene.leavesNothing(id);
    });
  }

  story("a run is adopted again and again, at no cost and with no gap in its log", async (scene, node) => {
    const id = await scene.shell("for n in 1 2 3 4; do echo up $n; await down$n; echo down $n; await up$n; done");
    await scene.logged(id, "up 1");
    const { runnerPid } = await scene.run(id);
    for (const n of [1, 2, 3, 4]) {
      await node.stop();
      scene.allow(`down${n}`);
      await scene.logged(id, `down ${n}`);
      await node.start();
      await eventually(async () => (await scene.run(id)).recovery?.generation === n);
      scene.allow(`up${n}`);
    }
    const recovery = { kind: "reattach_existing_runner", generation: 4, restart: "crash" };
    expect(await scene.ended(id)).toMatchObject({ status: "succeeded", runnerPid, recovery });
    expect(await scene.log(id)).toBe([1, 2, 3, 4].map((n) => `up ${n}\ndown ${n}\n`).join(""));
    const { items: journal } = await scene.moorline.journal({ kind: "run", id });
    expect(journal.filter(({ event }) => event === "examine.done").map(({ detail }) => detail)).toMatchObject(
      Array(4).fill({ restart: "crash", evidence: { runner: "alive", processes: "alive", started: true } }),
    );
  });

  story("a run that ended meanwhile is read from its exit record", async (scene, node) => {
    const id = await scene.shell("echo working; await go; echo last words; exit 3");
    await scene.logged(id, "working");
    await node.stop();
    scene.allow("go");
    const { process } = await scene.runner(id);
    await eventually(() => liveness(process) === "dead");
    await node.start();
    expect(await scene.ended(id)).toMatchObject({
      status: "failed",
      exitCode: 3,
      recovery: { kind: "already_finalized" },
    });
    expect(await scene.log(id)).toBe("working\nlast words\n");
    await scene.leavesNothing(id);
  });

  story("a reported result stands when the runner is lost, and the run's processes are ended", async (scene, node) => {
    const runId = await atWork(scene);
    await scene.moorline.runs.complete({ runId, verdict: "done" });
    await node.stop();
    await scene.killRunner(runId);
    await node.start();
    expect(await scene.ended(runId)).toMatchObject({ status: "succeeded", recovery: { kind: "already_finalized" } });
    await scene.leavesNothing(runId);
  });

  story("a command with no exit record is never run again, even with retries", async (scene, node) => {
    const id = await atWork(scene, { retries: 2, disposition: "destroy" });
    await node.stop();
    await scene.killRunner(id);
    await scene.killProcesses();
    await node.start();
    await expectBlocked(scene, id, "outcome_unknown", false);
    expect(await scene.task()).toMatchObject({ status: "blocked", runs: [{ id }] });
    expect(scene.read("starts")).toBe("started\n");
  });

  for (const lift of ["cancel", "resolve"] as const) {
    story(`a command that outlived its runner holds its task until ${lift}`, async (scene, node) => {
      const id = await atWork(scene);
      await node.stop();
      await scene.killRunner(id);
      await node.start();
      await expectBlocked(scene, id, "processes_alive", true);
      expect((await scene.run(id)).wait).toMatchObject({ stuck: true, fix: expect.stringContaining(`cancel ${id}`) });
      await expect(scene.start({ onBusy: "refuse" })).rejects.toThrow(id);
      expect(scene.processes()).not.toEqual([]);

      if (lift === "resolve") await scene.killProcesses();
      await scene.moorline.runs[lift](id);
      await eventually(async () => (await scene.task()).ownerRunId === null);
      expect(scene.processes()).toEqual([]);
      await expectBlocked(scene, id, "processes_alive", false);
    });
  }

  for (const [reason, change] of [
    ["task_reassigned", { assignee: "another" }],
    ["task_finished", { status: "done" }],
    ["task_finished", { status: "cancelled" }],
  ] as const) {
    story(`a live run is held when its task became ${JSON.stringify(change)}`, async (scene, node) => {
      const id = await atWork(scene);
      await node.stop();
      await scene.moorline.tasks.update({ taskId: scene.name, ...change });
      await node.start();
      expect(await scene.ended(id)).toMatchObject({ reason, hold: expect.any(String) });
      await scene.moorline.runs.cancel(id);
      await eventually(async () => (await scene.run(id)).hold === null);
      expect(scene.processes()).toEqual([]);
      expect(await scene.task()).toMatchObject(change);
    });
  }

  story("a session is resumed by a new runner", async (scene, node) => {
    const id = await midTurn(scene);
    await node.stop();
    const lost = await scene.killRunner(id);
    await eventually(() => scene.processes().length === 0);
    scene.allow("go");
    await node.start();
    const run = await scene.ended(id);
    expect(run).toMatchObject({ status: "succeeded", recovery: { kind: "resume_dead_runner", generation: 1 } });
    expect(run.runnerPid).not.toBe(lost.process.pid);
    expect(new Set(scene.turns(run.session).map(({ pid }) => pid)).size).toBe(2);
    await scene.leavesNothing(id);
  });

  story("a run is blocked when its agent cannot resume", async (scene, node) => {
    const id = await midTurn(scene, "--no-resume");
    await node.stop();
    await scene.killRunner(id);
    await eventually(() => scene.processes().length === 0);
    await node.start();
    await expectBlocked(scene, id, "resume_unsupported", false);
  });

  story("a run is blocked when its agent started and left no checkpoint", async (scene, node) => {
    const id = await scene.start({ command: oddAgent("silent"), acp: { prompt: "hello" } });
    await eventually(() => scene.processes().length > 0);
    await node.stop();
    await scene.killRunner(id);
    await scene.killProcesses();
    await node.start();
    await expectBlocked(scene, id, "checkpoint_mismatch", false);
  });

  story("a runner that never began is set aside, and the run starts afresh", async (scene, node) => {
    const id = await scene.holdAt("before begin", () => scene.shell(counted));
    await node.stop();
    const { directory } = await scene.killRunner(id);
    await node.start();
    await scene.logged(id, "working");
    expect(existsSync(`${directory}.aside`)).toBe(true);
    scene.allow("go");
    expect(await scene.ended(id)).toMatchObject({ status: "succeeded", recovery: { kind: "bootstrap_incomplete" } });
    expect(scene.read("starts")).toBe("started\n");
    await scene.leavesNothing(id);
  });

  story("a stranger with the runner's pid is neither adopted nor signalled", async (scene, node) => {
    const id = await atWork(scene);
    await node.stop();
    await scene.killRunner(id);
    await scene.killProcesses();
    const stranger = identify(spawn("sleep", ["600"], { cwd: scene.directory, stdio: "ignore" }).pid!)!;
    await scene.site.alter("run", id, "context.runner.process.pid", stranger.pid);
    await scene.moorline.runs.cancel(id);
    await node.start();
    expect(await scene.ended(id)).toMatchObject({ status: "cancelled", hold: null });
    expect(liveness(stranger)).toBe("alive");
  });

  story("a runner of another host counts as alive, so only resolve lifts the hold", async (scene, node) => {
    const id = await atWork(scene);
    await node.stop();
    await scene.site.alter("run", id, "context.runner.process.host", "another");
    await node.start();
    await expectBlocked(scene, id, "processes_alive", true);
    await scene.moorline.runs.cancel(id);
    await eventually(async () => (await scene.run(id)).hold?.endsWith(String((await scene.run(id)).runnerPid)));
    expect(scene.processes()).not.toEqual([]);
    await scene.moorline.runs.resolve(id);
    expect((await scene.task()).ownerRunId).toBeNull();
  });
});

describe("after its node was shut down", () => {
  const story = inLockstep({ signal: "SIGTERM" });

  story("a run is adopted, and its recovery says that the restart was graceful", async (scene, node) => {
    const id = await atWork(scene);
    await node.stop();
    await node.start();
    const recovery = await eventually(async () => (await scene.run(id)).recovery);
    expect(recovery).toMatchObject({ kind: "reattach_existing_runner", restart: "graceful" });
    scene.allow("go");
    expect(await scene.ended(id)).toMatchObject({ status: "succeeded" });
  });
});
