import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { gitProvider } from "../../../src/index.ts";
import { scenario } from "../../runs/scenario.ts";
import { commit, git, makeProject, sh, temporaryDirectory, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { reservationOf, workspaceOf } from "./workspace.ts";

/** Takes out of a record what the first release did not write. */
function asFirstRelease(data: string, binding: string): void {
  const file = join(data, "records", `${binding.replace("git:", "")}.json`);
  const { directory: _, ...record } = JSON.parse(readFileSync(file, "utf8")) as Record<string, unknown>;
  writeFileSync(file, JSON.stringify(record));
}

/** A project with no remote, in a directory of its own that can be moved. */
function movableProject() {
  const home = temporaryDirectory();
  const project = makeProject(join(home, "old"));
  git(project.repository, "remote", "remove", "origin");
  return { home, project };
}

test("a task that finishes after the data directory was renamed keeps its edits", async () => {
  const { root, repository } = makeProject();
  const s = await scenario({ providers: [gitProvider({ directory: join(root, "data") })] });
  await s.api.sources.define({ sourceId: "real", repository });
  const run = await s.start({ sourceId: "real" });
  const { id, path } = await s.workspaceOf(run);
  write(path!, { "a.txt": "edited\n", "new.txt": "" });

  renameSync(join(root, "data"), join(root, "renamed"));
  await s.restart({ providers: [gitProvider({ directory: join(root, "renamed") })] });
  await s.complete(run);
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({
    status: "ready",
    wait: { reason: expect.stringMatching(/a\.txt.*new\.txt/) },
  });
  expect(sh(join(root, "renamed/checkouts", basename(path!)), "git status --short")).toBe("M a.txt\n?? new.txt");
});

test("after a rename, gc and the host's last check are given the checkout's new path", async () => {
  const { root, repository } = makeProject();
  const approveRemoval = vi.fn<(asked: { path: string | null }) => boolean>(() => false);
  const s = await scenario({ hooks: { approveRemoval }, providers: [gitProvider({ directory: join(root, "data") })] });
  await s.api.sources.define({ sourceId: "real", repository });
  const { id, path } = await s.workspaceOf(await s.finish({ sourceId: "real" }));
  await s.advance("1 day");

  renameSync(join(root, "data"), join(root, "renamed"));
  await s.restart({ providers: [gitProvider({ directory: join(root, "renamed") })] });
  const moved = join(root, "renamed/checkouts", basename(path!));
  for (const dryRun of [true, false]) expect((await s.api.gc({ dryRun })).workspaces).toMatchObject([{ path: moved }]);
  expect(approveRemoval.mock.calls.map(([asked]) => asked.path)).toEqual([path, moved, moved]);
  expect(await s.workspace(id)).toMatchObject({ status: "closed", path: moved });
});

describe.each(["this release", "the first release"])("with a record of %s", (release) => {
  test.for([
    ["data directory", "path"],
    ["data directory", "URL"],
    ["project", "path"],
  ])("a moved %s keeps a workspace of a %s working", async ([moved, kind]) => {
    const { home, project } = movableProject();
    const source = sourceOf(kind === "path" ? project.repository : `file://${project.origin}`);
    const workspace = await workspaceOf(project, { source });
    sh(workspace.path, "echo edit >> a.txt; echo new > staged.txt; git add staged.txt");
    if (release === "the first release") asFirstRelease(join(project.root, "data"), workspace.binding);
    const data = join(home, moved === "project" ? "new/data" : "elsewhere");
    sh(home, moved === "project" ? "mv old new" : "mv old/data elsewhere");

    const there = workspace.under(data);
    expect((await there.remove()).risks?.map(({ subject }) => subject)).toEqual(["a.txt", "staged.txt"]);
    const path = join(data, "checkouts", basename(workspace.path));
    const { binding, branch, baseCommit } = workspace;
    expect(await there.reuse()).toEqual({ binding, branch, baseCommit, path });
    expect(sh(path, "git worktree prune; git status --short")).toBe("M a.txt\nA  staged.txt");

    git(path, "reset", "--hard");
    expect((await there.remove()).outcome).toBe("removed");
    expect((await there.reopen()).path).toBe(path);
  });

  test("a moved project serves new, removed and primary workspaces from the source's old path", async () => {
    const { home, project } = movableProject();
    const primary = await workspaceOf(project, { workspace: "ws_0", strategy: "project_primary" });
    const removed = await workspaceOf(project);
    const head = commit(removed.path, { "c.txt": "" });
    await removed.discard();
    for (const { binding } of release === "the first release" ? [primary, removed] : []) {
      asFirstRelease(join(project.root, "data"), binding);
    }
    sh(home, "mv old new");

    const fresh = await reservationOf({ ...project, root: join(home, "new") }, { workspace: "ws_2" }).create();
    expect(git(join(home, "new/repository"), "worktree", "list")).toContain(fresh.path);
    expect((await primary.under(join(home, "new/data")).reuse()).path).toBe(join(home, "new/repository"));
    expect(git((await removed.under(join(home, "new/data")).reopen()).path!, "rev-parse", "HEAD")).toBe(head);
  });
});

test("submodules go on working after a move", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(workspace.path, `git submodule -q add "${project.origin}" lib/sub; echo edit >> lib/sub/a.txt`);
  sh(project.root, "mkdir deeper; mv data deeper/moved");
  const { path } = await workspace.under(join(project.root, "deeper/moved")).reuse();
  expect(sh(path!, "git status >/dev/null; git -C lib/sub status --short")).toBe("M a.txt");
});

