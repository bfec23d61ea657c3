import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { identityOf } from "../../src/providers/git/identity.ts";
import { refusal, scenario } from "../runs/scenario.ts";
import { git, makeProject, sh } from "../support/git.ts";

/** The task `t` has a checkout through the source `first`. */
async function withCheckout() {
  const project = makeProject();
  const s = await scenario();
  await s.api.sources.define({ sourceId: "first", repository: project.repository });
  const { id } = await s.workspaceOf(await s.finish({ sourceId: "first" }, { verdict: "needs_review" }));
  const through = async (sourceId: string, repository: string, more = {}) => {
    await s.api.sources.define({ sourceId, repository, ...more });
    return s.run(await s.finish({ sourceId }, { verdict: "needs_review" }));
  };
  return { ...project, s, id, through };
}

test("a source that reaches a task's repository by another path is refused while it has its checkout", async () => {
  const { root, repository, s, id, through } = await withCheckout();
  symlinkSync(repository, join(root, "link"));
  git(repository, "worktree", "add", "-q", "../side");
  const advice = /^conflict: task t has a checkout of that repository through the source first; use that source/;
  const paths = [
    join(root, "link"),
    `${repository}/`,
    `${repository}/.git`,
    join(root, "side"),
    `file://${repository}`,
  ];
  for (const path of paths) expect(await refusal(through("other", path))).toMatch(advice);
  sh(root, "mv repository moved; git -C moved worktree repair");
  expect(await refusal(through("other", join(root, "moved")))).toMatch(advice);
  expect(await through("first", repository)).toMatchObject({ status: "succeeded", workspaceId: id, checkoutNotes: [] });

  await s.settled(s.api.discard({ kind: "workspace", id }));
  expect(await through("other", join(root, "moved"))).toMatchObject({ status: "succeeded" });
});

test("a task can still move to other settings, another base or another repository, and its run is told", async () => {
  const { repository, origin, id, through } = await withCheckout();
  let from = { source: "first", id };
  for (const [source, path, more] of [
    ["patient", repository, { cooldown: "7 days" }],
    ["based", `${repository}/`, { baseRef: "main" }],
    ["elsewhere", origin, { baseRef: "main" }],
  ] as const) {
    const { workspaceId, checkoutNotes } = await through(source, path, more);
    expect(workspaceId).not.toBe(from.id);
    expect(checkoutNotes).toEqual([expect.stringMatching(`moved from the source ${from.source}\\..* ${from.id}`)]);
    from = { source, id: workspaceId! };
  }
});

test("a repository on a server is the same by any protocol", async () => {
  const urls = ["git@forge.invalid:team/app.git", "https://Forge.invalid/team/app/", "https://forge.invalid/fork/app"];
  const [ssh, https, fork] = await Promise.all(urls.map((url) => identityOf(url)));
  expect(https).toEqual(ssh);
  expect(fork).not.toEqual(ssh);
});
