import { expect, test } from "vitest";
import { commit, makeProject, sh } from "../../support/git.ts";
import { workspaceOf } from "./workspace.ts";

const squash = "git switch -q main; git merge -q --squash review; git commit -qm Squash; git push -q origin main";

/** A workspace whose commit was pushed, added to by a reviewer under `ref`, and then no longer had its branch. */
async function reviewed(ref: string, afterwards: string) {
  const project = makeProject();
  const workspace = await workspaceOf(project, { branch: "work" });
  commit(workspace.path, { "c.txt": "work\n" });
  sh(workspace.path, "git push -q origin HEAD");
  sh(
    project.root,
    `git clone -q --template= origin.git forge; cd forge; git switch -qc review origin/work
     echo fixed > c.txt; git commit -qam Review; git push -q origin HEAD:${ref} :work; ${afterwards}`,
  );
  return workspace;
}

test.for(["refs/pull/7/head", "refs/merge-requests/7/head", "refs/heads/review"])(
  "work that someone added to under %s, and squashed, is merged",
  async (ref) => {
    const workspace = await reviewed(ref, squash);
    expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: true, remotelyRecoverable: true, risks: [] });
    expect((await workspace.remove()).outcome).toBe("removed");
  },
);

test("a pull request is found behind many newer ones", async () => {
  const others = `for n in $(seq 8 40); do
      echo "$(git commit-tree -m "Other $n" -p main 'main^{tree}'):refs/pull/$n/head"; done | xargs git push -q origin`;
  const workspace = await reviewed("refs/pull/7/head", `${squash}; ${others}`);
  expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: true, remotelyRecoverable: true });
});

test("a pull request that is still open holds the work, and has not merged it", async () => {
  const workspace = await reviewed("refs/pull/7/head", ":");
  expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: false, remotelyRecoverable: true, risks: [] });
});

test("a commit that the squashed pull request never had keeps the checkout", async () => {
  const workspace = await reviewed("refs/pull/7/head", squash);
  const subject = commit(workspace.path, { "d.txt": "later\n" });
  expect(await workspace.remove()).toMatchObject({ outcome: "kept", risks: [{ code: "unpushed_commit", subject }] });
});

test("a forge's trial merge, which it may drop at any time, holds nothing", async () => {
  const workspace = await reviewed("refs/pull/7/merge", ":");
  expect(await workspace.inspect()).toMatchObject({ mergedIntoBase: false, remotelyRecoverable: false });
});
