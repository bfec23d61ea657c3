import { expect, test } from "vitest";
import { makeProject, sh } from "../../support/git.ts";
import { workspaceOf } from "./workspace.ts";

test("the fingerprint changes with everything that a removal would lose", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  const seen = new Set([(await workspace.inspect()).fingerprint]);
  for (const script of [
    "echo 1 > a.txt",
    "cp -p a.txt ../times; echo 2 > a.txt; touch -r ../times a.txt",
    "git add a.txt",
    "rm src/b.txt",
    "mkdir notes; for n in $(seq 150); do echo > notes/$n; done",
    "echo > notes/zzz",
    "echo 1 > \"$(printf 'notes/\\377')\"",
    "echo 22 > \"$(printf 'notes/\\377')\"",
    "mkdir dist; echo > dist/a; echo > dist/b",
    "echo more >> dist/b",
    "git commit -qm Work",
    "git update-ref refs/worktree/mark HEAD",
    "git init -q node_modules/clone; git -C node_modules/clone commit -qm One --allow-empty",
    "git -C node_modules/clone commit -qm Two --allow-empty",
    `rm -rf "${project.repository}"`,
    "echo more >> .gitignore",
  ]) {
    sh(workspace.path, script);
    const { fingerprint } = await workspace.inspect();
    expect(seen, script).not.toContain(fingerprint);
    seen.add(fingerprint);
  }
});

test("the fingerprint stays the same while no work changes", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(workspace.path, "echo edit >> a.txt; echo > new.txt; echo > .env");
  const { fingerprint } = await workspace.inspect();
  await workspace.reuse({ run: "run_2" });
  sh(workspace.path, "touch src/b.txt; git status; git fetch -q; mkdir empty node_modules; echo > node_modules/a.js");
  sh(project.root, "rm -rf origin.git");
  expect(fingerprint).toMatch(/^[\da-f]{64}$/);
  expect((await workspace.inspect()).fingerprint).toBe(fingerprint);
});
