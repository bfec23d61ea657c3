import { existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { refusal, scenario } from "../../runs/scenario.ts";
import { commit, git, makeProject, write } from "../../support/git.ts";

async function withCheckout() {
  const project = makeProject();
  const s = await scenario();
  await s.api.sources.define({ sourceId: "real", repository: project.repository });
  const run = await s.start({ sourceId: "real", branch: "fix" });
  const { id, path } = await s.workspaceOf(run);
  const target = { kind: "workspace", id } as const;
  const discard = ({ seen }: { seen: string }) => s.settled(s.api.discard({ ...target, seen }));
  return { s, project, run, id, path: path!, look: () => s.api.stakes(target), discard };
}

const files = (count: number, text: string) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`many/${n}`, text]));

test("a checkout in use is looked at afresh, and what was shown can be discarded, but nothing more", async () => {
  const { s, run, id, path, look, discard } = await withCheckout();
  commit(path, files(120, "old"), "Pushed");
  git(path, "push", "-q", "origin", "fix");
  const first = commit(path, { "b.txt": "" }, "First");
  const second = commit(path, { "c.txt": "" }, "Second");
  write(path, { ...files(120, "new"), "loose.txt": "", ".env": "" });
  const before = await s.dump();
  const held = await look();
  expect(await s.dump()).toBe(before);
  expect(held).toMatchObject({ path, taskId: "t", heldBy: [run], unseen: null, moreFiles: 22, moreCommits: 0 });
  expect([held.files.length, held.files[0]]).toEqual([100, { path: "many/0", why: "changed" }]);
  expect(held.commits).toEqual([
    { hash: second, subject: "Second" },
    { hash: first, subject: "First" },
  ]);
  expect(await refusal(discard(held))).toMatch(/^in_use/);

  await s.complete(run, { verdict: "needs_review" });
  const outdated = await look();
  write(path, { "later.txt": "" });
  await expect(discard(outdated)).rejects.toThrow("holds more than was shown");
  write(path, { "last.txt": "" });
  const shown = await look();
  expect([existsSync(path), shown.moreFiles]).toEqual([true, 24]);
  await discard(shown);
  expect([existsSync(path), (await look()).loss]).toEqual([false, null]);
  await s.settled(s.api.reopen({ kind: "workspace", id }));
  expect((await look()).commits).toEqual(held.commits);
});

test("a kept checkout says why, offers reopen only once it has vanished, and shows its last look from afar", async () => {
  const { s, project, run, id, path, look } = await withCheckout();
  const hash = commit(path, { "b.txt": "" }, "Work");
  write(path, { "loose.txt": "" });
  await s.complete(run);
  await s.advance("1 day");
  const problem = expect.stringContaining("Git does not track loose.txt");
  expect(await s.stuck()).toMatchObject([{ id, taskId: "t", title: `${project.repository} on fix`, problem }]);
  expect((await s.workspace(id)).actions).toEqual(["retry", "discard"]);
  expect((await look()).notes).toEqual([expect.stringContaining("come back if the workspace is reopened")]);

  const { host } = await s.api.node.health();
  await s.restart({ host: "another" });
  expect(await look()).toMatchObject({
    unseen: expect.stringContaining(`on the machine ${host}`),
    files: [{ path: "loose.txt", why: "untracked" }],
    commits: [{ hash, subject: null }],
  });

  await s.restart({ host });
  rmSync(path, { recursive: true });
  await s.retry("workspace", id);
  expect((await s.workspace(id)).actions).toContain("reopen");
});
