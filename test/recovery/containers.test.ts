import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import { eventually, openShell } from "../cli/program.ts";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { buildRelease } from "../upgrade/release.ts";
import { Container, promptWarm, shows, startWaiting } from "./machine.ts";

const supervisor = / serve /;
const runner = /\.cjs runner |program\/main\.js/;
const agent = /echo working/;

/** Two containers on one disk, with a supervisor in the first. */
async function open(context: TestContext, postgres: "embedded" | "shared", program?: string) {
  const shell = openShell(context, postgres === "shared" ? { MOORLINE_DATABASE_URL: await freshDatabase() } : {});
  const [old, next] = [await Container.start(shell), await Container.start(shell)];
  expect(await old.serve(program)).toContain("is serving");
  return { shell, old, next };
}

test.concurrent("what died with its container is known to be dead, and needs no operator", async (context) => {
  const { shell, old, next } = await open(context, "embedded");
  const id = await startWaiting(shell);
  const warm = await promptWarm(shell, "say one");
  await old.remove();
  // Every pid that the old container used now belongs to a stranger.
  await next.run("for n in $(seq 200); do sleep 600 & done; true");
  expect(await next.serve()).toContain("is serving");

  await shows(shell, id, { status: "failed", reason: "outcome_unknown", hold: null });
  const fresh = await promptWarm(shell, "say two");
  expect(fresh.run).toMatchObject({ status: "succeeded" });
  expect(fresh.run.session).not.toBe(warm.run.session);
  await shell.text("moorline run --task t --wait -- true");
  expect(next.processes(/^sleep 600/)).toHaveLength(200);
});

test.concurrent("the same is known after a reboot, on a disk that only one machine can have", async (context) => {
  const { shell, old, next } = await open(context, "shared");
  const id = await startWaiting(shell);
  await old.remove();
  write(shell.cwd, { boot: randomUUID() });
  await next.run("mount --bind boot /proc/sys/kernel/random/boot_id");
  await next.serve();
  const isLocal = /^(ext|xfs|btrfs|zfs|f2fs)/.test(String(execFileSync("stat", ["-fc", "%T", shell.cwd])));
  await shows(shell, id, isLocal ? { reason: "outcome_unknown", hold: null } : { reason: "processes_alive" });
});

test.concurrent("runners that live on in another container are watched, taken over and cancelled", async (context) => {
  const { shell, old, next } = await open(context, "shared");
  const [ends, cancelled] = [await startWaiting(shell), await startWaiting(shell, "sleep 600", "--task other")];
  const warm = await promptWarm(shell, "pid");
  await old.kill(supervisor);
  await next.serve();

  await shows(shell, ends, { status: "running", recovery: { kind: "reattach_existing_runner" } });
  write(shell.cwd, { go: "" });
  await shows(shell, ends, { status: "succeeded" });
  expect(await shell.text(`moorline logs ${ends}`)).toBe("working\nfinished\n");
  await shell.text(`moorline cancel ${cancelled}`);
  await shows(shell, cancelled, { status: "cancelled", hold: null });
  expect(old.processes(/sleep 600/)).toEqual([]);
  expect(await promptWarm(shell, "pid")).toMatchObject({ run: { session: warm.run.session }, log: warm.log });
  await eventually(() => expect(readdirSync(join(shell.cwd, ".moorline/runners"))).toHaveLength(1));
});

test.concurrent("an agent that outlives its runner in another container is held, and cancel ends it", async (context) => {
  const { shell, old, next } = await open(context, "shared");
  const id = await startWaiting(shell);
  await old.kill(supervisor);
  await old.kill(runner);
  await next.serve();

  await shows(shell, id, { reason: "processes_alive", hold: expect.any(String) });
  expect(old.processes(agent)).not.toEqual([]);
  await shell.text(`moorline cancel ${id}`);
  await shows(shell, id, { hold: null });
  expect(old.processes(agent)).toEqual([]);
});

test.concurrent("a copy of the data directory proves nothing about the original's runner", async (context) => {
  const { shell, old, next } = await open(context, "shared");
  const id = await startWaiting(shell);
  await old.kill(supervisor);
  await next.run("cp -a .moorline copy && mount --bind copy .moorline");
  await next.serve();
  execFileSync("cp", ["copy/connection.json", ".moorline"], { cwd: shell.cwd });

  await shows(shell, id, { reason: "processes_alive", hold: expect.any(String) });
  await shell.text(`moorline resolve ${id}`);
  await shows(shell, id, { hold: null });
  expect(old.processes(runner)).toHaveLength(1);
});

test.concurrent("no second Postgres starts beside one that another container left running", async (context) => {
  // A path with a space puts the server's socket outside the directory, where the other container does not look.
  const shell = openShell(context);
  mkdirSync(join(shell.cwd, "my project"));
  const [old, next] = [await Container.start(shell), await Container.start(shell)];
  await old.run('cd "my project"');
  expect(await old.serve()).toContain("is serving");
  await next.run('mkdir elsewhere && mount --bind "my project" elsewhere && cd elsewhere');
  expect(await next.serve()).toMatch(/in use by process \d+ of another container/);

  await old.kill(supervisor);
  expect(await next.serve()).toMatch(/started elsewhere \(process \d+ of another container\)/);
  await old.remove();
  expect(await next.serve()).toContain("is serving");
});

test.concurrent("a runner of the release is reached in its container, and vouched for once that is gone", async (context) => {
  const { shell, old, next } = await open(context, "shared", `node ${await buildRelease()}/main.js`);
  const [cancelled, lost] = [await startWaiting(shell), await startWaiting(shell, "true", "--task other")];
  await old.kill(supervisor);
  await next.serve();
  await shell.text(`moorline cancel ${cancelled}`);
  await shows(shell, cancelled, { status: "cancelled", hold: null });

  // It had no warden, so nothing shows that its agent died with it.
  await old.remove();
  await shows(shell, lost, { reason: "processes_alive", hold: expect.any(String) });
  await shell.text(`moorline resolve ${lost}`);
  await shell.text("moorline run --task other --wait -- true");
});
