import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, watch, writeFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { describe, expect } from "vitest";
import { runners } from "../../src/runner/client/index.ts";
import { RunnerGone } from "../../src/runner/runners.ts";
import { paths } from "../../src/runner/state/layout.ts";
import { readAll } from "../../src/runner/state/protocol.ts";
import { gone, identity, kill, signal, test } from "./rig.ts";

const counted = "echo started; until [ -e go ]; do sleep 0.02; done";

describe.concurrent("a runner's directory", () => {
  test("gives racing nodes one runner and one agent", async ({ rig }) => {
    const started = await Promise.all([1, 2, 3].map(() => rig.start(rig.shell(counted))));
    expect(new Set(started.map((runner) => runner.process.pid)).size).toBe(1);
    const runner = await rig.start(rig.shell(counted));
    await expect(rig.spawn(identity("b"))).rejects.toThrow("another run");
    writeFileSync(join(rig.cwd, "go"), "");
    await rig.ended(runner);
    expect(rig.log()).toBe("started\n");
  });

  test("keeps the runner of a node that was killed as it spawned", async ({ rig }) => {
    await mkdir(rig.directory, { recursive: true });
    const watcher = watch(rig.directory);
    const script = `const { runners } = await import("${import.meta.resolve("../../src/runner/client/index.ts")}");
      await runners.spawn(JSON.parse(process.argv[1]), new AbortController().signal);`;
    const request = JSON.stringify({ directory: rig.directory, identity: identity("a") });
    const node = spawn(process.execPath, ["--input-type=module", "-e", script, request]);
    await once(watcher, "change");
    node.kill("SIGKILL");
    watcher.close();
    await rig.run(rig.shell("echo started"));
    expect(rig.log()).toBe("started\n");
    expect(readdirSync(rig.directory).filter((name) => name.startsWith("seat"))).toEqual(["seat.0"]);
  });

  test("never has a command run again after its runner is lost", async ({ rig }) => {
    const first = await rig.start(rig.shell(counted));
    await rig.logged("started");
    await kill(first.process);
    expect(await runners.watch(first, "a", null, signal)).toEqual({ type: "lost" });
    const evidence = { runner: "dead", processes: "alive", started: true, checkpoint: null, exit: null };
    expect(await runners.examine(first, "a")).toEqual(evidence);

    await expect(rig.start(rig.shell(counted))).rejects.toThrow("may still be alive");
    expect(await runners.terminate(first, "a", signal)).toEqual({ survivors: [] });
    await expect(rig.start(rig.shell(counted))).rejects.toThrow("can only be resumed");
    expect(rig.log()).toBe("started\n");
  });

  test("keeps the outcome of a run whose runner died while ending it", async ({ rig }) => {
    const straggler = "(trap 'echo asked' TERM; touch up; while :; do sleep 0.02; done) 2>/dev/null &";
    const runner = await rig.start(rig.shell(`${straggler} until [ -e up ]; do sleep 0.02; done; exit 4`));
    await rig.logged("asked");
    await kill(runner.process);
    expect(await runners.examine(runner, "a")).toMatchObject({ processes: "alive", exit: null });
    await runners.terminate(runner, "a", signal);
    expect((await rig.ended(runner)).exit).toMatchObject({ reason: "exited", code: 4 });
  });

  test("is set aside whole, and a late node cannot disturb the fresh runner", async ({ rig }) => {
    const first = await rig.spawn();
    await expect(runners.setAside(first)).rejects.toThrow("may still be alive");
    await kill(first.process);
    await runners.setAside(first);
    expect(existsSync(paths.record(paths.archive(rig.directory, first.process)))).toBe(true);
    expect(await runners.examine(first, "a")).toMatchObject({ processes: "dead", started: false });

    const second = await rig.start(rig.shell(counted));
    await expect(runners.begin(first, rig.shell(counted), signal)).rejects.toThrow(RunnerGone);
    await runners.setAside(first);
    await runners.terminate(first, "a", signal);
    await expect(runners.clear(first)).rejects.toThrow("at work");
    writeFileSync(join(rig.cwd, "go"), "");
    expect((await rig.ended(second)).exit.code).toBe(0);
    expect(rig.log()).toBe("started\n");

    await gone(second.process);
    const clearing = runners.clear(second);
    await setImmediate();
    expect((await runners.readHandover(second)).cleanupPending).toBe(true);
    await clearing;
    await runners.clear(second);
    expect(readdirSync(dirname(rig.directory))).toEqual([]);
  });

  test("shows an archive that was begun and not finished", async ({ rig }) => {
    const runner = await rig.spawn();
    await kill(runner.process);
    writeFileSync(paths.archives(rig.directory), "in the way");
    await expect(runners.setAside(runner)).rejects.toThrow();
    expect(await runners.readHandover(runner)).toMatchObject({ archivePending: true, cleanupPending: false });
    await expect(rig.spawn()).rejects.toThrow("set aside");
    rmSync(paths.archives(rig.directory));
    await runners.setAside(runner);
    expect(await runners.readHandover(runner)).toMatchObject({ archivePending: false });
  });

  test("rules nothing out once its record has changed by a byte", async ({ rig }) => {
    const runner = await rig.spawn();
    await kill(runner.process);
    const record = paths.record(rig.directory);
    writeFileSync(record, readFileSync(record, "utf8").replace("coder", "codes"));
    expect((await runners.examine(runner, "a")).started).toBe(true);
    expect((await runners.readHandover(runner)).record).toBeNull();
    await expect(rig.spawn()).rejects.toThrow("did not start");
  });

  test("has a socket that refuses a wrong token", async ({ rig }) => {
    const runner = await rig.spawn();
    const script = `const socket = net.connect(process.argv[1]); socket.pipe(process.stdout);
      socket.end(JSON.stringify({ token: "guess", method: "cancel", params: null }))`;
    const stranger = spawn(process.execPath, ["-e", script, paths.socket(".", runner.process)], {
      cwd: rig.directory,
    });
    expect(JSON.parse(String(await readAll(stranger.stdout, 1000)))).toEqual({ refused: "The token is wrong." });
    await runners.authenticate(runner, signal);
  });

  test("of another host is never taken for dead", async ({ rig }) => {
    const local = await rig.spawn();
    const runner = { ...local, directory: join(rig.root, "none"), process: { ...local.process, host: "other" } };
    expect(await runners.examine(runner, "a")).toMatchObject({
      runner: "unknown",
      processes: "unknown",
      started: true,
    });
    expect(await runners.terminate(runner, "a", signal)).toEqual({ survivors: [local.process.pid] });
    await runners.authenticate(local, signal);
  });
});
