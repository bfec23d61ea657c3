import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { localDriver } from "../../src/drivers/local.ts";
import { identify, liveness } from "../../src/process/identity.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import type { DriverProbe } from "../../src/testing/driver-probe.ts";
import { sh } from "../support/git.ts";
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

/** Renames the directory, and gives a driver that starts in the new place. */
function moved(): { probe: DriverProbe; place: (ref: string) => string } {
  const to = join(scratch(), "elsewhere");
  renameSync(directory, to);
  return { probe: probeOf(localDriver({ directory: to })), place: (ref) => join(to, basename(ref)) };
}

/** The first release stored no ref. */
function asReleased(ref: string): void {
  const { labels, createdAt } = JSON.parse(readFileSync(`${ref}.json`, "utf8")) as Record<string, unknown>;
  writeFileSync(`${ref}.json`, JSON.stringify({ labels, createdAt }));
}

test.for(["now", "by the first release"])("a resource made %s answers to its ref after a move", async (made) => {
  const call = await probe.acquire();
  const { ref } = call();
  await probe.run(call(), "echo kept > note");
  const daemon = identify(Number((await probe.run(call(), "cd /; sleep 60 >/dev/null 2>&1 & echo $!")).stdout));
  if (made !== "now") asReleased(ref);
  const { probe: after, place } = moved();

  expect(await after.driver.stop(call())).toBe("stopped");
  expect([daemon && liveness(daemon), await after.driver.inspect(call())]).toEqual(["dead", "stopped"]);
  expect((await after.run(call(), "pwd -P; cat note")).stdout).toBe(`${place(ref)}\nkept\n`);
  await after.expectListed(probe.ownLabels, [made === "now" ? ref : place(ref)]);
  expect(await after.driver.destroy(call())).toBe("destroyed");
  expect([existsSync(place(ref)), existsSync(directory)]).toEqual([false, false]);
});

test("an acquire that is repeated after a move gives the same ref", async () => {
  const request = probe.request();
  const call = await probe.acquire(request);
  expect(await moved().probe.driver.acquire(request)).toEqual({ ref: call().ref });
});

test("a driver on a copy of the directory leaves the original's files alone", async () => {
  const call = await probe.acquire();
  await probe.run(call(), "touch work");
  const copy = join(scratch(), "copy");
  cpSync(directory, copy, { recursive: true });
  expect(await localDriver({ directory: copy }).destroy(call())).toBe("destroyed");
  expect([readdirSync(copy), readdirSync(call().ref)]).toEqual([[".generations"], ["work"]]);
});

test.for(["moved under the driver", "an empty mount point", "a broken link"])(
  "nothing is taken for gone while the directory is %s",
  async (state) => {
    const call = await probe.acquire();
    await probe.run(call(), "touch work");
    renameSync(directory, `${directory}.away`);
    if (state === "an empty mount point") mkdirSync(directory);
    if (state === "a broken link") symlinkSync("nowhere", directory);
    const driver = state === "moved under the driver" ? probe.driver : localDriver({ directory });

    for (const method of ["inspect", "stop", "resume"] as const) {
      expect(await reasonOf(driver[method](call()))).toBe("not_found");
    }
    expect(await driver.destroy(call())).toBe("gone");
    expect(await reasonOf(driver.resume(call()))).toBe("not_found");

    rmSync(directory, { recursive: true, force: true });
    renameSync(`${directory}.away`, directory);
    expect([await driver.resume(call()), readdirSync(call().ref)]).toEqual(["running", ["work"]]);
  },
);

test("the resources of a directory that was deleted before the driver started are gone", async () => {
  const call = await probe.acquire();
  rmSync(directory, { recursive: true });
  const driver = localDriver({ directory });
  expect([await driver.resume(call()), await driver.stop(call()), existsSync(directory)]).toEqual([
    "gone",
    "gone",
    false,
  ]);
});

test("another tenant's resource is refused, and its files and processes are left alone", async () => {
  const call = await probe.acquire();
  const daemon = identify(Number((await probe.run(call(), "touch work; sleep 60 >/dev/null 2>&1 & echo $!")).stdout));
  const theirs = () => call({ tenant: "other" });
  for (const method of ["inspect", "stop", "resume", "destroy"] as const) {
    expect(await reasonOf(probe.driver[method](theirs()))).toBe("invalid_spec");
  }
  expect(await reasonOf(probe.run(theirs(), "rm work"))).toBe("invalid_spec");
  expect([readdirSync(call().ref), daemon && liveness(daemon)]).toEqual([["work"], "alive"]);
});

test("git finds no repository above a resource", async () => {
  sh(dirname(directory), "git init -q");
  expect((await probe.run((await probe.acquire())(), "git rev-parse --git-dir")).stderr).toMatch(/not a git repo/);
});

test("a full disk does not keep a resource from being stopped or destroyed", async () => {
  const disk = scratch();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=256k,nr_inodes=64", "tmpfs", disk]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
  const full = probeOf(localDriver({ directory: join(disk, "leases") }));
  const call = await full.acquire();
  await full.run(call(), "cat /dev/zero > bytes; n=0; while touch $n; do n=$((n + 1)); done");

  await expect(full.driver.acquire(full.request())).rejects.toMatchObject({ code: "ENOSPC" });
  expect(await full.driver.stop(call())).toBe("stopped");
  expect(await full.driver.destroy(call())).toBe("destroyed");
  expect(readdirSync(join(disk, "leases"), { recursive: true })).toEqual([".generations"]);
});
