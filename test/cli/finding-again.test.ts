import { expect, test } from "vitest";
import { sh } from "../support/git.ts";
import { withRemote, workspaceOf } from "./checkouts.ts";
import { expectRefusal } from "./program.ts";

test("a task finds its checkout by any way to its repository, and is refused a second", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.text(start("echo mine > notes", "--wait", "seed"));
  const { path } = await workspaceOf(shell);
  sh(shell.cwd, "git -C seed worktree add -q ../linked; git -C seed branch other");
  const again = (repository: string, more = "") => start("cat notes", `--wait ${more}`, repository);
  for (const way of ["seed/.git", "linked", path!, `file://${shell.cwd}/seed`]) {
    expect(await shell.text(again(way))).toBe("mine\n");
  }
  expectRefusal(await shell.run(again("app.git")), 1, /task t has a checkout of .*seed; give that as --repo/);
  expectRefusal(await shell.run(again("seed", "--base other")), 1, /leave out --base/);

  sh(shell.cwd, "mv seed moved");
  expectRefusal(await shell.run(again("moved")), 1, /run git worktree repair/);
  sh(shell.cwd, "git -C moved worktree repair");
  expect(await shell.text(again("moved"))).toBe("mine\n");
});

test("a refused base or branch does not stick to its task", async (context) => {
  const { shell, start } = await withRemote(context);
  const attempt = (more: string) => start("git branch --show-current", `--wait ${more}`, "seed");
  expect((await shell.run(attempt("--base mian"))).stderr).toContain("there is no such base");
  const current = sh(shell.cwd, "git -C seed branch --show-current");
  expect((await shell.run(attempt(`--branch ${current}`))).stderr).toContain("checked out elsewhere");
  expect(await shell.text(attempt("--branch fix"))).toBe("fix\n");
});

test("a script of the repository runs on a branch that does not exist yet", async (context) => {
  const { shell } = await withRemote(context);
  sh(
    shell.cwd,
    "echo 'echo tracked' > seed/job.sh; echo 'echo outside' > job.sh; cd seed; git add .; git commit -qm Job",
  );
  expect(await shell.text("moorline run --task t --repo seed --branch new --wait -- sh job.sh")).toBe("tracked\n");
});
