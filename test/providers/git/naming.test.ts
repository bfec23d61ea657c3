import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isRefName } from "../../../src/providers/git/source.ts";
import { slugOf } from "../../../src/providers/git/storage/branch.ts";
import { commit, git, makeProject, sh } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { workspaceOf } from "./workspace.ts";

const parts = ["", "a", ".", "/", "-", ".lock", "@", "{", " ", "é", "\u007f", "*", "\\", "HEAD"];
const pairs = parts.flatMap((first) => parts.map((second) => first + second));
const gitAllows = (name: string) => spawnSync("git", ["check-ref-format", `refs/heads/${name}`]).status === 0;

test("a name is valid exactly when git says so", () => {
  for (const name of [...pairs, ...["..", "//", "/.", "./", "@{", ".lock/", " "].map((it) => `x${it}y`)]) {
    expect([name, isRefName(name)]).toEqual([name, gitAllows(name) && !/^(-|HEAD$|@$)/.test(name)]);
  }
});

test("any task's id gives a valid name, or none", () => {
  const long = parts.map((part) => `${"x".repeat(51)}${part}.lock`);
  const ids = [...pairs.flatMap((pair) => pairs.map((other) => pair + other)), ...long];
  expect(ids.map(slugOf).filter((slug) => slug !== "" && !isRefName(`moorline/${slug}`))).toEqual([]);
});

test.for([
  ["fix-login", /^moorline\/fix-login$/],
  ["acme/app#12: Fix it?", /^moorline\/acme-app-12-Fix-it$/],
  ["𠀀".repeat(200), /^moorline\/𠀀{56}$/u],
  ["???", /^moorline\/ws_1-/],
] as const)("the task %j gets its branch", async ([task, name]) => {
  const { path, branch } = await workspaceOf(makeProject(), { task });
  expect([branch, git(path, "branch", "--show-current")]).toEqual([expect.stringMatching(name), branch]);
});

test.for([
  ["here", "git branch moorline/fix", "moorline/fix-2"],
  ["in another case", "git branch moorline/FIX; git pack-refs --all", "moorline/fix-2"],
  ["on a remote that was never fetched", "git -C ../origin.git branch moorline/fix", "moorline/fix-2"],
  ["on a remote that is down", "git push -q origin main:moorline/fix; rm -rf ../origin.git", "moorline/fix-2"],
  ["as a directory", "git -C ../origin.git branch moorline/fix/more", "moorline/fix-2"],
  ["by a branch called moorline", "git branch moorline", "moorline-fix"],
])("a name that is taken %s is not continued", async ([, script, name]) => {
  const project = makeProject();
  sh(project.repository, script!);
  expect((await workspaceOf(project, { task: "fix" })).branch).toBe(name);
});

test("workspaces of one task's name get a branch each, at once, and keep it while they are removed", async () => {
  const project = makeProject();
  const make = (tenant: string) => workspaceOf(project, { tenant, task: "fix" });
  const [first, second] = await Promise.all([make("a"), make("b")]);
  expect([first.branch, second.branch]).toEqual(expect.arrayContaining(["moorline/fix", "moorline/fix-2"]));
  expect((await first.remove()).outcome).toBe("removed");
  expect((await make("c")).branch).toBe("moorline/fix-3");
  expect(await first.reopen()).toMatchObject({ branch: first.branch, binding: first.binding });
});

test("a host with no record goes on from the workspace's own branch, not from its namesake", async () => {
  const project = makeProject();
  git(project.origin, "branch", "moorline/fix");
  const workspace = await workspaceOf(project, { task: "fix", source: sourceOf(`file://${project.origin}`) });
  const head = commit(workspace.path, { "c.txt": "" });
  git(workspace.path, "push");
  const { path, branch } = await workspace.under(join(project.root, "other-host")).reuse({ branch: workspace.branch });
  expect([branch, git(path!, "rev-parse", "HEAD")]).toEqual(["moorline/fix-2", head]);
});
