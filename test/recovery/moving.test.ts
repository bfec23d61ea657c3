import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProcesses } from "../../src/process/end.ts";
import { eventually, kill, openShell, type Shell } from "../cli/program.ts";
import { freshDatabase } from "../support/database.ts";
import { write } from "../support/git.ts";
import { buildRelease } from "../upgrade/release.ts";
import { promptWarm, shows, startWaiting } from "./machine.ts";

/** Lets commands that name no data directory reach the supervisor of this one. */
const connect = (shell: Shell, dataDir: string) =>
  write(shell.cwd, { ".moorline/connection.json": JSON.stringify(shell.connection(dataDir)) });

test.concurrent("a live run and a warm agent go on after the data directory has moved", async (context) => {
  const shell = openShell(context);
  const first = await shell.serve("--data-dir old");
  connect(shell, "old");
  const live = await startWaiting(shell, "echo finished; exit 3");
  const before = await promptWarm(shell, "pid");
  await kill(first, "SIGTERM");
  renameSync(join(shell.cwd, "old"), join(shell.cwd, "moved"));
  await shell.serve("--data-dir moved");
  connect(shell, "moved");

  await shows(shell, live, { status: "running", recovery: { kind: "reattach_existing_runner" } });
  write(shell.cwd, { go: "" });
  await shows(shell, live, { status: "failed", reason: "exit_code", detail: "it exited with 3", hold: null });
  expect(await shell.text(`moorline logs ${live}`)).toBe("working\nfinished\n");

  const after = await promptWarm(shell, "pid\nwrite note here");
  expect(after.run).toMatchObject({ status: "succeeded", session: before.run.session });
  expect(after.log).toContain(before.log);
  const sandboxes = join(shell.cwd, "moved/sandboxes");
  const notes = readdirSync(sandboxes, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith("/note"));
  expect(notes.map((name) => readFileSync(join(sandboxes, name), "utf8").trim())).toEqual(["here"]);
  await eventually(() => expect(readdirSync(join(shell.cwd, "moved/runners"))).toHaveLength(1));
  expect(existsSync(join(shell.cwd, "old"))).toBe(false);
});

test.concurrent("a runner of the release goes on after the project around it has moved", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  const first = shell.start(`node ${await buildRelease()}/main.js serve --port 0 --data-dir old/data`);
  await eventually(() => expect(first.output.stdout).toContain("is serving"));
  connect(shell, "old/data");
  const id = await startWaiting(shell);
  await kill(first, "SIGKILL");
  renameSync(join(shell.cwd, "old"), join(shell.cwd, "moved"));
  await shell.serve("--data-dir moved/data");
  connect(shell, "moved/data");

  await shows(shell, id, { status: "running", recovery: { kind: "reattach_existing_runner" } });
  write(shell.cwd, { go: "" });
  await shows(shell, id, { status: "succeeded" });
  expect(await shell.text(`moorline logs ${id}`)).toBe("working\nfinished\n");
  await eventually(() => expect(readdirSync(join(shell.cwd, "moved/data/runners"))).toEqual([]));
  expect(existsSync(join(shell.cwd, "old"))).toBe(false);
});

test.concurrent("runs whose directories are deleted can be cancelled, and come to rest", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  const first = await shell.serve();
  const cancelled = await startWaiting(shell, "true", `--task a --env MARK=${shell.cwd}`);
  const left = await startWaiting(shell, "true", "--task b");
  const warm = await promptWarm(shell, "pid");
  await kill(first, "SIGKILL");
  // The host's name is all that is kept, as where it is set in the configuration.
  const identity = readFileSync(join(shell.cwd, ".moorline/identity.json"), "utf8");
  rmSync(join(shell.cwd, ".moorline"), { recursive: true });
  write(shell.cwd, { ".moorline/identity.json": identity });
  const second = await shell.serve();

  await shows(shell, cancelled, { status: "running", recovery: { kind: "reattach_existing_runner" } });
  await shell.text(`moorline cancel ${cancelled}`);
  await shows(shell, cancelled, { status: "cancelled", hold: null });
  expect(findProcesses({ marker: { name: "MARK", value: shell.cwd } })).toEqual([]);

  const next = await promptWarm(shell, "pid");
  expect(next.run).toMatchObject({ status: "succeeded" });
  expect(next.run.session).not.toBe(warm.run.session);

  await shows(shell, left, { status: "running" });
  write(shell.cwd, { go: "" });
  await shows(shell, left, { status: "failed", reason: "outcome_unknown", hold: null });
  expect(second.output.stderr).not.toMatch(/"level":"ERROR"/);
});
