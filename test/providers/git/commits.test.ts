import { describe } from "vitest";
import { scenarios } from "./scenario.ts";

const unpushed = ["unpushed_commit"];

describe("a worktree is safe to remove when", () => {
  scenarios([
    [
      "it has no commits of its own, though the base is unpushed",
      `cd ../repository; save c 1; git worktree remove ../work; git worktree add -qb other ../work`,
      [],
    ],
    ["it is pushed", "save c 1; push", []],
    ["others have pushed on top of it", "save c 1; push; forge 'git switch -q work; save d 1; push'", []],
    ["it was merged with a merge commit", "save c 1; push; forge 'git merge -q --no-ff origin/work'; unpublish", []],
    [
      "it was squashed, and the base changed the same lines later",
      "save a.txt 1; save c 2; squash 'save d 1' 'echo new > a.txt; git commit -qam Rewrite'",
      [],
    ],
    [
      "it was squashed after merging the base in",
      "save c 1; forge 'save d 1'; git pull -q --no-rebase origin main; rm -rf ../forge; save c 2; squash",
      [],
    ],
    [
      "it was squashed with a rename and a binary file",
      "git mv a.txt z.txt; printf '\\0\\1' > bin; git add bin; git commit -qm Move; squash 'save a.txt 1'",
      [],
    ],
    [
      "it was rebased onto the base",
      "save t 1; save c 1; git rm -q t; save c 2; push; forge 'save d 1; git cherry-pick ..origin/work; save c 3'; unpublish",
      [],
    ],
    [
      "it was amended and rebased before being pushed",
      "save c 1; git commit -q --amend -m Better; echo 2 >> c; git commit -qa --fixup HEAD; forge 'save d 1'; git fetch -q; git rebase -qi --autosquash origin/main; push",
      [],
    ],
    [
      "a repository with no remote has squashed it",
      "git remote remove origin; save c 1; cd ../repository; git merge -q --squash work; git commit -qm Squash",
      [],
    ],
    [
      "HEAD is detached at a pushed commit",
      "git switch -q --detach; save c 1; git push -q ../origin.git HEAD:refs/tags/v1",
      [],
    ],
    ["one remote is down but another has it", "git remote add down ../nowhere; save c 1; push", []],
    ["its branch is unborn and empty", "git switch -q --orphan new", []],
    ["its work is in the stash, which outlives it", "echo 1 >> a.txt; git stash -q", []],
    ["a worktree ref points at shared history", "git update-ref refs/worktree/mark HEAD", []],
    ["the lock is ours", "git worktree lock --reason 'moorline: in use by run r1' .", []],
  ]);
});

describe("a worktree is kept for", () => {
  scenarios([
    ["a commit made after the squash", "save c 1; squash; save c 2", unpushed],
    [
      "a later commit that undoes part of what was squashed",
      "save c 1; save d 1; squash; git rm -q d; git commit -qm Undo",
      unpushed,
    ],
    ["later commits that add up to nothing", "save c 1; squash; save d 1; git revert --no-edit HEAD", unpushed],
    ["a squash that differs in white space", "save c 'a b'; forge \"save c 'a  b'\"", unpushed],
    ["a stale remote-tracking ref", "save c 1; push; unpublish", unpushed],
    ["a replace ref that fakes a merge", "save c 1; git replace --graft main work", unpushed],
    [
      "a remote inside the worktree",
      "save c 1; git clone -q --bare . node_modules/r; git remote add r $PWD/node_modules/r",
      [...unpushed, "nested_repository"],
    ],
    ["a remote that is the repository itself", "save c 1; git remote add self $PWD/../repository", unpushed],
    ["an unmerged commit in a repository with no remote", "git remote remove origin; save c 1", unpushed],
    ["a remote that cannot be reached", "save c 1; push; mv ../origin.git ../moved", ["unknown"], "origin"],
    ["a repository that git cannot read", "echo broken > $own/index", ["unknown"]],
    ["a commit on a detached HEAD", "git switch -q --detach; save c 1", ["detached_commit"]],
    ["a commit that only its reflog has", "git switch -q --detach; save c 1; git switch -q work", ["detached_commit"]],
    [
      "a commit in the reflog of an unborn HEAD",
      "git switch -q --detach; save c 1; git switch -q --orphan new",
      ["detached_commit"],
    ],
    [
      "a commit under refs/worktree",
      "git update-ref refs/worktree/x $(git commit-tree -m Aside HEAD^{tree})",
      ["worktree_ref"],
      "refs/worktree/x",
    ],
    [
      "a blob under refs/worktree",
      "git update-ref refs/worktree/x $(echo note | git hash-object -w --stdin)",
      ["worktree_ref"],
    ],
    ["a paused rebase", "save c 1; push; git rebase -q --exec false main || :", ["operation_in_progress"], "rebase"],
    [
      "a merge that changes no file",
      "forge 'save c 1'; git fetch -q; git merge -q -s ours --no-ff --no-commit origin/main",
      ["operation_in_progress"],
    ],
    ["a paused cherry-pick", "save c 1; push; git cherry-pick HEAD || :", ["operation_in_progress"]],
    ["a paused git am", "save c 1; push; git format-patch -1 --stdout | git am || :", ["operation_in_progress"]],
    ["a bisection", "git bisect start; git bisect bad", ["operation_in_progress"]],
    ["a person's lock", "git worktree lock .", ["locked"]],
    ["a git command at work", "touch $own/index.lock", ["locked"], "index.lock"],
    [
      "settings of its own",
      "git config extensions.worktreeConfig true; git config --worktree user.name Me",
      ["local_data"],
    ],
    ["a stranger's file in its git directory", "echo plan > $own/notes.md", ["local_data"], "notes.md"],
  ]);
});
