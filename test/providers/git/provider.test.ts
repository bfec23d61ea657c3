import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { commit, git, makeProject, sh, squashMerge, temporaryDirectory, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { failure, workspaceOf } from "./workspace.ts";

const branches = (repository: string) => git(repository, "branch", "--format=%(refname:short)").split("\n");

describe.each(["path", "URL"])("a workspace of a repository given by %s", (kind) => {
  test("is kept until it is merged, then removed, and comes back with its work", async () => {
    const project = makeProject();
    const source = sourceOf(kind === "path" ? project.repository : `file://${project.origin}`);
    const workspace = await workspaceOf(project, { source });
    expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: true, risks: [] });

    const head = commit(workspace.path, { "c.txt": "work\n", "node_modules/x/index.js": "" });
    expect(await workspace.remove()).toMatchObject({
      outcome: "kept",
      risks: [{ code: "unpushed_commit", subject: head }],
    });

    git(workspace.path, "push", "origin", "HEAD");
    expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: false, remotelyRecoverable: true });
    squashMerge(project, workspace.branch ?? "");
    expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: true, remotelyRecoverable: false });

    const common = git(workspace.path, "rev-parse", "--git-common-dir");
    expect((await workspace.remove()).outcome).toBe("removed");
    expect(existsSync(workspace.path)).toBe(false);
    expect(readdirSync(join(project.root, "data/staging"))).toEqual([]);
    expect(branches(common)).not.toContain(workspace.branch);
    await expect(workspace.prepare()).rejects.toMatchObject(failure("context_changed"));

    sh(common, `git update-ref -d refs/remotes/origin/${workspace.branch}; git gc -q --prune=now`);
    expect(await workspace.reopen()).toMatchObject({ branch: workspace.branch, path: workspace.path });
    expect(sh(workspace.path, "git rev-parse HEAD; git status --short; cat c.txt")).toBe(`${head}\nwork`);
  });
});

describe("preparing", () => {
  test("starts from the remote's latest commit of the base, or from a branch that it already has", async () => {
    const project = makeProject();
    const url = `file://${project.origin}`;
    await workspaceOf(project, { source: sourceOf(url) });
    const latest = commit(project.repository, { "c.txt": "" });
    git(project.repository, "push", "origin", "main:release");
    const based = await workspaceOf(project, { workspace: "ws_2", source: sourceOf(url, "release") });
    const resumed = await workspaceOf(project, { workspace: "ws_3", source: sourceOf(url), branch: "release" });
    expect([based.baseCommit, (await resumed.inspect()).head]).toEqual([latest, latest]);
  });

  test("locks the worktree for a run until it is finalized", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project, { run: "run_1" });
    expect(() => git(project.repository, "worktree", "remove", workspace.path)).toThrow(/in use by run run_1/);
    await workspace.finalize();
    expect(git(project.repository, "worktree", "list")).not.toContain("locked");
  });

  test("works in a SHA-256 repository", async () => {
    const root = temporaryDirectory();
    sh(root, "git init -q --object-format=sha256 -b main r; cd r; touch a; git add a; git commit -qm Start");
    const workspace = await workspaceOf({ root, repository: `file://${root}/r`, origin: "" });
    expect((await workspace.remove()).outcome).toBe("removed");
  });
});

