import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Options } from "../../src/index.ts";
import { scenario } from "../runs/scenario.ts";
import { commit, git, makeProject, squashMerge, write } from "../support/git.ts";

/** A real repository, and a way to have a run do some work in a worktree of it and finish its task. */
async function withRepository(options: Partial<Options> = {}) {
  const project = makeProject();
  const s = await scenario(options);
  await s.api.sources.define({ sourceId: "real", repository: project.repository });
  const work = async (branch: string, act: (path: string) => unknown) => {
    const run = await s.start({ taskId: branch, sourceId: "real", branch });
    const { id, path } = await s.workspaceOf(run);
    act(path!);
    await s.complete(run);
    return { id, path: path! };
  };
  const deliver = (path: string, branch: string) => {
    commit(path, { [`${branch}.txt`]: "work\n" });
    git(path, "push", "--quiet", "origin", branch);
    squashMerge(project, branch);
  };
  return { s, project, work, deliver };
}

test("a worktree whose work was squashed is removed, and can be reopened with that work", async () => {
  const { s, project, work, deliver } = await withRepository();
  const { id, path } = await work("fix", (at) => {
    deliver(at, "fix");
    write(at, { "node_modules/a.js": "" });
  });
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "removed", delivery: "merged" });
  expect(existsSync(path)).toBe(false);
  expect(git(project.repository, "worktree", "list")).not.toContain(path);

  await s.settled(s.api.reopen({ kind: "workspace", id }));
  const reopened = await s.workspace(id);
  expect(reopened).toMatchObject({ status: "ready", generation: 2, branch: "fix" });
  expect(readFileSync(join(reopened.path!, "fix.txt"), "utf8")).toBe("work\n");
});

test("a closed worktree that has vanished is rebuilt for the run that reopens it, in a new generation", async () => {
  const { s, work, deliver } = await withRepository({ hooks: { approveRemoval: () => false } });
  const { id, path } = await work("fix", (at) => deliver(at, "fix"));
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({ status: "closed", generation: 1 });
  rmSync(path, { recursive: true });

  await s.api.tasks.update({ taskId: "fix", status: "todo" });
  const run = await s.start({ taskId: "fix", sourceId: "real" });
  expect(await s.run(run)).toMatchObject({ status: "running", workspacePath: path, checkoutRebuilt: true });
  expect(await s.workspace(id)).toMatchObject({ status: "ready", generation: 2 });
  expect(readFileSync(join(path, "fix.txt"), "utf8")).toBe("work\n");
});

test("a kept worktree explains what only it holds, and goes when it is discarded", async () => {
  const { s, work } = await withRepository();
  const { id, path } = await work("keys", (at) => write(at, { ".env": "KEY=1\n" }));
  await s.advance("1 day");
  expect(await s.workspace(id)).toMatchObject({
    status: "ready",
    actions: expect.arrayContaining(["retry", "discard"]),
    wait: { stuck: true, reason: expect.stringMatching(new RegExp(`\\.env.*moorline discard workspace ${id}`)) },
  });
  expect(existsSync(join(path, ".env"))).toBe(true);

  await s.settled(s.api.discard({ kind: "workspace", id }));
  expect(existsSync(path)).toBe(false);
  expect(await s.events("workspace", id)).toContain("discard");
});

test("gc does what its dry run says, and the dry run changes nothing", async () => {
  const { s, work } = await withRepository();
  let unpushed = "";
  const tidied = await work("tidied", (at) => write(at, { "notes.txt": "" }));
  const kept = await work("kept", (at) => (unpushed = commit(at, { "c.txt": "only here\n" })));
  await s.advance("1 day");
  const cooling = await work("cooling", () => {});
  rmSync(join(tidied.path, "notes.txt"));

  const before = await s.dump();
  const foreseen = await s.api.gc({ dryRun: true });
  expect(foreseen.workspaces).toMatchObject([
    { ...cooling, decision: "keep", reason: expect.stringContaining("cooldown") },
    { ...kept, decision: "keep", reason: expect.stringContaining(unpushed.slice(0, 7)) },
    { ...tidied, decision: "remove", evidence: { untracked: false, mergedIntoBase: true } },
  ]);
  expect(await s.dump()).toBe(before);
  expect(existsSync(tidied.path)).toBe(true);

  expect(await s.api.gc({})).toEqual({ ...foreseen, dryRun: false });
  expect([tidied, kept, cooling].map(({ path }) => existsSync(path))).toEqual([false, true, true]);
});

test("a source whose repository is missing fails its run once, and says what to check", async () => {
  const { s, project } = await withRepository();
  await s.api.sources.define({ sourceId: "real", repository: join(project.root, "mistyped") });
  const run = await s.start({ sourceId: "real", retries: 3 });
  expect(await s.run(run)).toMatchObject({ status: "failed", detail: expect.stringContaining("repository") });
  expect((await s.task()).runs).toHaveLength(1);
  expect(await s.api.sources.define({ sourceId: "real", repository: project.repository })).toMatchObject({
    changed: true,
  });
});
