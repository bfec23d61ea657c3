import { type TestContext, test } from "vitest";
import { judge } from "../../../src/machines/workspace/judge.ts";
import { makeProject, shAsync, temporaryDirectory } from "../../support/git.ts";
import { workspaceOf } from "./workspace.ts";

/** What happened in the checkout; then each piece of advice, with a script that does just what it says. */
type Case = readonly [name: string, script: string, ways: Readonly<Record<string, string>>];

const vocabulary = `
  own=$(git rev-parse --absolute-git-dir)
  save() { git add -A; git commit -qm Save; }
  push() { git push -q origin HEAD; }
  merge() { git -C "$ROOT/repository" merge -q --no-ff --no-edit "$(git rev-parse HEAD)"; git -C "$ROOT/repository" push -q origin main; }
  library() { git clone -q --bare "$ROOT/origin.git" "$ROOT/lib.git"; git submodule -q add "file://$ROOT/lib.git" lib; save; merge; }
`;
const named = (pattern: string) => `$(echo "$ADVICE" | grep -oE '${pattern}' | head -1)`;
const commit = named("[0-9a-f]{40}");
const show = "git update-index --no-skip-worktree a.txt; git update-index --no-assume-unchanged a.txt";

const cases: readonly Case[] = [
  ["an edit", "echo 1 >> a.txt", { "commit them and merge that": "save; merge", "undo them": "git restore a.txt" }],
  [
    "a hidden edit",
    "git update-index --skip-worktree a.txt; git update-index --assume-unchanged a.txt; echo 1 >> a.txt",
    { "then commit it and merge that": `${show}; save; merge`, "or undo it": `${show}; git restore a.txt` },
  ],
  ["a new file", "touch c", { "commit it and merge that": "save; merge", "move it elsewhere": "mv c $ROOT" }],
  ["an ignored file", "touch .env", { "delete it": "rm .env" }],
  ["a commit", "touch c; save", { "merged: merge it": "merge" }],
  ["a pushed commit", "touch c; save; push", { "not merged: merge it": "merge" }],
  [
    "a merge that was not pushed",
    `touch c; save; git -C $ROOT/repository merge -q work`,
    { "once the remote, if there is one, has it in the base branch": "git -C $ROOT/repository push -q origin main" },
  ],
  [
    "a commit with no remote",
    "git remote remove origin; touch c; save",
    { "merge it": "git -C $ROOT/repository merge -q work" },
  ],
  [
    "a detached HEAD",
    "git switch -q --detach; touch c; save",
    { "if it is HEAD, merge that": "git branch kept; merge" },
  ],
  [
    "a commit that was left behind",
    "git switch -q --detach; touch c; save; git switch -q work",
    { "put it on a branch": `git branch kept ${commit}` },
  ],
  [
    "a ref of its own",
    "git update-ref refs/worktree/x $(echo note | git hash-object -w --stdin)",
    { "put a tag on that": "git tag kept refs/worktree/x", "delete the ref": "git update-ref -d refs/worktree/x" },
  ],
  ["a bisection", "git bisect start; git bisect bad", { "finish or abort it": "git bisect reset" }],
  [
    "a paused rebase",
    "touch c; save; merge; git rebase -q --exec false HEAD~ || :",
    { "abort it": "git rebase --abort" },
  ],
  ["a person's lock", "git worktree lock .", { '"git worktree unlock"': "git worktree unlock ." }],
  ["a stale lock file", "touch $own/index.lock", { "delete that lock": "rm $own/index.lock" }],
  ["a file in its git directory", "touch $own/notes", { "move it elsewhere": "mv $own/notes $ROOT" }],
  ["another repository", "git init -q inner; touch inner/c", { "move it elsewhere": "mv inner $ROOT" }],
  [
    "an edit in a submodule",
    "library; echo 1 >> lib/a.txt",
    { "commit the move and merge it": "(cd lib; save; push); save; merge", "undo them": "git -C lib restore a.txt" },
  ],
  [
    "a commit that a submodule's reflog remembers",
    "library; cd lib; touch c; save; git reset -q --hard HEAD~",
    { "merged: push it": `git -C lib push -q origin ${commit}:refs/heads/kept` },
  ],
  [
    "a submodule's tag",
    "library; git -C lib tag -m Notes v1",
    { "push it": "git -C lib push -q origin v1", "delete it": "git -C lib tag -d v1" },
  ],
  [
    "a submodule's LFS object",
    "library; cd lib; git lfs install --local; echo large | git lfs clean",
    { "upload it with": `cd lib; ${named('git lfs push [^"]*')}` },
  ],
  [
    "a remote that is down",
    "mv $ROOT/origin.git $ROOT/away",
    { "make it reachable": "mv $ROOT/away $ROOT/origin.git" },
  ],
];

async function follow(
  { expect, onTestFinished }: TestContext,
  script: string,
  advice: string,
  remedy: string,
  acceptPushed = false,
): Promise<void> {
  const project = makeProject(temporaryDirectory(onTestFinished));
  const workspace = await workspaceOf(project, { branch: "work" });
  const run = (text: string) => shAsync(workspace.path, `ROOT=${project.root}; ${vocabulary}${text}`);
  const terms = { source: "app", rules: { acceptPushed } };
  const judged = async () => judge({ inspection: await workspace.inspect(), pullRequest: null, hinted: false }, terms);

  await run(script);
  const { remove, reason } = await judged();
  expect([remove, reason]).toEqual([false, expect.stringContaining(advice)]);
  await run(`ADVICE='${reason.replaceAll("'", "")}'; ${remedy}`);
  expect(await judged()).toMatchObject({ remove: true });
}

for (const [name, script, ways] of cases) {
  for (const [advice, remedy] of Object.entries(ways))
    test.concurrent(`${name}: ${advice}`, (context) => follow(context, script, advice, remedy));
}

test.concurrent("pushing is advised where pushed work is accepted", async (context) => {
  await follow(context, "touch c", "commit it and push or merge that", "save; push", true);
  await follow(context, "touch c; save", "push or merge it", "push", true);
});

test.concurrent("a checkout that is missing can be put back, or reopened", async ({ expect, onTestFinished }) => {
  const project = makeProject(temporaryDirectory(onTestFinished));
  const workspace = await workspaceOf(project);
  const codes = async () => (await workspace.inspect()).risks?.map(({ code }) => code);
  for (const remedy of [() => shAsync(project.root, `mv away ${workspace.path}`), workspace.reuse]) {
    await shAsync(project.root, `mv ${workspace.path} away`);
    expect(await codes()).toEqual(["missing"]);
    await remedy();
    expect(await codes()).toEqual([]);
  }
});
