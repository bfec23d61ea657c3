import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commit, git, makeProject, type Project, sh } from "../../support/git.ts";
import { person, withPlainOperator } from "./operator.ts";
import { failure, workspaceOf } from "./workspace.ts";

withPlainOperator();

/** A project with the submodule `lib`, which has the submodule `deep`. */
function withSubmodules(): Project {
  const project = makeProject();
  sh(
    project.repository,
    `for name in lib deep; do git clone -q --bare . ../$name.git; done; git submodule -q add ../lib.git lib
     (cd lib; git submodule -q add ../deep.git deep; git commit -qm Deep; git push -q origin HEAD)
     git commit -qam Lib; git push -q origin main`,
  );
  return project;
}

const state = (path: string) =>
  sh(path, "cat lib/deep/a.txt; git status --short; git submodule status --recursive | grep -c '^ '");

test("checkouts made at once each have the submodules, and can go", async () => {
  const project = withSubmodules();
  const made = await Promise.all(["a", "b", "c"].map((workspace) => workspaceOf(project, { workspace })));
  for (const { path, notes } of made) expect([state(path), notes]).toEqual(["one\n2", undefined]);
  expect(await made[0]!.remove()).toMatchObject({ outcome: "removed" });
  await made[0]!.reopen();
  expect([state(made[0]!.path), state(project.repository)]).toEqual(["one\n2", "one\n2"]);
});

test.for([
  ["its remote is down", "mv ../lib.git ../away; mv ../deep.git ../gone"],
  ["its commit was never pushed", "git -C lib commit -q --allow-empty -m Mine; git commit -qam Bump"],
])("a submodule comes from the repository's own checkout when %s", async ([, script]) => {
  const project = withSubmodules();
  sh(project.repository, script!);
  const { path, notes } = await workspaceOf(project);
  expect([state(path), git(join(path, "lib"), "remote", "get-url", "origin")]).toEqual([
    "one\n2",
    `${project.root}/lib.git`,
  ]);
  expect(notes).toContainEqual(expect.stringContaining("The submodule lib "));
});

test("a submodule that cannot be had is refused, and the advice works", async () => {
  const project = withSubmodules();
  sh(project.repository, "rm -rf ../lib.git .git/modules");
  await expect(workspaceOf(project)).rejects.toMatchObject(failure("submodule_failed"));
  await person(project.root, "git config --global submodule.lib.update none");
  expect(sh((await workspaceOf(project)).path, "ls -A lib; git status --short")).toBe("");
});

test.for(["git submodule init", "git config --global protocol.file.allow always"])(
  "a commit alone cannot bring in a repository of this machine, but can after %s",
  async (advice) => {
    const project = withSubmodules();
    git(project.repository, "submodule", "deinit", "lib");
    for (const workspace of ["a", "b"]) {
      await expect(workspaceOf(project, { workspace })).rejects.toMatchObject(failure("submodule_on_disk"));
    }
    await person(project.repository, advice);
    expect(state((await workspaceOf(project)).path)).toBe("one\n2");
  },
);

test("a deleted checkout comes back with its submodule's work, and nothing planted is run", async () => {
  const project = withSubmodules();
  const workspace = await workspaceOf(project);
  const lib = join(workspace.path, "lib");
  const head = commit(lib, { "c.txt": "only here\n", ".gitattributes": "* filter=planted\n" });
  git(lib, "config", "filter.planted.smudge", `touch ${project.root}/ran; cat`);
  git(workspace.path, "config", "submodule.lib.update", `!touch ${project.root}/ran`);
  sh(project.root, `rm -rf "${workspace.path}"`);
  await workspace.reuse();
  await workspaceOf(project, { workspace: "ws_2" });
  expect(sh(lib, "git rev-parse HEAD; git status --short; cat c.txt deep/a.txt")).toBe(`${head}\nonly here\none`);
  expect(existsSync(join(project.root, "ran"))).toBe(false);
});

test("a submodule that fails to come back takes no other's commits with it", async () => {
  const workspace = await workspaceOf(withSubmodules());
  const { path } = workspace;
  git(path, "submodule", "-q", "add", "../deep.git", "vendor/old");
  const head = commit(join(path, "vendor/old"), { "c.txt": "only here\n" });
  const gitDir = git(join(path, "vendor/old"), "rev-parse", "--absolute-git-dir");
  sh(
    path,
    `git rm -qf --cached vendor/old; git update-index --add --cacheinfo 160000,$(git -C lib rev-parse HEAD),vendor
     git config -f .gitmodules submodule.vendor.path vendor; git config -f .gitmodules submodule.vendor.url ../lib.git
     git add .gitmodules; git submodule -q init vendor; rm -rf "$PWD"`,
  );
  await expect(workspace.reuse()).rejects.toMatchObject(failure("submodule_failed"));
  expect(sh("/", `git --git-dir ${gitDir} --work-tree / rev-parse HEAD`)).toBe(head);
});

test("a submodule that needs LFS is refused until that is set up", async () => {
  const project = withSubmodules();
  await person(
    join(project.repository, "lib"),
    `git lfs install --local; git lfs track a.bin; echo whole > a.bin; git add -A; git commit -qm Large
     git push -q origin HEAD; cd ..; git commit -qam Bump`,
  );
  await expect(workspaceOf(project)).rejects.toMatchObject(failure("git_lfs_missing"));
  await person(project.root, "git lfs install");
  expect(sh((await workspaceOf(project)).path, "cat lib/a.bin")).toBe("whole");
});

test("a link to a commit that no submodule is declared for is left empty", async () => {
  const project = withSubmodules();
  sh(project.repository, "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),stray; git commit -qm Stray");
  expect(sh((await workspaceOf(project)).path, "ls -A stray; cat lib/a.txt")).toBe("one");
});
