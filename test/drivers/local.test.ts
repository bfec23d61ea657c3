import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { localDriver } from "../../src/drivers/local.ts";
import { identify, liveness } from "../../src/process/identity.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import type { DriverProbe } from "../../src/testing/driver-probe.ts";
import { probeOf, reasonOf, scratch } from "./support/probe.ts";

let directory: string;
let probe: DriverProbe;
beforeEach(() => {
  directory = join(scratch(), "leases");
  probe = probeOf(localDriver({ directory }));
});

for (const { name, run } of driverConformance(() => localDriver({ directory }), { remembersGenerations: true })) {
  test(name, run);
}

function folderWithWork(): string {
  const folder = scratch();
  writeFileSync(join(folder, "work"), "");
  return folder;
}

test("the directory is private, and destroy leaves no trace of it", async () => {
  const call = await probe.acquire();
  expect(statSync(call().ref).mode & 0o777).toBe(0o700);
  await probe.run(call(), "mkdir -p cache/module && touch cache/module/file && chmod -R a-w cache");
  await probe.driver.stop(call());
  await probe.driver.destroy(call());
  expect(readdirSync(directory, { recursive: true })).toEqual([".generations"]);
});

test("stop ends a daemon that left for a workspace, and spares another lease's", async () => {
  const startDaemon = async () => {
    const call = await probe.acquire();
    const { stdout } = await probe.run(call(), "sleep 60 >/dev/null 2>&1 & echo $!", { cwd: scratch() });
    return { call, daemon: identify(Number(stdout)) };
  };
  const [ours, theirs] = [await startDaemon(), await startDaemon()];
  await probe.driver.stop(ours.call());
  expect([ours, theirs].map(({ daemon }) => daemon && liveness(daemon))).toEqual(["dead", "alive"]);
});

test("stop ends a process that the host started in the directory", async () => {
  const call = await probe.acquire();
  const child = spawn("sleep", ["60"], { cwd: call().ref, detached: true });
  onTestFinished(() => void child.kill());
  const exited = once(child, "exit");
  await probe.driver.stop(call());
  expect(await exited).toEqual([null, "SIGTERM"]);
});

test("destroy follows no link out, even one in the directory's place", async () => {
  const outside = folderWithWork();
  const [holding, replaced] = [await probe.acquire(), await probe.acquire()];
  symlinkSync(outside, join(holding().ref, "link"));
  rmSync(replaced().ref, { recursive: true });
  symlinkSync(outside, replaced().ref);
  await probe.driver.destroy(holding());
  await probe.driver.destroy(replaced());
  expect([readdirSync(outside), await probe.list()]).toEqual([["work"], []]);
});

test("a path that the driver did not make is refused and left alone", async () => {
  const call = await probe.acquire();
  const lookalike = join(directory, "moorline-other-0123456789abcdef");
  mkdirSync(lookalike);
  const outside = join(scratch(), basename(call().ref));
  mkdirSync(outside);
  for (const ref of [folderWithWork(), lookalike, outside, directory, `${call().ref}/..`, dirname(directory)]) {
    expect(await reasonOf(probe.driver.destroy(call({ ref })))).toBe("invalid_spec");
    expect(existsSync(ref)).toBe(true);
  }
});

test("an acquire that crashed before making the directory is listed, and its repeat finishes it", async () => {
  const request = probe.request();
  const call = await probe.acquire(request);
  rmSync(call().ref, { recursive: true });
  await probe.expectListed(request.labels, [call().ref]);
  expect(await probe.driver.inspect(call())).toBe("gone");
  await probe.acquire(request);
  expect(await probe.driver.inspect(call())).toBe("running");
});

test("concurrent repeats agree", async () => {
  const request = probe.request();
  const calls = await Promise.all(Array.from({ length: 8 }, () => probe.acquire(request)));
  expect(new Set(calls.map((call) => call().ref)).size).toBe(1);
  expect(await Promise.all(calls.map((call) => probe.driver.destroy(call())))).toContain("destroyed");
  expect(await probe.list()).toEqual([]);
});

test("a damaged record hides no other resource", async () => {
  const [damaged, sound] = [await probe.acquire(), await probe.acquire()];
  writeFileSync(`${damaged().ref}.json`, "{");
  await probe.expectListed(probe.ownLabels, [sound().ref]);
});
