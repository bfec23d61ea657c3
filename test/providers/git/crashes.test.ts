import { execFile, spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test, vi } from "vitest";
import { withLock } from "../../../src/providers/git/storage/lock.ts";
import { git, makeProject, type Project, sh, temporaryDirectory, write } from "../../support/git.ts";
import { workspaceOf } from "./workspace.ts";

/** Counts down the steps that leave a mark, and fails just before the last and at every one after it. */
const fault = vi.hoisted(() => ({
  stepsLeft: Number.POSITIVE_INFINITY,
  step(): void {
    if (--this.stepsLeft < 0) throw new Error("crashed");
  },
}));

vi.mock("node:fs/promises", async (original) => {
  const fs = await original<typeof import("node:fs/promises")>();
  const rename: typeof fs.rename = async (from, to) => {
    if (!/\/(locks|moorline-lock)\//.test(String(to))) fault.step();
    return fs.rename(from, to);
  };
  const rm: typeof fs.rm = async (path, options) => {
    const leavesMark = options?.recursive ? !String(path).includes("moorline-git-") : String(path).endsWith(".json");
    if (leavesMark && existsSync(path)) fault.step();
    return fs.rm(path, options);
  };
  return { ...fs, rename, rm };
});

vi.mock("node:child_process", async (original) => {
  const real = await original<typeof import("node:child_process")>();
  const spawn = (program: string, args: string[], options: object) => {
    if (/^(update-ref|branch|worktree add|read-tree|checkout-index)/.test(args.slice(3).join(" "))) fault.step();
    return real.spawn(program, args, options);
  };
  return { ...real, spawn };
});

/** Whether `work` reached its crash. */
async function crashAfter(steps: number, work: () => Promise<unknown>): Promise<boolean> {
  fault.stepsLeft = steps;
  await work().catch(() => {});
  const crashed = fault.stepsLeft < 0;
  fault.stepsLeft = Number.POSITIVE_INFINITY;
  return crashed;
}

const census = ({ repository }: Project) => ({
  branches: git(repository, "branch").split("\n").length - 1,
  worktrees: Number(sh(repository, "ls .git/worktrees | wc -l")),
});

test("a crash at any step of creating or removing converges on retry", async () => {
  const project = makeProject();
  let steps = 0;
  for (let crashed = true; crashed; steps++) {
    const changes = { workspace: `ws_${steps}` };
    crashed = await crashAfter(steps, () => workspaceOf(project, changes));
    const workspace = await workspaceOf(project, changes);
    expect(sh(workspace.path, "git status --short; git worktree prune -nv 2>&1; cat a.txt")).toBe("one");
    expect(census(project)).toEqual({ branches: 1, worktrees: 1 });

    const remove = () => workspace.remove({ expectedHead: workspace.baseCommit });
    await crashAfter(steps, remove);
    expect((await remove()).outcome).toBe("removed");
    expect(census(project)).toEqual({ branches: 0, worktrees: 0 });
    expect(sh(project.root, "find data/checkouts data/staging -mindepth 1")).toBe("");
  }
  expect(steps).toBeGreaterThan(7);
});

test("work written between a crashed removal and its retry is kept", async () => {
  const workspace = await workspaceOf(makeProject());
  const remove = () => workspace.remove({ expectedHead: workspace.baseCommit });
  await crashAfter(2, remove);
  write(workspace.path, { "late.txt": "work" });
  expect((await remove()).risks).toEqual([{ code: "untracked", subject: "late.txt" }]);
});

test("the lock of a process that has died is taken over", async () => {
  const path = join(temporaryDirectory(), "lock");
  const deadline = Date.now() + 60_000;
  write(path, { [`${spawnSync("true").pid}_${deadline}_ticket`]: "" });
  expect(await withLock(path, { deadline, signal: AbortSignal.timeout(60_000) }, async () => "held")).toBe("held");
  expect(existsSync(path)).toBe(false);
});

test("two processes creating 32 worktrees at once get 32 usable ones and no stray branch", async () => {
  const project = makeProject();
  const data = join(project.root, "data");
  const create = (from: number) =>
    promisify(execFile)(process.execPath, [
      join(import.meta.dirname, "../workers/create.ts"),
      data,
      project.repository,
      ...Array.from({ length: 18 }, (_, index) => `ws_${from + index}`),
    ]);
  // Four workspaces are asked for by both.
  await Promise.all([create(0), create(14)]);
  expect(readdirSync(join(data, "checkouts"))).toHaveLength(32);
  expect(census(project)).toEqual({ branches: 32, worktrees: 32 });
  expect(sh(data, "for path in checkouts/*; do git -C $path status --short; test -f $path/a.txt; done")).toBe("");
});
