import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { delays } from "../../../src/limits.ts";
import { git, makeProject, type Project, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { withPlainOperator } from "./operator.ts";
import { failure, workspaceOf } from "./workspace.ts";

withPlainOperator();

/** Runs `script` in the repository. `save` commits there, and `theirs BRANCH SUBJECT` on the remote alone. */
function after(script: string): Project {
  const project = makeProject();
  sh(
    project.repository,
    `save() { git commit -q --allow-empty -m "$1"; }
     remote() { git -C "\${at:-../origin.git}" "$@"; }
     theirs() { remote update-ref refs/heads/$1 $(remote commit-tree -m "$2" -p HEAD HEAD^{tree}); }
     ${script}`,
  );
  return project;
}

const subjectAt = (path: string) => git(path, "log", "-1", "--format=%s");
const offline = "mv ../origin.git ../away";
const renamed = "git remote set-head origin main; theirs trunk Trunk; remote symbolic-ref HEAD refs/heads/trunk";
const fork = `git clone -q --bare . ../up.git; git remote add up ../up.git; git fetch -q up; git branch -qu up/main
  at=../up.git; theirs main Canonical`;

describe("work starts", () => {
  test.for<[string, string, string | null, string, RegExp?]>([
    ["from the remote when main is behind", "theirs main New", null, "New"],
    ["from the remote when the named base is behind", "theirs main New", "main", "New"],
    ["from a main that is ahead", "save Mine", null, "Mine", /main is 1 commit ahead of origin\/main/],
    ["from a main that has diverged", "save Mine; theirs main New", null, "Mine", /diverged/],
    ["from the default, not the branch at hand", "git switch -qc side -t origin/main; save Side", null, "Start"],
    ["from the last known tip when offline", `theirs main New; git fetch -q; ${offline}`, null, "New", /last known/],
    ["from a remote of any name", "git remote rename origin a/b; theirs main New", null, "New"],
    ["from the default that the remote has now", renamed, null, "Trunk"],
    ["from the remote that main follows, in a fork", fork, null, "Canonical"],
    ["from a remote's branch by its full name", "save Mine; theirs main New", "origin/main", "New"],
    ["from a branch that was never fetched", "theirs next Next", "next", "Next"],
    ["from a tag that was never fetched", "theirs x X; remote tag -m V v1 x; remote branch -qD x", "v1", "X"],
    ["from a pull request", "theirs x X; remote update-ref refs/pull/7/head x", "pull/7/head", "X"],
    ["from HEAD as it is, when that is asked for", "theirs main New", "HEAD", "Start"],
    ["from a base that no remote has", "git switch -qc side; save Side", "side", "Side", /No remote has/],
    ["from the current branch with no remote", "git remote rm origin; git switch -qc side; save Side", null, "Side"],
    ["from the current branch with an empty remote", "remote update-ref -d HEAD", null, "Start", /No remote has/],
    ["past a leftover that is in the way", "git update-ref refs/remotes/origin/a HEAD; theirs a/b AB", "a/b", "AB"],
  ])("%s", async ([, script, base, subject, note]) => {
    const project = after(script);
    const before = git(project.repository, "rev-parse", "main");
    const workspace = await workspaceOf(project, { source: sourceOf(project.repository, base) });
    expect([subjectAt(workspace.path), workspace.notes]).toEqual([subject, note && [expect.stringMatching(note)]]);
    expect(sh(workspace.path, "git status -sb")).toBe(`## ${workspace.branch}`);
    expect(git(project.repository, "rev-parse", "main")).toBe(before);
    expect((await workspace.create()).notes).toEqual(workspace.notes);
  });

  test("from a commit that was never fetched", async () => {
    const project = after("theirs x X");
    const source = sourceOf(project.repository, git(project.origin, "rev-parse", "x"));
    expect(subjectAt((await workspaceOf(project, { source })).path)).toBe("X");
  });

  test.for(["path", "URL"])("offline from what an earlier checkout of the %s learnt", async (kind) => {
    const project = after(renamed);
    const source = sourceOf(kind === "path" ? project.repository : `file://${project.origin}`);
    await workspaceOf(project, { source });
    sh(project.repository, offline);
    const { path, notes } = await workspaceOf(project, { source, workspace: "ws_2" });
    expect([subjectAt(path), notes]).toEqual(["Trunk", [expect.stringContaining("last known")]]);
  });

  test("when a remote never answers", async () => {
    const server = createServer((socket) => socket.on("error", () => {}).resume());
    await once(server.listen(0, "127.0.0.1"), "listening");
    const limit = vi.spyOn(delays, "gitListMs", "get").mockReturnValue(200 as never);
    onTestFinished(() => limit.mockRestore());
    onTestFinished(() => void server.close());
    const project = after(`git remote set-url origin git://127.0.0.1:${(server.address() as AddressInfo).port}/a`);
    expect((await workspaceOf(project)).notes).toEqual([expect.stringContaining("could not be reached")]);
  });

  test("from a URL whose repository is itself shallow", async () => {
    const project = after('save Second; git clone -q --bare --depth 1 "file://$PWD" ../cut.git');
    const { path } = await workspaceOf(project, { source: sourceOf(`file://${project.root}/cut.git`) });
    expect(git(path, "log", "--format=%s")).toBe("Second");
  });
});

test("a new checkout with nothing to fetch starts five gits", async () => {
  const project = after("git remote set-head origin main");
  const { root } = project;
  write(root, { "bin/git": `#!/bin/sh\necho $1 >> ${root}/started\nexec ${sh(root, "command -v git")} "$@"\n` });
  sh(root, "chmod +x bin/git");
  vi.stubEnv("PATH", `${root}/bin:${process.env.PATH}`);
  await workspaceOf(project, { task: "fix" });
  expect(sh(root, "sort started | xargs")).toBe("config for-each-ref ls-remote read-tree worktree");
});

describe("a branch that is asked for", () => {
  test.for<[string, string, string, string, RegExp?]>([
    ["is continued from its remote", "theirs fix Fix", "Fix", "origin/fix"],
    ["is found on a second remote", `${fork}; theirs fix Fix`, "Fix", "up/fix"],
    ["is found offline", `theirs fix Fix; git fetch -q; ${offline}`, "Fix", "origin/fix", /last known/],
    ["is moved up if it is behind", "git branch fix; theirs fix Fix", "Fix", "origin/fix", /moved up/],
    [
      "stays if it has diverged",
      "theirs fix F; save Mine; git branch fix; git reset -q HEAD^",
      "Mine",
      "origin/fix",
      /diverged/,
    ],
    [
      "is not moved to another that it follows",
      "git branch -q fix origin/main; theirs main New",
      "Start",
      "origin/main",
    ],
    ["is new if its remote has deleted it", "theirs fix Old; git fetch -q; remote branch -qD fix", "Start", ""],
  ])("%s", async ([, script, subject, upstream, note]) => {
    const { path, notes } = await workspaceOf(after(script), { branch: "fix" });
    const followed = git(path, "for-each-ref", "--format=%(upstream:short)", "refs/heads/fix");
    expect([subjectAt(path), followed, notes]).toEqual([subject, upstream, note && [expect.stringMatching(note)]]);
  });

  test("is tracked again when its workspace is reopened", async () => {
    const workspace = await workspaceOf(after("theirs fix Fix"), { branch: "fix" });
    expect((await workspace.remove()).outcome).toBe("removed");
    await workspace.reopen();
    expect(git(workspace.path, "status", "-sb")).toBe("## fix...origin/fix");
  });
});

describe("a refusal names its cause", () => {
  const rebasing = "git switch -qc fix; save Fix; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi main";
  test.for<[string, string, string, { base?: string; branch?: string; url?: true }]>([
    ["no_commit", "a new repository", "rm -rf .git; git init -q", {}],
    ["no_commit", "an empty remote", "remote update-ref -d HEAD", { url: true }],
    ["no_default_branch", "a remote whose HEAD leads nowhere", "theirs x X; remote update-ref -d HEAD", { url: true }],
    ["base_missing", "a mistyped base", "", { base: "mian" }],
    ["base_missing", "a leftover", "theirs old Old; git fetch -q; remote branch -qD old", { base: "old" }],
    ["base_missing", "a leftover by its full name", "git update-ref refs/remotes/origin/x HEAD", { base: "origin/x" }],
    ["remote_incomplete", "a base that a broken remote may have", "echo x >> ../origin.git/packed-refs", { base: "x" }],
    ["branch_in_use", "the repository's own branch", "", { branch: "main" }],
    ["branch_in_use", "a branch that is being rebased", rebasing, { branch: "fix" }],
    ["branch_clash", "a branch under another", "", { branch: "main/child" }],
    ["branch_invalid", "an option for a name", "", { branch: "--force" }],
  ])("%s for %s, and makes nothing", async ([reason, , script, { base, branch = null, url }]) => {
    const project = after(script);
    const before = git(project.repository, "for-each-ref", "refs/heads");
    const source = sourceOf(url ? `file://${project.origin}` : project.repository, base);
    await expect(workspaceOf(project, { source, branch })).rejects.toMatchObject(failure(reason));
    expect(git(project.repository, "for-each-ref", "refs/heads")).toBe(before);
    expect(sh(project.root, "find data -type f ! -path 'data/clones/*'")).toBe("");
  });

  test("git_missing with no git", async () => {
    const project = makeProject();
    vi.stubEnv("PATH", project.root);
    await expect(workspaceOf(project)).rejects.toMatchObject(failure("git_missing"));
  });
});
