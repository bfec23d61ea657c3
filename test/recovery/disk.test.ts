import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import { eventually, kill, openShell, type Shell } from "../cli/program.ts";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { Disk, shows, startWaiting } from "./machine.ts";
import { Scene } from "./scene.ts";
import { Site } from "./site.ts";

async function open(context: TestContext) {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  const disk = new Disk(join(shell.cwd, ".moorline"));
  context.onTestFinished(() => disk.unmount());
  return { shell, disk, served: await shell.serve() };
}

const pulse = async (shell: Shell) => (await fetch(`${shell.connection().url}/healthz`)).status;
const times = (text: string, part: string) => text.split(part).length - 1;

test.concurrent("a full disk is named, and a run that ends meanwhile keeps its result", async (context) => {
  const { shell, disk, served } = await open(context);
  const id = await startWaiting(shell, "seq 100000");
  disk.fill();
  await eventually(() => expect(served.output.stderr).toContain("disk is full"));
  expect(await pulse(shell)).toBe(503);
  expect(await shell.run("moorline doctor")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^fail +supervisor .*disk is full[^]*^fail +disk .*disk is full/m),
  });

  write(shell.cwd, { go: "" });
  await shows(shell, id, { status: "succeeded" });
  disk.free();
  await eventually(() => expect(served.output.stderr).toContain("can be written again"));
  expect(await pulse(shell)).toBe(200);
  await eventually(async () =>
    expect(await shell.text(`moorline logs ${id}`)).toMatch(
      /^working\n1\n[^]*\n\[moorline\] \d+ bytes of output were lost/,
    ),
  );
  await eventually(() => expect(readdirSync(join(disk.path, "runners"))).toEqual([]));
  const logged = ["disk is full; runs cannot start", "can be written again"];
  expect(logged.map((part) => times(served.output.stderr, part))).toEqual([1, 1]);
});

test.concurrent("a read-only data directory is named, with a supervisor and without", async (context) => {
  const { shell, disk, served } = await open(context);
  disk.remount("ro");
  expect(await pulse(shell)).toBe(503);
  await eventually(() => expect(served.output.stderr).toContain("the data directory is read-only"));
  await kill(served, "SIGKILL");
  expect(await shell.run("moorline doctor")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^fail +disk +the data directory is read-only/m),
  });
});

test.concurrent("a run whose start cannot be recorded fails by that name, and never starts", async (context) => {
  const site = await Site.open();
  context.onTestFinished(() => site.close());
  const disk = new Disk(join(site.kit.options.dataDir, "runners"));
  context.onTestFinished(() => disk.unmount());
  await site.startNode();
  const scene = new Scene(site, "full");
  const held = site.trap(scene.name, "before begin");
  const id = await scene.shell("echo started");
  const release = await held;
  disk.fill();
  release();
  expect(await scene.ended(id)).toMatchObject({ status: "failed", reason: "disk_full", hold: null });
  expect(await scene.log(id)).toBe("");
  await scene.leavesNothing(id);
});
