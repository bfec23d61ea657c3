import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { limits } from "../../../src/limits.ts";
import { commit, git, makeProject, type Project, sh, write } from "../../support/git.ts";
import { workspaceOf } from "./workspace.ts";

const named = (patch = "") => Array.from(patch.matchAll(/^diff --git a\/(\S+)/gm), ([, path]) => path);
const state = (root: string) => sh(root, "find repository data -type f -exec cksum {} + | sort");

/** Every file that git would add, with its mode and content. */
const treeOf = (path: string) =>
  sh(path, "export GIT_INDEX_FILE=$(mktemp -u); git add -A; git write-tree; rm $GIT_INDEX_FILE");

function applied({ root, repository }: Project, base = "", patch = ""): string {
  writeFileSync(join(root, "change.patch"), patch);
  sh(root, `git clone -q ${repository} applied; cd applied; git checkout -q ${base}; git apply ../change.patch`);
  return join(root, "applied");
}

test("the patch turns the base into the checkout, and making it changes nothing", async () => {
  const project = makeProject();
  commit(project.repository, { gone: "1\n", hidden: "1\n", tool: "1\n", file: "1\n", "dir/x": "1\n", link: "1\n" });
  const workspace = await workspaceOf(project);
  commit(workspace.path, { committed: "héllo\n", ".gitattributes": "committed -diff\n" });
  sh(
    workspace.path,
    `git mv src/b.txt src/moved.txt; echo staged > staged; git add staged; echo edited >> a.txt; rm gone; chmod +x tool
     git update-index --assume-unchanged hidden; echo 2 >> hidden; echo soon > 'in tent'; git add -N 'in tent'
     printf 'a\\r\\nb\\rdiff --git a/x b/x\\nno end' > new; printf 'caf\\351\\n' > latin; printf '\\0\\1' > binary; touch empty
     rm -r file dir link; mkdir file; echo 1 > file/x; echo 1 > dir; ln -s a.txt link; echo secret > .env`,
  );
  const before = state(project.root);
  const { base, patch, truncated } = await workspace.diff();
  expect(state(project.root)).toBe(before);
  expect([base, truncated]).toEqual([workspace.baseCommit, false]);
  expect(patch).toContain("+héllo\n");
  expect(patch).not.toContain("secret");
  expect(treeOf(applied(project, base, patch))).toBe(treeOf(workspace.path));
});

test("an untouched checkout has no change, even a sparse one with LFS files", async () => {
  const project = makeProject();
  sh(project.repository, "git lfs install --local");
  commit(project.repository, { ".gitattributes": "big filter=lfs\n", big: "large\n" });
  const workspace = await workspaceOf(project);
  sh(workspace.path, "rm big; git checkout big; git sparse-checkout set other");
  expect(await workspace.diff()).toMatchObject({ patch: "", truncated: false });
});

test("what was merged in from the base is not part of the change, and a conflict is", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  commit(workspace.path, { "a.txt": "ours\n" });
  const base = commit(project.repository, { theirs: "1\n" });
  git(workspace.path, "merge", "--no-edit", "main");
  expect(await workspace.diff()).toMatchObject({ base });
  expect(named((await workspace.diff()).patch)).toEqual(["a.txt"]);

  commit(project.repository, { "a.txt": "theirs\n" });
  sh(workspace.path, "git merge main || :");
  expect((await workspace.diff()).patch).toContain("+<<<<<<< HEAD\n+ours\n");
});

test("a submodule's commits and files are part of it", async () => {
  const project = makeProject();
  git(project.repository, "submodule", "add", project.origin, "lib");
  commit(project.repository, {});
  const workspace = await workspaceOf(project);
  git(workspace.path, "submodule", "update", "--init");
  commit(join(workspace.path, "lib"), { "a.txt": "inner\n" });
  write(workspace.path, { "lib/new": "1\n" });
  expect(named((await workspace.diff()).patch)).toEqual(["lib", "lib/a.txt", "lib/new"]);
});

test("what is too large, encrypted or another repository is named, and hides nothing else", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  const { path } = workspace;
  commit(path, { ".gitattributes": "vault filter=git-crypt\n", huge: "x".repeat(limits.comparedBytesMax + 1) });
  write(path, { big: "line\n".repeat(limits.patchCharsMax / 5), vault: "hunter2\n", z: "small\n" });
  sh(path, `truncate -s 1G sparse; git clone -q ${project.origin} inner`);
  const { base, patch, truncated } = await workspace.diff();
  expect(truncated).toBe(true);
  expect(patch.match(/(?<=^Left out: ).*/gm)?.sort()).toEqual(["big", "huge", "inner/", "sparse", "vault"]);
  expect(patch).not.toContain("hunter2");
  expect(git(applied(project, base, patch), "status", "--short")).toBe("?? .gitattributes\n?? z");
});

test("of a checkout that has vanished, the commits are shown", async () => {
  const workspace = await workspaceOf(makeProject());
  commit(workspace.path, { c: "1\n" });
  rmSync(workspace.path, { recursive: true });
  const { patch, truncated } = await workspace.diff();
  expect([named(patch), truncated]).toEqual([["c"], true]);
});
