import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { limits } from "../../../src/limits.ts";
import { inspectWorktree } from "../../../src/providers/git/index.ts";
import { commit, git, makeProject, sh, squashMerge, write } from "../../support/git.ts";

/** A worktree on the branch `work`, and the means to lower a limit that would take minutes to reach. */
function worktree() {
  const project = makeProject();
  const path = join(project.root, "work");
  git(project.repository, "worktree", "add", "-qb", "work", path);
  const lower = (name: keyof typeof limits, value: number) => {
    const lowered = vi.spyOn(limits, name, "get").mockReturnValue(value as never);
    onTestFinished(() => lowered.mockRestore());
  };
  return { project, path, lower, inspect: () => inspectWorktree(path, { disposable: ["node_modules"] }) };
}

const unknown = {
  safeToRemove: false,
  reasons: expect.arrayContaining([expect.objectContaining({ code: "unknown" })]),
};

test("only so many risks of one kind are listed, and they hide no other kind", async () => {
  const { path, inspect } = worktree();
  for (let n = 0; n < 2 * limits.risksListedMax; n++) write(path, { [`${n}.txt`]: "new" });
  write(path, { "src/b.txt": "edited" });
  const codes = (await inspect()).reasons.map(({ code }) => code);
  expect(codes.filter((code) => code === "untracked")).toHaveLength(limits.risksListedMax);
  expect(codes.slice(0, 2)).toContain("dirty");
});

test("a checkout of which git says more than can be read is kept", async () => {
  const { path, lower, inspect } = worktree();
  commit(path, Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`one-of-many-files-${n}.txt`, ""])));
  git(path, "push", "-q", "origin", "work");
  expect(await inspect()).toMatchObject({ safeToRemove: true });
  lower("gitOutputBytesMax", 4000);
  expect(await inspect()).toMatchObject(unknown);
});

test("a checkout whose repositories are nested too deeply to judge is kept", async () => {
  const { project, path, lower, inspect } = worktree();
  sh(
    path,
    `git clone -q '${project.origin}' node_modules/a; git clone -q '${project.origin}' node_modules/a/node_modules/b`,
  );
  expect(await inspect()).toMatchObject({ safeToRemove: true });
  lower("repositoryDepthMax", 1);
  expect(await inspect()).toMatchObject({ safeToRemove: false });
});

test("a squash that lies beyond the commits that are searched is not taken on trust", async () => {
  const { project, path, lower, inspect } = worktree();
  const lines = "1\n2\n3\n4\n5\n6\n7\n8\n";
  commit(project.repository, { "long.txt": lines });
  git(path, "merge", "-q", "main");
  commit(path, { "long.txt": `${lines}work\n` });
  git(path, "push", "-q", "origin", "work");
  commit(project.repository, { "long.txt": `base\n${lines}` });
  git(project.repository, "push", "-q", "origin", "main");
  squashMerge(project, "work");
  expect(await inspect()).toMatchObject({ safeToRemove: true });
  lower("squashCandidatesMax", 1);
  expect(await inspect()).toMatchObject({ safeToRemove: false });
});
