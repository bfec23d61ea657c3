import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { deleteFile, textOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import { ourLock } from "../inspection/git-dir.ts";
import { lines, split } from "../run.ts";

const preparing = `${ourLock}being prepared`;
const usedBy = (run: string) => `${ourLock}in use by run ${run}`;

/** The reasons on git's own lock of a worktree, which keeps `git worktree remove` and `prune` away. */
export function lockReasons(gitDir: string): Promise<string | null> {
  return textOf(join(gitDir, "locked"));
}

/** Locks a worktree while we fill it. */
export function markPreparing(gitDir: string): Promise<void> {
  return change(gitDir, () => [preparing]);
}

/** Ends the preparing, and locks a worktree for `run`, if there is one, beside the runs that are in it already. */
export function markInUse(gitDir: string, run: string | null): Promise<void> {
  const added = run === null ? [] : [usedBy(run)];
  return change(gitDir, (reasons) => [...new Set([...reasons, ...added])].filter((reason) => reason !== preparing));
}

/** Takes `run` off the lock, which is lifted with its last run. */
export function markDone(gitDir: string, run: string | null): Promise<void> {
  return change(gitDir, (reasons) => reasons.filter((reason) => run === null || reason !== usedBy(run)));
}

/** Lifts the lock, whichever runs it names. */
export function markIdle(gitDir: string): Promise<void> {
  return change(gitDir, () => []);
}

/** A person's lock stays as it is. */
async function change(gitDir: string, edit: (reasons: string[]) => string[]): Promise<void> {
  const file = join(gitDir, "locked");
  const before = await lockReasons(gitDir);
  if (before !== null && !before.startsWith(ourLock)) return;
  const after = lines(edit(split(before ?? "")).slice(-limits.runsInLockMax));
  if (after === (before ?? "")) return;
  if (after === "") return deleteFile(file);
  // An empty lock, as a crash in mid-write would leave, would read as a person's.
  await writeFile(`${file}.new`, after);
  await rename(`${file}.new`, file);
}
