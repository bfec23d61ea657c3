import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { inspectWorktree } from "../../../src/providers/git/index.ts";
import { scenario } from "../../runs/scenario.ts";
import { makeProject } from "../../support/git.ts";
import { workspaceOf } from "./workspace.ts";

/** Runs `script`, and then a `cat` that stays until it is told to end. */
async function worker(cwd: string, script = ":", wrapper: readonly string[] = []) {
  const [program, ...args] = [...wrapper, "sh", "-ec", `${script}; exec cat`];
  const child = spawn(program, args, { cwd });
  const exited = once(child, "exit");
  const end = async () => {
    child.stdin.end();
    await exited;
  };
  onTestFinished(end);
  child.stdin.write("ready\n");
  await once(child.stdout, "data");
  return { name: `${child.pid} (cat)`, end };
}

test("a finished task's checkout is kept while a process works in it, and the reason names the process", async () => {
  const s = await scenario();
  await s.api.sources.define({ sourceId: "real", repository: makeProject().repository });
  const run = await s.start({ sourceId: "real" });
  const { id, path } = await s.workspaceOf(run);
  const { name, end } = await worker(join(path!, "src"));
  await s.complete(run);
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "ready", wait: { reason: expect.stringContaining(name) } });
  await end();
  await s.retry("workspace", id);
  expect(existsSync(path!)).toBe(false);
});

test("a process that comes after the inspection keeps the checkout, until it is discarded", async () => {
  const workspace = await workspaceOf(makeProject());
  const { head } = await workspace.inspect();
  const { name } = await worker(workspace.path);
  expect((await workspace.remove({ expectedHead: head })).risks).toEqual([{ code: "process", subject: name }]);
  expect((await inspectWorktree(workspace.path)).reasons).toMatchObject([{ code: "process" }]);
  expect((await workspace.discard()).outcome).toBe("removed");
});

test("an open file counts, and so does a container that has the checkout under another name", async () => {
  const project = makeProject();
  const { path, inspect } = await workspaceOf(project);
  const reader = await worker("/", `exec 5< "${path}/a.txt"`);
  const contained = await worker(project.root, `mkdir app; mount --bind "${path}" app; cd app/src`, [
    "unshare",
    "--mount",
  ]);
  await worker(project.root, `mkdir "${path}-2"; cd "${path}-2"`);
  expect((await inspect()).risks?.map(({ subject }) => subject).sort()).toEqual([reader.name, contained.name].sort());
});

test("the gits of other inspections do not count", async () => {
  const workspace = await workspaceOf(makeProject());
  const inspections = await Promise.all(Array.from({ length: 12 }, () => workspace.inspect()));
  expect(inspections.flatMap(({ risks }) => risks)).toEqual([]);
});
