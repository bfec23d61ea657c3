import { basename, join } from "node:path";
import { deleteFile, deleteTree, exists, namesIn, statOf } from "../../../disk.ts";
import { reflogCommits } from "../repository.ts";
import { type Git, lines, runGit, withOptions } from "../run.ts";
import { readSettings, type Settings } from "../settings.ts";
import { disarming } from "./disarm.ts";
import { ourPrefix } from "./links.ts";
import { type Term, withLock } from "./lock.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** Git can fail on a worktree that another git is halfway through adding, so changes to them take turns. */
export function withWorktrees<A>(
  commonDir: string,
  term: Term,
  work: (git: Git) => Promise<A>,
  settings?: Settings,
): Promise<A> {
  const git = withOptions(runGit, { signal: term.signal, env: { GIT_DIR: commonDir } });
  return withLock(join(commonDir, "moorline-lock"), term, async () => {
    await clearHalfWritten(commonDir);
    return work(withOptions(git, { config: disarming(settings ?? (await readSettings(git)), new Set()) }));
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

/**
 * Makes the git directory, and the branch if it is new. Call it within `withWorktrees`. Git gives it the sparse
 * checkout and the own settings of the worktree whose git directory is `model`.
 */
export async function register(
  git: Git,
  slot: Slot,
  record: WorkspaceRecord,
  isNew: boolean,
  model: string,
): Promise<void> {
  const { gitDir, commonDir, branch, head, upstream } = record;
  await deleteTree(slot.staging);
  if (isNew) await deleteFile(join(commonDir, "refs/heads", `${branch}.lock`));
  // Git names the git directory after the worktree. The plan has already asked who else is on the branch.
  const draft = join(slot.staging, basename(gitDir));
  const rest =
    isNew && branch !== null
      ? ["--no-track", "-b", branch, "--", draft, head]
      : ["--force", "--", draft, branch ?? head];
  const options = { env: { GIT_DIR: model }, config: { "core.logAllRefUpdates": "true" } };
  await git(["worktree", "add", "--quiet", "--no-checkout", ...rest], options);
  for (const [key, value] of Object.entries(upstream ?? {})) {
    await git(["config", "--replace-all", "--", `branch.${branch}.${key}`, value]);
  }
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