test("a copied project works on its own repository, and leaves the original alone", async () => {
  const { home, project } = movableProject();
  const workspace = await workspaceOf(project);
  sh(home, "cp -a old new");
  expect((await workspace.under(join(home, "new/data")).remove()).outcome).toBe("removed");
  expect(await workspace.inspect()).toMatchObject({ risks: [] });
  expect(git(workspace.path, "branch", "--show-current")).toBe(workspace.branch);
});

test("a checkout that git pruned while it was away gets a new git directory, and keeps its files", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(project.root, `echo edit >> "${workspace.path}/a.txt"; mv data moved; git -C repository worktree prune`);
  const there = workspace.under(join(project.root, "moved"));
  expect((await there.remove()).outcome).toBe("kept");
  const { path, rebuiltAt } = await there.reuse();
  expect([sh(path!, "git status --short"), typeof rebuiltAt]).toEqual(["M a.txt", "number"]);
});

test("a repository that moved alone is found once git has repaired its worktrees", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(project.root, "mv repository renamed");
  expect((await workspace.remove()).outcome).toBe("kept");
  sh(project.root, "git -C renamed worktree repair");
  expect((await workspace.remove()).outcome).toBe("removed");
});

describe("a checkout that may only have been moved", () => {
  test.for([
    ["by hand", 'mv "$path" aside', 'mv aside "$path"'],
    ["by git", 'git -C repository worktree move "$path" ../aside', 'git -C repository worktree move ../aside "$path"'],
    ["with the data directory", "mv data aside", "rm -r data; mv aside data"],
  ])("%s is missing, and nothing is deleted", async ([, away, back]) => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    sh(project.root, `path="${workspace.path}"; echo edit >> "$path/a.txt"; ${away}`);
    expect(await workspace.inspect()).toMatchObject({ localOnlyData: true, risks: [{ code: "missing" }] });
    expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: [{ code: "missing" }] });
    sh(project.root, `path="${workspace.path}"; ${back}`);
    expect((await workspace.inspect()).risks).toEqual([{ code: "dirty", subject: "a.txt" }]);
  });

  test("by git stays whole through a discard", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    git(project.repository, "worktree", "move", workspace.path, "../mine");
    expect((await workspace.discard()).outcome).toBe("removed");
    expect(git(join(project.root, "mine"), "branch", "--show-current")).toBe(workspace.branch);
    expect(existsSync(workspace.path)).toBe(false);
  });
});
