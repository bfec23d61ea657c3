import { existsSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure } from "../providers/git/workspace.ts";
import { sourceOf } from "../providers/requests.ts";
import { git, makeProject, sh, squashMerge } from "../support/git.ts";
import { rigOf } from "./rig.ts";
import { expectAsWary, filesOf, stateOf } from "./state.ts";

/** A project whose `lib` is a submodule. */
function withSubmodule() {
  const project = makeProject();
  const library = makeProject(join(project.root, "library"));
  sh(
    project.repository,
    `git submodule -q add "file://${library.origin}" lib; git commit -qm Lib; git push -q origin main`,
  );
  return project;
}

const conflict = "git checkout -qb side; save a.txt theirs; git checkout -q work; save a.txt ours";

describe("a new sandbox finds", () => {
  test.for<[name: string, cases: [before: string, after: string, printed: string][]]>([
    [
      "a rebase that can be finished, with its autostash",
      [
        [
          `${conflict}; save c later; echo kept >> src/b.txt; git rebase -q --autostash side || true`,
          "git add a.txt; git rebase --continue >/dev/null; cat c src/b.txt",
          "later\ntwo\nkept",
        ],
      ],
    ],
    [
      "a series of picks from a branch that has been deleted",
      [
        [
          `${conflict}; git checkout -q side; save c later; git checkout -q work; git cherry-pick side~1 side || true; git branch -qD side; git reflog expire --expire=now --all`,
          "git add a.txt; git cherry-pick --continue >/dev/null; cat c",
          "later",
        ],
      ],
    ],
    [
      "its upstream, a bisection, every stash, intent-to-add for a file that is gone, and no stale lock",
      [
        ["save c 1; git push -qu origin HEAD:theirs; save c 2; save c 3", "git rev-list --count work@{u}..work", "2"],
        ["git bisect start HEAD HEAD~3", "git bisect log | grep -c '^git bisect start'", "1"],
        [
          "echo 1 > s; git stash -qu; echo 2 >> a.txt; git stash -q",
          "git show stash@{1}^3:s stash@{0}:a.txt",
          "1\none\n2",
        ],
        ["touch e f; git add -N e f; rm f", "git status --short --no-renames e f", "A e\n D f"],
        ["touch $own/index.lock", "git add e; git status --short e", "A  e"],
      ],
    ],
    [
      "other repositories with work, even in a disposable path, and a worktree inside it",
      [
        ["git init -q n; cd n; save i 1; echo 2 >> i; git stash -q", "cd n; git stash pop -q; cat i", "1\n2"],
        ["git init -q node_modules/n; cd node_modules/n; save i 1", "git -C node_modules/n show HEAD:i", "1"],
        [
          "git worktree add -q --detach .trees/w; cd .trees/w; save i 1; echo 2 > j; git add j; rm j",
          "cd .trees/w; git show HEAD:i :j",
          "1\n2",
        ],
      ],
    ],
    [
      "a sparse checkout, a pipe, a directory that cannot be written, and its hooks",
      [
        ["git sparse-checkout set --sparse-index other", "git sparse-checkout disable; cat src/b.txt", "two"],
        ["mkfifo p; mkdir ro; echo 1 > ro/f; chmod 555 ro", "test -p p; cat ro/f", "1"],
        [
          "mkdir -p $common/hooks; printf '#!/bin/sh\\ntouch ran' > $common/hooks/post-commit; chmod +x $common/hooks/*",
          "save c 1; ls ran",
          "ran",
        ],
      ],
    ],
  ])("%s", async ([, cases]) => {
    const rig = rigOf();
    const first = await rig.open();
    for (const [before] of cases) first.run(before);
    const stored = await first.save();
    expectAsWary(await rig.judge(stored), await first.inspect());
    const state = stateOf(first.path);
    rmSync(first.home, { recursive: true });
    const second = await rig.open(stored);
    expect(stateOf(second.path)).toEqual(state);
    for (const [, after, printed] of cases) expect(second.run(after), after).toBe(printed);
  });

  test("nothing disposable, and is told of sockets", async () => {
    const rig = rigOf();
    const first = await rig.open();
    first.run(
      `mkdir node_modules; echo 1 > node_modules/i; "${process.execPath}" -e 'require("net").createServer().listen("s", process.exit)'`,
    );
    const second = await rig.open(await first.save());
    expect(readdirSync(second.path).sort()).toEqual([".git", ".gitignore", "a.txt", "src"]);
    expect(second).toMatchObject({ fresh: true, notes: [expect.stringContaining("Sockets")] });
  });

  test("a submodule's commits, stash and edits, and fetches one that held no work", async () => {
    const rig = rigOf(withSubmodule());
    const first = await rig.open();
    first.run("git submodule -q update --init");
    const clean = await first.save();
    expect(await rig.judge(clean)).toMatchObject({ risks: [], localOnlyData: false });
    const second = await rig.open(clean);
    expect(stateOf(second.path)).toEqual(stateOf(first.path));

    second.run("cd lib; git checkout -qb mine; save c 1; echo 2 >> c; git stash -q; echo 3 >> a.txt");
    const stored = await second.save();
    expectAsWary(await rig.judge(stored), await second.inspect());
    const third = await rig.open(stored);
    expect(stateOf(join(third.path, "lib"))).toMatchObject({
      ...stateOf(join(second.path, "lib")),
      config: expect.any(String),
    });
    expect(stateOf(third.path)).toEqual(stateOf(second.path));

    const { path } = await rig.fetch(stored);
    expect(sh(join(path, "lib"), "git reset -q; git stash pop -q; cat c a.txt")).toBe("1\n2\none\n3");
  });

  test("LFS objects that were never pushed, and saves none that were", async () => {
    const project = makeProject();
    const settings = { process: "git-lfs filter-process", required: "true" };
    vi.stubEnv("GIT_CONFIG_GLOBAL", join(project.root, "config"));
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const [key, value] of Object.entries(settings))
      git(project.root, "config", "-f", "config", `filter.lfs.${key}`, value);
    const lfs = `export GIT_CONFIG_GLOBAL="${project.root}/config";`;
    sh(
      project.repository,
      `${lfs} echo '*.bin filter=lfs -text' > .gitattributes; head -c 500000 /dev/urandom > old.bin
       git add .; git commit -qm Big; git remote set-url origin "file://${project.origin}"; git lfs push origin main; git push -q origin main`,
    );
    const rig = rigOf(project);
    const first = await rig.open();
    first.run(`${lfs} cmp old.bin $root/repository/old.bin; save new.bin 1; save new.bin 2`);
    const stored = await first.save();
    expect(stored.saved.bytes).toBeLessThan(50_000);
    expect((await rig.judge(stored)).localOnlyData).toBe(true);

    const third = await rig.open(await (await rig.open(stored)).save());
    expect(filesOf(third.path)).toEqual(filesOf(first.path));
    expect(
      third.run(`${lfs} cmp old.bin $root/repository/old.bin; cat new.bin; git checkout -q HEAD~1; cat new.bin`),
    ).toBe("1\n2\n1");
    const { path, notes } = await rig.fetch(stored);
    expect(sh(path, "cat new.bin")).toBe("1\n2");
    expect(notes).toEqual([expect.stringContaining("git lfs pull")]);
  });
});

