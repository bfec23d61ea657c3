import { rename } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { deleteFile, deleteTree, exists, makeDirectory, namesIn, statOf } from "../../../disk.ts";
import { commitOf, gitAt, reflogCommits } from "../repository.ts";
import { type Git, lines, runGit, split, withOptions } from "../run.ts";
import { disarm } from "./disarm.ts";
import { markPreparing } from "./in-use.ts";
import { link, ourPrefix } from "./links.ts";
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

/** Whether a worktree has `branch` checked out, other than one that this workspace had under another directory. */
export async function isCheckedOut(git: Git, { key }: Slot, branch: string): Promise<boolean> {
  return split(await git(["worktree", "list", "--porcelain"]), "\n\n")
    .map((entry) => split(entry))
    .some((entry) => entry.includes(`branch refs/heads/${branch}`) && !entry[0]?.endsWith(`/checkouts/${key}`));
}

/** Makes the branch, if need be, and the git directory. Call it within `withWorktrees`. */
export async function register(git: Git, slot: Slot, record: WorkspaceRecord): Promise<void> {
  const { gitDir, commonDir, branch, head } = record;
  await deleteTree(slot.staging);
  if (branch !== null && (await commitOf(git, `refs/heads/${branch}`)) === null) {
    await deleteFile(join(commonDir, "refs/heads", `${branch}.lock`));
    await git(["update-ref", "--create-reflog", `refs/heads/${branch}`, head, ""]);
  }
  // Git names the git directory after the worktree. The plan has already asked who else is on the branch.
  const draft = join(slot.staging, basename(gitDir));
  await git(["worktree", "add", "--quiet", "--force", "--no-checkout", "--", draft, branch ?? head]);
}

/**
 * Gives a git directory its checkout. The files are written aside and moved into place at once, unless `keepFiles`
 * says that they are there already.
 */
export async function populate(
  slot: Slot,
  { gitDir, path }: WorkspaceRecord,
  keepFiles: boolean,
  signal: AbortSignal,
): Promise<void> {
  await markPreparing(gitDir);
  await deleteTree(slot.staging);
  await makeDirectory(slot.staging);
  await deleteFile(join(gitDir, "index.lock"));
  const git = await disarm(gitAt(gitDir, signal, slot.staging));
  if (!(await exists(join(gitDir, "index")))) {
    await git(["read-tree", "HEAD"], { config: { "core.sparseCheckout": "false" } });
  }
  if (keepFiles) {
    await deleteTree(slot.staging);
    return link(path, gitDir);
  }
  await git(["checkout-index", "--all", "--force", "--index"]);
  await link(path, gitDir, slot.staging);
  await makeDirectory(dirname(path));
  await rename(slot.staging, path);
}

/** Deletes a worktree's git directory, and our branch. Safe to repeat. */
export async function unregister(record: WorkspaceRecord, term: Term): Promise<void> {
  if (!(await exists(join(record.commonDir, "HEAD")))) return;
  await withWorktrees(record.commonDir, term, async (git) => {
    await deleteTree(record.gitDir);
    // A branch that cannot be deleted costs nothing, and must not hold up the disk.
    await deleteOwnBranch(git, record).catch(() => term.signal.throwIfAborted());
  });
}

/** Our branch goes only if neither it nor its reflog leads anywhere that HEAD did not. Git refuses one that is in use. */
async function deleteOwnBranch(git: Git, { madeBranch, head }: WorkspaceRecord): Promise<void> {
  if (madeBranch === null) return;
  const ref = `refs/heads/${madeBranch}`;
  const beyond = await git(["rev-list", "--stdin"], {
    input: lines([ref, ...(await reflogCommits(git, [ref])), `^${head}`]),
  });
  if (beyond === "") await git(["branch", "--delete", "--force", "--", madeBranch]);
}