describe("removing", () => {
  test("keeps a commit made since the inspection, even a pushed one, and names it", async () => {
    const workspace = await workspaceOf(makeProject());
    const head = commit(workspace.path, { "c.txt": "" });
    git(workspace.path, "push", "origin", "HEAD");
    const { risks } = await workspace.remove({ expectedHead: workspace.baseCommit });
    expect(risks).toEqual([{ code: "head_moved", subject: head }]);
  });

  test("takes a pull request as evidence only for exactly its HEAD", async () => {
    const workspace = await workspaceOf(makeProject());
    const headSha = commit(workspace.path, { "c.txt": "" });
    expect((await workspace.remove({ pullRequest: { number: 1, headSha: workspace.baseCommit } })).outcome).toBe(
      "kept",
    );
    expect((await workspace.remove({ pullRequest: { number: 1, headSha } })).outcome).toBe("removed");
  });

  test("counts an ignored file as local data, and an unreachable remote as unknown", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    sh(workspace.path, `touch .env; rm -rf "${project.origin}"`);
    expect(await workspace.inspect()).toMatchObject({
      localOnlyData: true,
      mergedIntoBase: null,
      remotelyRecoverable: null,
      risks: [{ code: "ignored_file", subject: ".env" }, { code: "unknown" }],
    });
  });

  test("leaves a branch that existed before, one whose reflog holds more, and the stash", async () => {
    const project = makeProject();
    git(project.repository, "branch", "theirs");
    const theirs = await workspaceOf(project, { branch: "theirs" });
    const ours = await workspaceOf(project, { workspace: "ws_2", branch: "ours" });
    commit(ours.path, { "c.txt": "" });
    sh(ours.path, "git reset -q --hard HEAD^; echo 1 >> a.txt; git stash -q");
    expect([(await theirs.remove()).outcome, (await ours.remove()).outcome]).toEqual(["removed", "removed"]);
    expect(branches(project.repository)).toEqual(["main", "ours", "theirs"]);
    expect(git(project.repository, "stash", "list")).not.toBe("");
  });

  test("deletes our branch when the work went on from it on another, and comes back on that one", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    sh(workspace.path, "git switch -qc feature; git commit -qm Work --allow-empty; git push -q origin HEAD");
    await workspace.remove();
    expect(branches(project.repository)).toEqual(["feature", "main"]);
    expect((await workspace.reopen()).branch).toBe("feature");
  });

  test("follows no link, even when it discards", async () => {
    const project = makeProject();
    const inside = await workspaceOf(project);
    const replaced = await workspaceOf(project, { workspace: "ws_2" });
    sh(inside.path, `ln -s "${project.repository}" link; mkdir -p ro/d; chmod 500 ro; git commit -qm x --allow-empty`);
    sh(project.root, `rm -r "${replaced.path}"; ln -s "${project.repository}" "${replaced.path}"`);
    for (const workspace of [inside, replaced]) {
      expect((await workspace.remove()).outcome).toBe("kept");
      expect((await workspace.remove({ discard: true })).outcome).toBe("removed");
    }
    expect(readdirSync(join(project.root, "data/checkouts"))).toEqual([]);
    expect(git(project.repository, "status", "--short")).toBe("");
  });

  test("never touches the repository's own checkout", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project, { mode: "shared_workspace", strategy: "project_primary" });
    expect(workspace).toMatchObject({ path: project.repository, branch: "main" });
    expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: [{ code: "primary_checkout" }] });
    await workspace.remove({ discard: true });
    expect(sh(project.repository, "git status --short; cat a.txt")).toBe("one");
    expect((await workspace.reopen()).path).toBe(project.repository);
  });

  test("keeps a checkout whose repository is gone, until it is discarded", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    sh(project.root, "rm -rf repository");
    expect((await workspace.remove()).outcome).toBe("kept");
    expect((await workspace.remove({ discard: true })).outcome).toBe("removed");
    expect(existsSync(workspace.path)).toBe(false);
  });
});

describe("when someone else", () => {
  test("deletes the directory, what was staged is kept and comes back", async () => {
    const workspace = await workspaceOf(makeProject());
    sh(workspace.path, `echo staged > c.txt; git add c.txt; rm -rf "${workspace.path}"`);
    expect((await workspace.remove()).risks).toEqual([
      { code: "missing", subject: workspace.path },
      { code: "dirty", subject: "c.txt" },
    ]);
    await workspace.prepare();
    expect(git(workspace.path, "status", "--short")).toBe("A  c.txt");
  });

  test("removes the worktree, it can be prepared again or removed", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project);
    git(project.repository, "worktree", "remove", workspace.path);
    await workspace.prepare();
    git(project.repository, "worktree", "remove", workspace.path);
    expect((await workspace.remove()).outcome).toBe("removed");
  });

  test("leaves files at a removed workspace's path, they are kept", async () => {
    const workspace = await workspaceOf(makeProject());
    await workspace.remove();
    write(workspace.path, { "notes.md": "mine" });
    await expect(workspace.reopen()).rejects.toMatchObject(failure("storage_grant_unavailable"));
    expect(readFileSync(join(workspace.path, "notes.md"), "utf8")).toBe("mine");
  });

  test("takes over the branch, reopening leaves it alone and detaches at the old work", async () => {
    const project = makeProject();
    const workspace = await workspaceOf(project, { branch: "fix" });
    await workspace.remove();
    git(project.repository, "switch", "-c", "fix");
    expect((await workspace.reopen()).branch).toBeNull();
    expect(git(workspace.path, "rev-parse", "HEAD")).toBe(workspace.baseCommit);
  });
});
