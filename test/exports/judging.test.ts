import { renameSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Inspection } from "../../src/machines/workspace/storage.ts";
import { sourceOf } from "../providers/requests.ts";
import { sh, squashMerge, write } from "../support/git.ts";
import { rigOf } from "./rig.ts";
import { filesOf } from "./state.ts";

const verdictOf = (inspection: Inspection) => ({ ...inspection, binding: null, path: null, fingerprint: null });

async function after(script: string) {
  const rig = rigOf();
  const box = await rig.open();
  box.run(script);
  return { rig, box, stored: await box.save() };
}

describe("an export is judged as the git provider judges its checkout", () => {
  test.for<[name: string, script: string, codes: string[]]>([
    ["untouched, but for disposable files", "mkdir node_modules; touch node_modules/i; ln -s /elsewhere .env", []],
    ["with converted line endings", "save .gitattributes '*.txt eol=crlf'; push; rm a.txt; git checkout -q a.txt", []],
    ["after an amend that was pushed", "save c 1; git commit -q --amend -m Better; push", []],
    ["with an unpushed commit", "save c 1", ["unpushed_commit"]],
    ["with a forged tracking branch", "save c 1; git update-ref refs/remotes/origin/main HEAD", ["unpushed_commit"]],
    [
      "pushed only inside the sandbox",
      "save c 1; git init -q --bare $root/mine; git remote set-url origin $root/mine; push",
      ["unpushed_commit"],
    ],
    ["with files", "echo 1 >> a.txt; touch c; mkdir dist; touch dist/a dist/b", ["dirty", "untracked", "ignored_file"]],
    ["with a hidden edit", "git update-index --assume-unchanged a.txt; echo 1 >> a.txt", ["hidden_edit"]],
    ["with a commit left behind", "git checkout -q --detach; save c 1; git checkout -q work", ["detached_commit"]],
  ])("%s", async ([, script, codes]) => {
    const { rig, box, stored } = await after(script);
    const judged = await rig.judge(stored);
    expect(judged.risks?.map(({ code }) => code)).toEqual(codes);
    expect(verdictOf(judged)).toEqual(verdictOf(await box.inspect()));
  });

  test("when it is squashed later, or a pull request says that it was merged", async () => {
    const { rig, box, stored } = await after("save c 1; save c 2; push");
    expect(await rig.judge(stored)).toMatchObject({ mergedIntoBase: false, remotelyRecoverable: true });
    const pullRequest = { number: 1, headSha: stored.saved.head };
    expect(await rig.judge(stored, { pullRequest })).toMatchObject({ mergedIntoBase: true });
    squashMerge(rig, "work");
    const judged = await rig.judge(stored);
    expect(judged).toMatchObject({ mergedIntoBase: true, remotelyRecoverable: false, risks: [] });
    expect(verdictOf(judged)).toEqual(verdictOf(await box.inspect()));
  });
});

describe("an export is also kept for", () => {
  test.for<[subject: string, script: string]>([
    ["the branch other", "git checkout -qb other; save c 1; git checkout -q work"],
    ["the stash", "echo 1 >> a.txt; git stash -q"],
    ["refs/tags/v1", "git tag -am One v1"],
  ])("%s, which would outlast a worktree", async ([subject, script]) => {
    const { rig, stored } = await after(script);
    expect(await rig.judge(stored)).toMatchObject({ localOnlyData: true, risks: [{ code: "local_data", subject }] });
  });

  test("a remote that cannot be asked", async () => {
    const { rig, stored } = await after("true");
    renameSync(rig.origin, `${rig.origin}.away`);
    const risks = [{ code: "unknown", subject: "the remote origin" }];
    expect(await rig.judge(stored)).toMatchObject({ localOnlyData: true, mergedIntoBase: null, risks });
  });
});

test("another branch keeps nothing once it is squashed, nor a file once it is declared disposable", async () => {
  const { rig, stored } = await after(
    "git checkout -qb other; save c 1; push; git checkout -q work; mkdir dist; touch dist/a",
  );
  squashMerge(rig, "other");
  expect((await rig.judge(stored)).risks).toEqual([{ code: "ignored_file", subject: "dist/a" }]);
  const source = { ...sourceOf(rig.origin), disposable: ["dist/"] };
  expect(await rig.judge(stored, { source })).toMatchObject({ localOnlyData: false, risks: [] });
});

test("the diff of an export turns its base into its files, less those that are ignored or encrypted", async () => {
  const { rig, box, stored } = await after(
    `save c 1; echo 2 >> a.txt; git add a.txt; echo 3 >> a.txt; rm -r src; printf '\\0\\377' > src; chmod +x c
     ln -s c link; echo secret > .env; echo 'key filter=git-crypt' > .gitattributes; echo secret > key`,
  );
  const { base, patch, truncated } = await rig.diff(stored);
  expect({ base, truncated }).toEqual({ base: box.baseCommit, truncated: true });
  expect(patch).toMatch(/^Left out: key\n/);
  write(rig.root, { patch });
  sh(rig.repository, "git apply ../patch");
  box.run("rm .env key");
  expect(filesOf(rig.repository)).toEqual(filesOf(box.path));
});
