import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, vi } from "vitest";
import { runnerLimits, transcriptLimits } from "../../src/limits.ts";
import { signal as send } from "../../src/process/end.ts";
import { identify, liveness } from "../../src/process/identity.ts";
import { runners } from "../../src/runner/client/index.ts";
import { inFile } from "../../src/runner/log.ts";
import { RunnerGone } from "../../src/runner/runners.ts";
import { transcriptPath } from "../../src/runner/transcript/file.ts";
import { readTranscript } from "../../src/runner/transcript/reading.ts";
import { gone, signal, test } from "./rig.ts";

describe.concurrent("a plain command", () => {
  test("leaves its output and its exit code, and then its runner exits", async ({ rig }) => {
    const turn = rig.shell("echo out; echo err >&2; exit 3");
    const runner = await rig.start(turn);
    await gone(runner.process);
    const { exit } = await rig.ended(runner);
    expect(exit).toEqual({ reason: "exited", code: 3, signal: null, survivors: [], warm: false });
    expect(rig.log().split("\n").sort()).toEqual(["", "err", "out"]);
    expect(runner.program).toEqual(await runners.program());
    await expect(runners.begin(runner, turn, signal)).rejects.toThrow(RunnerGone);
  });

  test("sees only the allowed environment and its own, none of which is stored", async ({ rig }) => {
    vi.stubEnv("MOORLINE_TOKEN", "ours");
    const launch = { command: ["env"], env: { API_KEY: "hunter2" }, cwd: rig.cwd };
    await rig.run(rig.command([], { launch }));
    vi.unstubAllEnvs();
    expect(rig.log()).toMatch(/^API_KEY=hunter2$/m);
    expect(rig.log()).toMatch(/^PATH=/m);
    expect(rig.log()).not.toMatch(/MOORLINE_TOKEN|VITEST/);
    expect(readFileSync(join(rig.directory, "journal.json"), "utf8")).not.toContain("hunter2");
    expect(statSync(rig.directory).mode & 0o777).toBe(0o700);
  });

  test("takes with it a daemon that left its process group", async ({ rig }) => {
    const script = `const daemon = child_process.spawn("sleep", ["60"], { detached: true, stdio: "ignore" });
      fs.writeFileSync("pid", String(daemon.pid)); daemon.unref()`;
    expect(await rig.run(rig.command([process.execPath, "-e", script]))).toMatchObject({ code: 0, survivors: [] });
    const daemon = identify(Number(readFileSync(join(rig.cwd, "pid"), "utf8")));
    expect(daemon ? liveness(daemon) : "dead").toBe("dead");
  });

  test.for([
    ["deadline", { deadlineInMs: 100 }],
    ["no_progress", { noProgressMs: 100, deadlineInMs: 2 ** 32 }],
  ] as const)("is ended by its runner with %s", async ([reason, change], { rig }) => {
    expect(await rig.run(rig.shell("sleep 60", change))).toMatchObject({ reason, signal: "SIGTERM" });
  });

  test("is abandoned when no node comes back", async ({ rig }) => {
    const runner = await rig.start(rig.shell("sleep 60", { lingerMs: 100 }));
    await gone(runner.process);
    expect(await runners.examine(runner, "a")).toMatchObject({ processes: "dead", exit: { reason: "abandoned" } });
  });

  test("outlasts the wait for a node while one is watching", async ({ rig }) => {
    const exit = await rig.run(rig.shell("sleep 60", { lingerMs: 1500, deadlineInMs: 2500 }));
    expect(exit.reason).toBe("deadline");
  });

  test("that does not exist says so", async ({ rig }) => {
    expect((await rig.run(rig.command(["no-such-program"]))).reason).toBe("program_missing");
  });

  test("with no working directory fails to spawn", async ({ rig }) => {
    const launch = { command: ["true"], env: {}, cwd: join(rig.root, "missing") };
    expect((await rig.run(rig.command([], { launch }))).reason).toBe("spawn_failed");
  });

  test("that floods fills its log, which says so once, and is ended", async ({ rig }) => {
    expect((await rig.run(rig.command(["yes"]))).reason).toBe("output_flood");
    expect(rig.log().slice(runnerLimits.logBytesMax)).toMatch(/^\n\[moorline] The log is full[^\n]*\n$/);
  });

  test("that fills its transcript finds it saying so once, as its last event", async ({ rig }) => {
    expect((await rig.run(rig.shell("head -c 12000000 /dev/zero"))).code).toBe(0);
    const path = transcriptPath(rig.logPath());
    const { events } = await readTranscript(inFile(path), transcriptLimits.bytesMax - 10);
    expect(events).toMatchObject([{ type: "note", text: expect.stringMatching(/^The transcript is full/) }]);
    expect(rig.log()).toHaveLength(12_000_000);
  });

  test("that ignores TERM is killed when cancelled", async ({ rig }) => {
    const runner = await rig.start(rig.shell("trap '' TERM; echo up; sleep 60"));
    await rig.logged("up");
    expect(await runners.terminate(runner, "a", signal)).toEqual({ survivors: [] });
    const exit = { reason: "cancelled", signal: "SIGKILL" };
    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "dead", processes: "dead", exit });
  });

  test("under a frozen runner is reported unresponsive, and can still be ended", async ({ rig }) => {
    const turn = rig.shell("while sleep 0.05; do echo up; done", { noProgressMs: 1000 });
    const runner = await rig.start(turn);
    await rig.logged("up");
    send(runner.process, "SIGSTOP");
    // As a restarted node does before it watches.
    await runners.begin(runner, turn, signal);
    expect(await runners.watch(runner, "a", null, signal)).toEqual({ type: "unresponsive" });
    expect(await runners.terminate(runner, "a", signal)).toEqual({ survivors: [] });
    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "dead", processes: "dead" });
  });

  test("carries on when a watch is given up", async ({ rig }) => {
    const runner = await rig.start(rig.shell("until [ -e go ]; do sleep 0.02; done"));
    await expect(runners.watch(runner, "a", null, AbortSignal.timeout(20))).rejects.toThrow();
    writeFileSync(join(rig.cwd, "go"), "");
    expect((await rig.ended(runner)).exit.code).toBe(0);
  });
});
