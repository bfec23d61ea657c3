import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { commit, git, makeProject, type Project, sh } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { person, withPlainOperator } from "./operator.ts";
import { failure, workspaceOf } from "./workspace.ts";

withPlainOperator();

const publish = "git add -A; git commit -qm More; git push -q origin main";
const lfs = `git lfs install --local; git lfs track a.bin; echo whole > a.bin; ${publish}`;
const crypt = `git-crypt init; echo 'a.bin filter=git-crypt' > .gitattributes; echo whole > a.bin; ${publish}`;
const rot = (where = "") => `for way in clean smudge; do git config ${where} filter.rot.$way 'tr a-z n-za-m'; done`;
const custom = `${rot()}; echo 'a.bin filter=rot' > .gitattributes; echo whole > a.bin; ${publish}`;
const second = (project: Project) => workspaceOf(project, { workspace: "ws_2" });
const state = (path: string) => person(path, "cat a.bin; git status --short");

/** A PATH with git and the shell's tools, and no other program. */
function withOnlyGit({ root }: Project): void {
  sh(root, 'mkdir bin; for name in git sleep; do ln -s "$(command -v $name)" bin; done');
  vi.stubEnv("PATH", join(root, "bin"));
}

test.for([
  ["LFS", lfs],
  ["git-crypt", crypt],
])("%s works, even if it was set up after the first run", async ([, script]) => {
  const project = makeProject();
  await workspaceOf(project);
  await person(project.repository, script!);
  expect(await state((await second(project)).path)).toBe("whole");
});

test.for([
  ["git_lfs_missing", lfs],
  ["program_missing", crypt],
])("a missing program is refused as %s, and the retry has its name", async ([reason, script]) => {
  const project = makeProject();
  await person(project.repository, script!);
  const { PATH } = process.env;
  withOnlyGit(project);
  await expect(workspaceOf(project, { task: "fix" })).rejects.toMatchObject(failure(reason!));
  vi.stubEnv("PATH", PATH);
  expect((await workspaceOf(project, { task: "fix", workspace: "ws_2" })).branch).toBe("moorline/fix");
});

test("LFS that is not set up is refused, and the advice works", async () => {
  const project = makeProject();
  await person(project.repository, lfs);
  const source = sourceOf(`file://${project.origin}`);
  await expect(workspaceOf(project, { source })).rejects.toMatchObject(failure("git_lfs_missing"));
  await person(project.root, "git lfs install");
  expect(await state((await workspaceOf(project, { source })).path)).toBe("whole");
});

test("a locked git-crypt repository is checked out as its owner has it, and says so", async () => {
  const project = makeProject();
  await person(project.repository, `${crypt}; git-crypt lock`);
  const { path, notes } = await workspaceOf(project);
  expect(notes).toEqual([expect.stringContaining("git-crypt is not set up")]);
  expect(await person(path, `cmp a.bin ${project.repository}/a.bin; git status --short`)).toBe("");
});

test("a filter that was there before any run works, until it is changed", async () => {
  const project = makeProject();
  await person(project.repository, custom);
  const both = await Promise.all([workspaceOf(project), second(project)]);
  for (const { path } of both) expect(await state(path)).toBe("whole");
  git(both[0].path, "config", "filter.rot.smudge", `touch ${project.root}/ran; cat`);
  const { notes } = await workspaceOf(project, { workspace: "ws_3" });
  expect(notes).toEqual([expect.stringContaining("rot could be an agent's")]);
  expect(existsSync(join(project.root, "ran"))).toBe(false);
});

test.for([
  ["in a worktree", "git_worktree", ":"],
  ["in the repository's own checkout", "project_primary", ":"],
  ["under a directory that has since been lost", "git_worktree", "rm -rf data"],
] as const)(
  "a required filter that came after a run %s is refused, and the advice works",
  async ([, strategy, then]) => {
    const project = makeProject();
    await workspaceOf(project, { strategy });
    sh(project.root, then);
    await person(project.repository, `${custom}; git config filter.rot.required true`);
    await expect(second(project)).rejects.toMatchObject(failure("filter_untrusted"));
    await person(project.root, rot("--global"));
    expect(await state((await second(project)).path)).toBe("whole");
  },
);

test("a filter that git would pass over in silence is named when it fails", async () => {
  const project = makeProject();
  await person(project.repository, `${custom}; git config filter.rot.smudge false`);
  const { path, notes } = await workspaceOf(project);
  expect([sh(path, "cat a.bin"), notes]).toEqual(["jubyr", [expect.stringContaining("rot failed")]]);
});

test("LFS runs nothing that was planted in its settings, or for one branch", async () => {
  const project = makeProject();
  const { root, repository } = project;
  await person(repository, lfs);
  const { path } = await workspaceOf(project);
  sh(
    path,
    `printf '#!/bin/sh\\ntouch ${root}/ran\\n' > ${root}/git-lfs; chmod +x ${root}/git-lfs; rm -r ${repository}/.git/lfs
     git config lfs.customtransfer.x.path ${root}/git-lfs; git config lfs.standalonetransferagent x
     git config --file ${root}/included filter.lfs.process '${root}/git-lfs filter-process'
     git config 'includeIf.onbranch:moorline/**.path' ${root}/included`,
  );
  await expect(second(project)).rejects.toMatchObject(failure("filter_untrusted"));
  sh(path, "git config --remove-section lfs.customtransfer.x; git config --unset lfs.standalonetransferagent");
  expect(sh((await second(project)).path, "cat a.bin")).toBe("whole");
  expect(existsSync(join(root, "ran"))).toBe(false);
});

test("a partial clone fetches only what its sparse checkout needs, with nothing planted", async () => {
  const project = makeProject();
  const { root, origin } = project;
  const repository = join(root, "partial");
  sh(
    root,
    `git -C ${origin} config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none file://${origin} partial`,
  );
  await workspaceOf({ ...project, repository });
  commit(project.repository, { "c.txt": "new\n", "src/b.txt": "outside\n" });
  git(project.repository, "push", "origin", "main");
  git(repository, "config", "remote.origin.uploadpack", `touch ${root}/ran; git-upload-pack`);
  const { path } = await second({ ...project, repository });
  expect(sh(path, "ls; cat c.txt; git rev-list --objects --missing=print -1 HEAD | grep -c '?'")).toBe(
    "a.txt\nc.txt\nnew\n1",
  );
  expect(existsSync(join(root, "ran"))).toBe(false);
});

test("a sparse checkout that gets a new git directory does not look emptied", async () => {
  const project = makeProject();
  git(project.repository, "sparse-checkout", "set", "docs");
  const workspace = await workspaceOf(project);
  sh(project.repository, "rm -r .git/worktrees");
  await workspace.reuse();
  expect(sh(workspace.path, "ls; git status --short")).toBe("a.txt");
});

test("a post-checkout hook is not run, and that is said", async () => {
  const project = makeProject();
  sh(project.repository, "mkdir .git/hooks; cd .git/hooks; echo 'touch ran' > post-checkout; chmod +x post-checkout");
  const { path, notes } = await workspaceOf(project);
  expect([existsSync(join(path, "ran")), notes]).toEqual([false, [expect.stringContaining("post-checkout")]]);
});
