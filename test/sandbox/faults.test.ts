import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, signal } from "../runner/rig.ts";
import { ended, logged, logPath, openSite, spawn, start, waitFor, waiting } from "./site.ts";

const script = `echo started; ${waitFor("go")}; echo finished`;

test.for([
  ["cut", "unreachable"],
  ["unreachable", "unreachable"],
  ["silent", "unreachable"],
  ["garbage", "garbage"],
  ["flood", "garbage"],
] as const)("a stream that is %s ends as %s, and another finds the run unharmed", async ([trouble, reason]) => {
  const { box, node, log, running } = await openSite();
  const use = node(trouble === "silent" ? { heartbeatMs: 700 } : {});
  const runner = await use((sandbox) => start(sandbox, script));
  await expect(use(waiting(() => (trouble === "cut" ? box.cut() : box.trouble(trouble))))).rejects.toMatchObject({
    name: "SandboxError",
    reason,
  });
  await eventually(() => running("moorline-porter").length === 0);
  if (trouble !== "cut") {
    const impatient = node(trouble === "silent" ? { connectMs: 200 } : {});
    await expect(impatient(waiting())).rejects.toMatchObject({ reason });
  }

  box.trouble(null);
  writeFileSync(join(box.home, "go"), "");
  expect(await use((sandbox) => ended(sandbox, runner))).toMatchObject({ reason: "exited", code: 0 });
  expect(log()).toBe("started\nfinished\n");
});

test("a log that is read across cuts has nothing lost or doubled", async () => {
  const { box, use, log } = await openSite();
  await use(async (sandbox) => ended(sandbox, await start(sandbox, "seq 100000")));
  let copy = Buffer.alloc(0);
  while (copy.length < log().length) {
    const copying = use(async ({ output }) => {
      copy = Buffer.concat([copy, await output.read(logPath(box), copy.length, 150_000, signal)]);
      box.cut();
      for (;;) copy = Buffer.concat([copy, await output.read(logPath(box), copy.length, 1000, signal)]);
    });
    await expect(copying).rejects.toMatchObject({ reason: "unreachable" });
  }
  expect(String(copy)).toBe(`${Array.from({ length: 100_000 }, (_, at) => at + 1).join("\n")}\n`);
});

test.for(["stop", "remove"] as const)("a sandbox that meets a %s behind our back is unreachable", async (fate) => {
  const { box, use } = await openSite();
  const runner = await use((sandbox) => start(sandbox, `setsid sleep 600 & ${script}`));
  await use((sandbox) => logged(sandbox, "started"));
  let ending: Promise<void> | undefined;
  await expect(use(waiting(() => void (ending = box[fate]())))).rejects.toMatchObject({ reason: "unreachable" });
  await ending;
  await expect(use(waiting())).rejects.toMatchObject({ reason: "unreachable", cause: { name: "DriverError" } });
  expect(box.processes()).toEqual([]);
  expect(existsSync(runner.directory)).toBe(fate === "stop");
});

test("a full disk refuses a new runner, and lets a node with another claim read and end the old one", async () => {
  const { box, use, node } = await openSite({ diskBytes: 8 << 20 });
  const runner = await use((sandbox) => start(sandbox, script));
  await use((sandbox) => logged(sandbox, "started"));
  // As after an upgrade: the sandbox lacks this node's program, and has no room for it.
  rmSync(join(box.home, ".moorline", "programs"), { recursive: true });
  box.fillDisk();
  const next = node();
  await next(
    async (sandbox) => {
      expect(await logged(sandbox, "\n")).toBe("started\n");
      expect(await sandbox.runners.terminate(runner, "a", signal)).toEqual({ survivors: [] });
      expect(await sandbox.runners.examine(runner, "a")).toMatchObject({ runner: "dead", processes: "dead" });
      await sandbox.runners.clear(runner);
      box.fillDisk();
      await expect(spawn(sandbox)).rejects.toMatchObject({ name: "SandboxError", reason: "disk_full" });
    },
    { epoch: 2 },
  );
  box.freeDisk();
  expect(await next(async (sandbox) => ended(sandbox, await start(sandbox, "exit 4")), { epoch: 2 })).toMatchObject({
    code: 4,
  });
  expect(readdirSync(join(box.home, ".moorline", "programs"))).toEqual([`${runner.program.digest}.cjs`]);
});

test("a disk that is read-only is reported as that", async () => {
  const { box, use } = await openSite({ diskBytes: 8 << 20 });
  execFileSync("mount", ["-o", "remount,ro", box.home]);
  await expect(use(spawn)).rejects.toMatchObject({ reason: "read_only" });
});
