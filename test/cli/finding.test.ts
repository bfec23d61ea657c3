import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { freshDatabase } from "../support/database.ts";
import { git, makeProject, squashMerge } from "../support/git.ts";
import { expectRemoved, push, stuckWorkspace, withRemote } from "./checkouts.ts";
import { expectRefusal, kill, openShell } from "./program.ts";

test("a task's work is found from a subdirectory, and from inside its checkout outside the project", async (context) => {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase() });
  const project = makeProject(shell.cwd);
  const from = (directory: string, words: string) => `sh -c 'cd "${directory}" && exec moorline ${words}'`;
  const supervisor = shell.start(from("repository", "serve --port 0"));
  await expect.poll(() => supervisor.output.stdout, { timeout: 120_000 }).toContain("serving");
  const script = 'sh -c "echo hello; printf \\"a\\\\r\\\\n\\" > new.txt"';
  await shell.text(from("repository/src", `run --task t --repo .. --cooldown 0s --wait -- ${script}`));

  const path = (await shell.text(from("repository/src", "path t"))).trimEnd();
  expect(path.startsWith(`${shell.cwd}/state/`)).toBe(true);
  expect(await shell.text(from(`${path}/src`, "diff t"))).toMatch(/^diff --git a\/new.txt.*\+a\r\n$/s);
  expect(await shell.text(from(path, "logs t"))).toContain("hello");
  expect(await shell.text(from(path, "transcript t"))).toContain("hello");
  expectRefusal(await shell.run(from(path, "logs nobody")), 1, /no run nobody, and no such task/);

  git(path, "add", "--all");
  git(path, "commit", "-qm", "Work");
  git(path, "push", "-q", "origin", "HEAD:refs/heads/fix");
  squashMerge(project, "fix");
  await shell.text(from("repository/src", "task t --status done"));
  const said = async () => (await shell.run(from("repository", "path t"))).stderr;
  await expect.poll(said, { timeout: 120_000 }).toMatch(/was removed; to bring it back, reopen ws_/);

  await kill(supervisor, "SIGTERM");
  expectRefusal(
    await shell.run(from("repository/src", "status")),
    1,
    /start one with: cd \S+repository && moorline serve$/m,
  );
});

test("a data directory that was named is found from inside its checkouts", async (context) => {
  const { shell, start } = await withRemote(context, "--data-dir data");
  await shell.text(start("true", "--wait --data-dir data"));
  const path = await shell.text("moorline path t --data-dir data");
  mkdirSync(`${path.trimEnd()}/deep`);
  expect(await shell.text(`sh -c 'cd ${path.trimEnd()}/deep && moorline path t'`)).toBe(path);
});

test("the command that is advised for pushed work lets its checkout go", async (context) => {
  const { shell, start } = await withRemote(context);
  await shell.text(start(`touch f && ${push}`));
  await shell.text("moorline task t --status done");
  const { id, wait } = await stuckWorkspace(shell);
  await shell.text(/"(moorline source edit [^"]+)"/.exec(wait?.reason ?? "")?.[1] ?? "false");
  await expectRemoved(shell, id);
});
