import { createHash } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { limits } from "../../../src/limits.ts";
import { commit, git, makeProject, type Project, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { failure, workspaceOf } from "./workspace.ts";

const copying = (project: Project, copy: string[], repository = project.repository) =>
  workspaceOf(project, { source: { ...sourceOf(repository), copy } });
const extras = (path: string) => sh(path, "git ls-files --others -z | tr '\\0' ' '");

test("the source's globs and .worktreeinclude are read as git reads .gitignore", async () => {
  const project = makeProject();
  write(project.repository, {
    ".worktreeinclude": "# Logs\n*.log\n!noisy.log\ndist/\n",
    ...Object.fromEntries([".env", "src/.env", ":é.log", "noisy.log", "dist/a/b"].map((name) => [name, name])),
  });
  const { path, notes } = await copying(project, ["./.env"]);
  expect([extras(path), sh(path, "git status --short"), notes]).toEqual([".env :é.log dist/a/b", "", undefined]);
});

test("a copy has its original's mode, is recorded, and is made again only with a new checkout", async () => {
  const project = makeProject();
  sh(project.repository, "printf first > .env; chmod 600 .env");
  const workspace = await copying(project, [".env"]);
  const { copies } = JSON.parse(sh(project.root, "cat data/records/*")) as { copies: unknown };
  expect(copies).toEqual([{ path: ".env", digest: createHash("sha256").update("first").digest("hex") }]);
  sh(project.repository, "printf second > .env");
  await workspace.reuse();
  expect(sh(workspace.path, "stat -c %a .env; cat .env")).toBe("600\nfirst");
  await workspace.discard();
  await workspace.reopen();
  expect(sh(workspace.path, "cat .env")).toBe("second");
});

test("nothing is copied that could be committed, over a tracked file, or through a link", async () => {
  const project = makeProject();
  const { root, repository } = project;
  sh(
    repository,
    `mkdir ../outside; git switch -qc side; ln -s ${root}/outside out; echo theirs > a.log; git add -f a.log`,
  );
  commit(repository, {});
  git(repository, "switch", "main");
  write(repository, { "notes.md": "", "a.log": "mine", "out/.env": "" });
  const source = { ...sourceOf(repository, "side"), copy: ["*"] };
  const { path, notes } = await workspaceOf(project, { source });
  expect([extras(path), sh(path, "cat a.log"), sh(root, "ls -A outside")]).toEqual(["", "theirs", ""]);
  expect(notes).toContainEqual(expect.stringContaining("a.log and 2 more"));
});

test("a link still leads to its file", async () => {
  const project = makeProject();
  sh(project.repository, "echo shared > ../secrets; ln -s ../secrets .env; ln -s a.txt a.log");
  const { path } = await copying(project, [".env", "a.log"]);
  expect(sh(path, "cat .env; readlink a.log")).toBe("shared\na.txt");
});

test("a .worktreeinclude that only the branch has asks for nothing", async () => {
  const project = makeProject();
  git(project.repository, "switch", "-c", "side");
  commit(project.repository, { ".worktreeinclude": ".env\n", ".env": "secret" });
  git(project.repository, "switch", "main");
  expect(extras((await workspaceOf(project, { branch: "side" })).path)).toBe("");
});

test("it is said when there is nothing to copy, or nowhere to copy from", async () => {
  const [one, other] = [makeProject(), makeProject()];
  expect((await copying(one, [".evn"])).notes).toEqual([expect.stringContaining("no file matches .evn")]);
  const { notes } = await copying(other, [".env"], `file://${other.origin}`);
  expect(notes).toEqual([expect.stringContaining("no checkout of its own")]);
});

test("too many files are refused", async () => {
  const project = makeProject();
  const limit = vi.spyOn(limits, "copiedFilesMax", "get").mockReturnValue(1 as never);
  onTestFinished(() => limit.mockRestore());
  write(project.repository, { "a.log": "", "b.log": "" });
  await expect(copying(project, ["*.log"])).rejects.toMatchObject(failure("copy_too_large"));
});
