import { mkdir, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { deleteFile, deleteTree, exists, namesIn, statOf, textOf } from "../../../disk.ts";
import { WorkspaceError } from "../../provider.ts";
import { ourLock } from "../inspection/git-dir.ts";
import { commitOf, gitAt, gitDirOf } from "../repository.ts";
import { type Git, runGit, split, withOptions } from "../run.ts";
import { disarm } from "./disarm.ts";
import { type Term, withLock } from "./lock.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** Git can fail on a worktree that another git is halfway through adding, so changes to them take turns. */
export function withWorktrees<A>(commonDir: string, term: Term, work: (git: Git) => Promise<A>): Promise<A> {
  const git = withOptions(runGit, { signal: term.signal, env: { GIT_DIR: commonDir } });
  return withLock(join(commonDir, "moorline-lock"), term, async () => {
    await clearHalfWritten(commonDir);
    return work(await disarm(git));
  });
}

/** How the names of our worktrees' git directories begin. */
export const ourPrefix = "moorline-";

/** A git that is killed between making `commondir` and writing it leaves every `git worktree` command failing. */
async function clearHalfWritten(commonDir: string): Promise<void> {
  const ours = (await namesIn(join(commonDir, "worktrees"))).filter((name) => name.startsWith(ourPrefix));
  await Promise.all(
    ours.map(async (name) => {
      const file = join(commonDir, "worktrees", name, "commondir");
      if ((await statOf(file))?.size === 0) await deleteFile(file);
    }),
  );
}

/** Whether some worktree has `branch` checked out. */
export async function isCheckedOut(git: Git, branch: string): Promise<boolean> {
  return split(await git(["worktree", "list", "--porcelain"])).includes(`branch refs/heads/${branch}`);
}

/** Whether the workspace's path is still a real directory that belongs to its git directory. */
export async function isAttached({ path, gitDir }: WorkspaceRecord, signal: AbortSignal): Promise<boolean> {
  return (await statOf(path))?.isDirectory() === true && (await gitDirOf(path, signal)) === gitDir;
}

/** Refuses a path that holds files which we cannot account for. */
export async function requireVacant(path: string): Promise<void> {
  const stats = await statOf(path);
  if (stats === null || (stats.isDirectory() && (await namesIn(path)).length === 0)) return;
  throw new WorkspaceError("storage_grant_unavailable", `${path} holds files that are not ours: move them away`);
}

/** Makes the branch and the git directory, unless an earlier try did. Call it within `withWorktrees`. */
export async function register(git: Git, slot: Slot, record: WorkspaceRecord, signal: AbortSignal): Promise<void> {
  const { gitDir, commonDir, branch, head } = record;
  // The index is written last, so a git directory without one is unfinished.
  if (await exists(join(gitDir, "index"))) return;
  await deleteTree(gitDir);
  await deleteTree(slot.staging);
  if (branch !== null && (await commitOf(git, `refs/heads/${branch}`)) === null) {
    await deleteFile(join(commonDir, "refs/heads", `${branch}.lock`));
    await git(["update-ref", "--create-reflog", `refs/heads/${branch}`, head, ""]);
  }
  // Git names the git directory after the worktree.
  const draft = join(slot.staging, basename(gitDir));
  await git(["worktree", "add", "--quiet", "--no-checkout", "--", draft, branch ?? head]);
  const inside = await disarm(gitAt(gitDir, signal, draft));
  await inside(["read-tree", "HEAD"], { config: { "core.sparseCheckout": "false" } });
}

/** Writes the files of a registered worktree aside, and moves them into place at once. */
export async function populate(slot: Slot, { gitDir, path }: WorkspaceRecord, signal: AbortSignal): Promise<void> {
  await lock(gitDir, null);
  await deleteTree(slot.staging);
  await mkdir(slot.staging, { recursive: true });
  await deleteFile(join(gitDir, "index.lock"));
  const git = await disarm(gitAt(gitDir, signal, slot.staging));
  await git(["checkout-index", "--all", "--force", "--index"]);
  await writeFile(join(slot.staging, ".git"), `gitdir: ${gitDir}\n`);
  await writeFile(join(gitDir, "gitdir"), `${join(path, ".git")}\n`);
  await mkdir(dirname(path), { recursive: true });
  await rename(slot.staging, path);
}

/** Keeps `git worktree remove` and `prune` away while a run, or we ourselves, are at work. A person's lock stays. */
export async function lock(gitDir: string, run: string | null): Promise<void> {
  const file = join(gitDir, "locked");
  if (!((await textOf(file)) ?? ourLock).startsWith(ourLock)) return;
  // An empty lock, as a crash in mid-write would leave, would read as a person's.
  await writeFile(join(gitDir, "locked.new"), reasonFor(run));
  await rename(join(gitDir, "locked.new"), file);
}

/** Lifts the lock that `lock` made for `run`, and no other. */
export async function unlock(gitDir: string, run: string | null): Promise<void> {
  if ((await textOf(join(gitDir, "locked"))) === reasonFor(run)) await deleteFile(join(gitDir, "locked"));
}

function reasonFor(run: string | null): string {
  return `${ourLock}${run === null ? "being prepared" : `in use by run ${run}`}\n`;
}
