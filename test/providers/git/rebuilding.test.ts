import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commit, git, makeProject, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { failure, workspaceOf } from "./workspace.ts";

test("reusing a whole checkout changes nothing and needs no remote", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project, { source: sourceOf(`file://${project.origin}`) });
  sh(workspace.path, `echo edit >> a.txt; touch "$(git rev-parse --git-dir)/index.lock"; rm -rf "${project.origin}"`);
  const state = () => sh(project.root, "find data/checkouts data/clones -type f -printf '%p %C@\\n' | sort");
  const before = state();
  const { binding, branch, baseCommit, path } = workspace;
  expect(await workspace.reuse({ operationId: "op_2" })).toEqual({ binding, branch, baseCommit, path });
  expect(await workspace.reuse({ operationId: "op_3", generation: 2 })).toEqual({ binding, branch, baseCommit, path });
  expect(state()).toBe(before);
  await expect(workspace.reuse()).rejects.toMatchObject(failure("context_changed"));
});

test("a worktree stays locked until the last of its runs is finalized", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project, { run: "run_1" });
  await workspace.reuse({ run: "run_2" });
  await workspace.finalize({ run: "run_2" });
  expect(() => git(project.repository, "worktree", "remove", workspace.path)).toThrow(/in use by run run_1/);
  await workspace.finalize();
  expect(git(project.repository, "worktree", "list")).not.toContain("locked");
});

describe.each(["path", "URL"])("a workspace of a repository given by %s", (kind) => {
  async function pushed() {
    const project = makeProject();
    const source = sourceOf(kind === "path" ? project.repository : `file://${project.origin}`);
    const workspace = await workspaceOf(project, { source, branch: "work" });
    const head = commit(workspace.path, { "c.txt": "pushed\n" });
    git(workspace.path, "push", "origin", "HEAD");
    return { project, workspace, head };
  }

  test.for([
    ["git removes the worktree", 'git -C "$path" worktree remove "$path"'],
    ["the checkout is deleted", 'rm -rf "$path"'],
    ["the data directory is deleted", "rm -rf data"],
  ])("is rebuilt from its branch when %s, and says when", async ([, script]) => {
    const { project, workspace, head } = await pushed();
    const vanish = () => sh(project.root, `path="${workspace.path}"; ${script}`);
    vanish();
    const rebuilt = await workspace.reuse();
    const { binding, baseCommit, path } = workspace;
    expect(rebuilt).toEqual({ binding, baseCommit, path, branch: "work", rebuiltAt: expect.any(Number) });
    const state = "git rev-parse HEAD; git branch --show-current; git status --short; cat c.txt";
    expect(sh(path, state)).toBe(`${head}\nwork\npushed`);
    expect(await workspace.reuse({ operationId: "op_2" })).toEqual(rebuilt);
    vanish();
    expect((await workspace.reuse()).rebuiltAt).toBeGreaterThan(rebuilt.rebuiltAt!);
    expect((await workspace.remove()).outcome).toBe("removed");
  });

  test("goes on from what was pushed on a host that never had it", async () => {
    const { project, workspace, head } = await pushed();
    commit(workspace.path, { "d.txt": "never pushed" });
    sh(project.root, "rm -rf repository; git clone -q --no-local --single-branch origin.git repository");
    const { path, rebuiltAt } = await workspace.under(join(project.root, "other-host")).reuse();
    expect([sh(path!, "git rev-parse HEAD; git branch --show-current"), typeof rebuiltAt]).toEqual([
      `${head}\nwork`,
      "number",
    ]);
  });

  test("can be discarded and reopened when the data directory is gone", async () => {
    const { project, workspace, head } = await pushed();
    sh(project.root, "rm -rf data");
    expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: [{ code: "missing" }] });
    expect(await workspace.discard()).toEqual({ binding: workspace.binding, outcome: "removed" });
    await expect(workspace.reuse()).rejects.toMatchObject(failure("context_changed"));
    expect(git((await workspace.reopen()).path!, "rev-parse", "HEAD")).toBe(head);
  });

  test("whose record is damaged goes on as it was", async () => {
    const { project, workspace } = await pushed();
    write(workspace.path, { "new.txt": "" });
    sh(project.root, 'for record in data/records/*; do echo "{" > $record; done');
    expect((await workspace.inspect()).risks).toEqual([{ code: "untracked", subject: "new.txt" }]);
    const { binding, branch, baseCommit, path } = workspace;
    expect(await workspace.reuse()).toEqual({ binding, branch, baseCommit, path });
  });
});

test("a rebuild keeps a detached commit and what was staged, even with the record gone", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  git(workspace.path, "switch", "--detach");
  const head = commit(workspace.path, { "c.txt": "" });
  sh(workspace.path, `echo staged > d.txt; git add d.txt; rm -rf "${project.root}/data"`);
  await workspace.reuse();
  expect(sh(workspace.path, "git rev-parse HEAD; cat d.txt")).toBe(`${head}\nstaged`);
});

test("a second host that shares the repository takes the branch, and leaves the first one's files", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  write(workspace.path, { "new.txt": "only here" });
  const there = workspace.under(join(project.root, "other-host"));
  expect((await there.reuse()).branch).toBe(workspace.branch);
  await there.discard();
  expect(sh(workspace.path, "git status --short")).toBe("?? new.txt");
});

test("with nothing pushed a rebuild starts from the base, but not while the remote cannot say", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(project.repository, `git worktree remove "${workspace.path}"; git branch -D ${workspace.branch}; rm -rf ../data`);
  sh(project.root, "echo nonsense >> origin.git/packed-refs");
  await expect(workspace.reuse()).rejects.toMatchObject(failure("remote_incomplete"));
  sh(project.root, "sed -i '$d' origin.git/packed-refs");
  expect(git((await workspace.reuse()).path!, "rev-parse", "HEAD")).toBe(workspace.baseCommit);
});

test("a worktree that git removed is judged by its branch", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  const head = commit(workspace.path, { "c.txt": "" });
  git(project.repository, "worktree", "remove", workspace.path);
  expect((await workspace.remove()).risks).toEqual([{ code: "unpushed_commit", subject: head }]);
});

test.for(["", "  "])("the blank base ref %j means none", async (baseRef) => {
  const project = makeProject();
  const { baseCommit } = await workspaceOf(project, { source: sourceOf(project.repository, baseRef) });
  expect(baseCommit).toBe(git(project.repository, "rev-parse", "main"));
});
