import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, sh } from "../support/git.ts";
import { commitAll, expectRemoved, push, stuckWorkspace, withRemote, workspaceOf } from "./checkouts.ts";
import { eventually, expectRefusal, kill } from "./program.ts";

test("a task that finishes after the data directory was renamed keeps its edits, and can go on", async (context) => {
  const { shell, supervisor, start } = await withRemote(context, "--data-dir before");
  const work = "echo one > file; git add file; echo two >> file; echo draft > notes";
  await shell.text(start(work, "--wait --data-dir before", "seed"));
  await kill(supervisor, "SIGTERM");
  sh(shell.cwd, "mv before .moorline");
  await shell.serve();

  await shell.text("moorline task t --status done");
  const { path, wait } = await stuckWorkspace(shell);
  expect(wait?.reason).toMatch(/file[^]*notes|notes[^]*file/);
  expect(readFileSync(join(path!, "notes"), "utf8")).toBe("draft\n");
  await shell.text("moorline task t --status todo");
  const look = start("git status --short; echo rebuilt=$MOORLINE_CHECKOUT_REBUILT", "--wait", "seed");
  expect(await shell.text(look)).toBe("AM file\n?? notes\nrebuilt=\n");
});

test("a checkout that git removed is rebuilt from its branch", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.text(start(`echo kept > file && ${commitAll}`, "--wait", "seed"));
  git(join(shell.cwd, "seed"), "worktree", "remove", (await workspaceOf(shell)).path!);
  const look = start("echo $(cat file) rebuilt=$MOORLINE_CHECKOUT_REBUILT", "--wait", "seed");
  expect(await shell.text(look)).toBe("kept rebuilt=1\n");
});

test("after the data directory is deleted, a discard ends the workspace and its pushed work comes back", async (context) => {
  const { shell, supervisor, start } = await withRemote(context);
  await shell.text(start(`echo pushed > file && ${push}`));
  await kill(supervisor, "SIGTERM");
  sh(shell.cwd, "mv .moorline/identity.json .; rm -r .moorline; mkdir -m 700 .moorline; mv identity.json .moorline");
  await shell.serve();

  await shell.text("moorline task t --status done");
  const { id, seen } = await stuckWorkspace(shell);
  await shell.text(`moorline discard workspace ${id} --seen ${seen}`);
  await expectRemoved(shell, id);
  await shell.text("moorline task t --status todo");
  expect(await shell.text(start("cat file"))).toBe("pushed\n");
});

test("a checkout is kept while a process works in it, and the named fix removes it afterwards", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.text(start("true"));
  const { id, path } = await workspaceOf(shell);
  const editor = shell.start(`--chdir=${path} cat`);
  editor.child.stdin?.write("open\n");
  await eventually(() => expect(editor.output.stdout).toBe("open\n"));
  await shell.text("moorline task t --status done");
  const { wait } = await stuckWorkspace(shell);
  expect(wait?.reason).toContain(`${editor.child.pid} (cat)`);

  await kill(editor, "SIGTERM");
  await shell.text(wait!.fix!);
  await expectRemoved(shell, id);
  expect(existsSync(path!)).toBe(false);
});

test("a discard of what was seen is refused once a new run has worked in the workspace", async (context) => {
  const { shell, start } = await withRemote(context);
  const finish = async (script: string) => {
    await shell.text(start(script));
    await shell.text("moorline task t --status done");
    return stuckWorkspace(shell);
  };
  const { id, seen } = await finish("echo draft > notes");
  await shell.text(`moorline discard workspace ${id}`);
  await expectRemoved(shell, id);
  await shell.text("moorline task t --status todo");
  const again = await finish("echo the only copy > notes");

  expect(again).toMatchObject({ id, generation: 2 });
  expectRefusal(await shell.run(`moorline discard workspace ${id} --seen ${seen}`), 1, /changed/);
  expect(readFileSync(join(again.path!, "notes"), "utf8")).toBe("the only copy\n");
});

test("a blank base means the default branch", async (context) => {
  const { shell, start } = await withRemote(context);
  expect(await shell.text(start("git log --format=%s", "--wait --base ' '", "seed"))).toBe("First\n");
});
