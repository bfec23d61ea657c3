import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runnerLimits } from "../../src/limits.ts";
import { derivedId } from "../../src/machines/core/digest.ts";
import { findProcesses } from "../../src/process/end.ts";
import { oddAgent } from "../runner/rig.ts";
import { filesIn } from "../support/files-in.ts";
import { inLockstep } from "./lockstep.ts";
import { eventually } from "./scene.ts";
import { secret } from "./site.ts";

const story = inLockstep();
const daemon = `${JSON.stringify(process.execPath)} -e 'child_process.spawn("sleep", ["600"], { detached: true, stdio: "ignore" }).unref()'`;

story("cancelling sends TERM, then KILL, and ends a daemon too", async (scene) => {
  const id = await scene.shell(`${daemon}; trap 'echo got TERM' TERM; echo working; while :; do sleep 0.1; done`);
  await scene.logged(id, "working");
  await scene.moorline.runs.cancel(id);
  expect(await scene.ended(id)).toMatchObject({ status: "cancelled", hold: null });
  expect(scene.processes()).toEqual([]);
  expect(await scene.log(id)).toContain("got TERM");
  await scene.leavesNothing(id);
});

story("a command's end takes its daemon with it, even in a lease that is kept running", async (scene) => {
  const leases = [{ driver: "local", policy: "reuse_by_workspace" }] as const;
  const id = await scene.shell(daemon, { leases, disposition: "keep_running" });
  expect(await scene.ended(id)).toMatchObject({ status: "succeeded", leases: [{ resource: "running" }] });
  await scene.leavesNothing(id);
});

story("a run that is cancelled as its runner is spawned leaves nothing", async (scene) => {
  const held = scene.site.trap(scene.name, "after spawn");
  const id = await scene.shell("echo started");
  const release = await held;
  await scene.moorline.runs.cancel(id);
  release();
  expect(await scene.ended(id)).toMatchObject({ status: "cancelled" });
  const directory = join(scene.site.kit.options.dataDir, "runners", derivedId("runner", id));
  await eventually(() => !existsSync(directory));
  expect(findProcesses({ directory })).toEqual([]);
  expect(await scene.log(id)).toBe("");
});

story("a command is ended at its deadline", async (scene) => {
  const id = await scene.shell("await never", { deadline: "5s" });
  expect(await scene.ended(id)).toMatchObject({ status: "timed_out", reason: "deadline" });
  expect(scene.processes()).toEqual([]);
});

story("a command that floods is ended, and its log stays within its limit", async (scene) => {
  const id = await scene.start({ command: ["yes"] });
  expect(await scene.ended(id)).toMatchObject({ status: "failed", reason: "output_flood" });
  const { text, nextOffset } = await scene.moorline.runs.log({ runId: id, offset: runnerLimits.logBytesMax - 1000 });
  expect(text).toContain("[moorline]");
  expect(nextOffset).toBeLessThan(runnerLimits.logBytesMax + 1000);
  await scene.leavesNothing(id);
});

for (const [habit, status, reason] of [
  ["garbage", "failed", "protocol_error"],
  ["endless-line", "failed", "output_flood"],
  ["exits", "failed", "agent_exited"],
  ["errs", "failed", "agent_error"],
  ["silent", "timed_out", "no_progress"],
] as const) {
  story(`an agent with the habit "${habit}" ends its own run, as ${reason}`, async (scene) => {
    const limit = habit === "silent" ? { noProgressTimeout: 500 } : {};
    const id = await scene.start({ command: oddAgent(habit), acp: { prompt: "hello" }, ...limit });
    expect(await scene.ended(id)).toMatchObject({ status, reason, detail: expect.any(String), hold: null });
    await scene.leavesNothing(id);
    expect(await scene.ended(await scene.shell("true"))).toMatchObject({ status: "succeeded" });
  });
}

story("a session is resumed three times after its runner is killed, and no more", async (scene) => {
  const id = await scene.prompt("say working\nwait-for never");
  for (const times of [1, 2, 3, 4]) {
    await scene.logged(id, "working", times);
    await scene.killRunner(id);
  }
  const run = await scene.ended(id);
  expect(run).toMatchObject({
    reason: "attempts_spent",
    hold: null,
    recovery: { generation: 4, restart: "runner_lost" },
  });
  expect(scene.turns(run.session)).toHaveLength(4);
});

story("a secret reaches the agent that names it, and no row, log or runner's file", async (scene) => {
  const id = await scene.shell('env > "$SCENE/env"; echo working; await go', { secrets: ["API_KEY"] });
  await scene.logged(id, "working");
  expect(scene.read("env")).toContain(`API_KEY=${secret}\n`);
  expect(scene.read("env")).not.toContain("postgres");
  const { directory } = await scene.runner(id);
  const written = Object.values(filesIn(directory));
  scene.allow("go");
  await scene.ended(id);

  const tables = ["entities", "schedule", "journal", "payloads", "receipts", "settings"];
  const rows = await scene.site.sql(tables.map((table) => `select t::text from $s.${table} t`).join(" union all "));
  const everything = JSON.stringify([rows, written, await scene.log(id)]);
  expect(everything).toContain("API_KEY");
  expect(everything).not.toContain(secret);

  const other = await scene.shell("env");
  await scene.ended(other);
  expect(await scene.log(other)).not.toContain("API_KEY");
});

story("a secret that is not set fails the run by name, before anything starts", async (scene) => {
  const id = await scene.shell("echo started", { secrets: ["NO_SUCH_KEY"] });
  expect(await scene.ended(id)).toMatchObject({
    reason: "secret_missing",
    detail: expect.stringContaining("NO_SUCH_KEY"),
  });
  expect(await scene.log(id)).toBe("");
  await scene.leavesNothing(id);
});