describe("an export leaves out only the history of its base, so it", () => {
  const rewrite =
    "git commit -q --amend -m Rewritten; git push -qf origin main; git -C ../origin.git gc -q --prune=now";

  test("outlives a pushed branch, a shallow fetch, and the branch that it was based on", async () => {
    const project = makeProject();
    sh(
      project.repository,
      "head -c 500000 /dev/urandom > big; git add big; git commit -qm Big; git push -q origin main main:stack",
    );
    const rig = rigOf(project, { source: sourceOf(project.origin, "stack") });
    const first = await rig.open();
    first.run("save c 1; save c 2; push; git fetch -q --depth=1 origin work");
    const stored = await first.save();
    expect(stored.saved.bytes).toBeLessThan(50_000);
    squashMerge(rig, "work");
    sh(rig.origin, "git branch -qD stack; git gc -q --prune=now");
    const second = await rig.open(stored);
    expect(second).toMatchObject({ branch: "work", baseCommit: first.baseCommit });
    expect(second.run("git rev-list --count HEAD")).toBe("4");
  });

  test("takes in a base that was forced away during the run", async () => {
    const rig = rigOf();
    const first = await rig.open();
    first.run("save c 1");
    sh(rig.repository, rewrite);
    const second = await rig.open(await first.save());
    expect(second.run("git log --format=%s")).toBe("Write 1\nStart");
  });

  test("says so when the base is forced away later, keeps what is there, and works once it is pushed again", async () => {
    const rig = rigOf();
    const first = await rig.open();
    first.run("save c 1");
    const stored = await first.save();
    sh(rig.repository, rewrite);
    await expect(rig.verify(stored.bytes, first.baseCommit)).rejects.toMatchObject(failure("base_lost"));
    await expect(rig.open(stored, { home: first.home })).rejects.toMatchObject(failure("base_lost"));
    expect(first.run("cat c")).toBe("1");
    await expect(rig.fetch(stored)).rejects.toThrow(first.baseCommit);
    rmSync(join(rig.root, "node"), { recursive: true });
    expect((await rig.judge(stored)).risks).toEqual([{ code: "unknown", subject: "the history of its base" }]);

    git(rig.repository, "push", "-q", "origin", `${first.baseCommit}:refs/heads/rescue`);
    expect((await rig.open(stored)).run("cat c")).toBe("1");
  });
});

describe("checking out", () => {
  test("leaves a checkout alone if told to keep it, and otherwise replaces it at the same path", async () => {
    const rig = rigOf();
    const first = await rig.open(null, { keep: true });
    first.run("save c 1");
    const stored = await first.save();
    first.run("echo 2 > d; git checkout -qb moved");
    const { home, path } = first;
    expect(first.fresh).toBe(true);
    expect(await rig.open(stored, { home, keep: true })).toMatchObject({ path, fresh: false, branch: "moved" });
    expect(existsSync(join(path, "d"))).toBe(true);

    const both = await Promise.all([rig.open(stored, { home }), rig.open(stored, { home })]);
    for (const box of both) expect(box).toMatchObject({ path, fresh: true, branch: "work" });
    expect(first.run("git status --short; cat c")).toBe("1");
    expect(readdirSync(dirname(join(path, "../..")))).toHaveLength(1);
  });

  test("adds no worktree to a repository that it can see, and says when it sees none", async () => {
    const project = makeProject();
    await rigOf(project, { source: sourceOf(project.repository) }).open();
    expect(git(project.repository, "worktree", "list").split("\n")).toHaveLength(1);
    const elsewhere = rigOf(project, { source: sourceOf(join(project.root, "only-on-the-node")) });
    await expect(elsewhere.open()).rejects.toMatchObject(failure("repository_out_of_reach"));
  });
});
