import { execFileSync } from "node:child_process";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { diskFaultOf } from "../../src/causes.ts";
import type { Driver } from "../../src/drivers/driver.ts";
import { fenced } from "../../src/drivers/fence.ts";
import { probeOf, reasonOf, scratch } from "./support/probe.ts";

const obliging: Driver = {
  name: "obliging",
  acquire: async ({ lease }) => ({ ref: lease }),
  inspect: async () => "running",
  stop: async () => "stopped",
  resume: async () => "running",
  destroy: async () => "destroyed",
  list: async () => [],
};

function fill(disk: string): void {
  expect(() => {
    for (let file = 0; file < 100; file++) writeFileSync(join(disk, `filler-${file}`), "");
  }).toThrow("ENOSPC");
}

describe.each([
  { fault: "disk_full", spoil: fill },
  { fault: "read_only", spoil: (disk: string) => void execFileSync("mount", ["-o", "remount,ro", disk]) },
])("with generations on a disk that is $fault", ({ fault, spoil }) => {
  async function setUp() {
    const disk = scratch();
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=64k,nr_inodes=16", "tmpfs", disk]);
    onTestFinished(() => void execFileSync("umount", [disk]));
    const probe = probeOf(fenced(obliging, { stateDirectory: join(disk, "state") }));
    const call = await probe.acquire(probe.request({ generation: 2 }));
    spoil(disk);
    return { driver: probe.driver, call };
  }

  test.each([{}, { generation: 3 }, { ref: "registered" }])("a stop and a destroy of %j go ahead", async (changes) => {
    const { driver, call } = await setUp();
    expect(await driver.inspect(call(changes))).toBe("running");
    expect(await driver.stop(call(changes))).toBe("stopped");
    expect(await driver.destroy(call(changes))).toBe("destroyed");
  });

  test("a stale destroy is still refused", async () => {
    const { driver, call } = await setUp();
    expect(await reasonOf(driver.destroy(call({ generation: 1 })))).toBe("stale");
  });

  test("the present run goes on, and no later one begins unprotected", async () => {
    const { driver, call } = await setUp();
    expect(await driver.resume(call())).toBe("running");
    expect(await driver.resume(call({ generation: 3 })).catch(diskFaultOf)).toBe(fault);
  });
});

test("generations move with their directory", async () => {
  const [from, to] = [join(scratch(), "state"), join(scratch(), "state")];
  const probe = probeOf(fenced(obliging, { stateDirectory: from }));
  const call = await probe.acquire(probe.request({ generation: 2 }));
  renameSync(from, to);
  expect(await reasonOf(fenced(obliging, { stateDirectory: to }).stop(call({ generation: 1 })))).toBe("stale");
  expect(existsSync(from)).toBe(false);
});
