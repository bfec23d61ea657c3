import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { deleteFile, exists, makeDirectory, namesIn, textOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import { digest } from "../../../machines/core/digest.ts";
import { type Git, split } from "../run.ts";
import type { Slot } from "./record.ts";
import { listingOf, type Survey } from "./survey.ts";

/** A task's id as one part of a branch's name, or "" if nothing of it can be used. */
export function slugOf(task: string): string {
  const words = task.normalize("NFC").replace(/[^\p{L}\p{M}\p{N}_.-]+|\.{2,}/gu, "-");
  const short = Array.from(words.replace(/-{2,}/g, "-").replace(/^[.-]+/, "")).slice(0, limits.branchTaskCharsMax);
  return short
    .join("")
    .replace(/[.-]+$/, "")
    .replace(/\.lock$/i, "-lock");
}

/** Git cannot have both the branch `a` and the branch `a/b`. */
export function clashes(refs: Iterable<string>, branch: string): boolean {
  const ref = `refs/heads/${branch}`;
  return [...refs].some((other) => other.startsWith(`${ref}/`) || ref.startsWith(`${other}/`));
}

/** Says whose a name is, even while its branch is deleted: a removed workspace may be reopened. */
function claimOf({ directory }: Slot, commonDir: string, branch: string): string {
  return join(directory, "branches", digest([commonDir, branch.toLowerCase()]).slice(0, 20));
}

/** Claims a name that no branch has, here or on any remote. Call it within `withWorktrees`. */
export async function claimBranch(slot: Slot, survey: Survey, task: string): Promise<string> {
  const { refs, commonDir } = survey.repository;
  const tracked = survey.remotes.flatMap((remote) => {
    const prefix = `refs/remotes/${remote}/`;
    const last = [...refs.keys()].filter((ref) => ref.startsWith(prefix));
    return [
      ...last.map((ref) => `refs/heads/${ref.slice(prefix.length)}`),
      ...(listingOf(survey, remote)?.refs.keys() ?? []),
    ];
  });
  // Some file systems, here or at a colleague's, cannot tell names apart by case.
  const taken = new Set([...refs.keys(), ...tracked].map((ref) => ref.toLowerCase()));
  const stem = `moorline${taken.has("refs/heads/moorline") ? "-" : "/"}${slugOf(task) || slot.key}`;
  for (let number = 1; ; number++) {
    const branch = number === 1 ? stem : `${stem}-${number}`;
    const claim = claimOf(slot, commonDir, branch);
    if (taken.has(`refs/heads/${branch.toLowerCase()}`) || clashes(taken, branch.toLowerCase())) continue;
    // The survey is older than the lock.
    if (await exists(join(commonDir, "refs/heads", branch))) continue;
    if (((await textOf(claim)) || slot.key) !== slot.key) continue;
    await makeDirectory(dirname(claim));
    await writeFile(claim, slot.key);
    return branch;
  }
}

/** Gives up the name of a workspace that was never made. */
export async function releaseBranch(slot: Slot, commonDir: string, branch: string): Promise<void> {
  const claim = claimOf(slot, commonDir, branch);
  if ((await textOf(claim)) === slot.key) await deleteFile(claim);
}

/** Whether a worktree has `branch` checked out, other than one that this workspace had under another directory. */
export async function isCheckedOut(git: Git, { key }: Slot, commonDir: string, branch: string): Promise<boolean> {
  const isListed = split(await git(["worktree", "list", "--porcelain"]), "\n\n")
    .map((entry) => split(entry))
    .some((entry) => entry.includes(`branch refs/heads/${branch}`) && !entry[0]?.endsWith(`/checkouts/${key}`));
  if (isListed) return true;
  // A worktree that is rebasing or bisecting is listed as detached, and will come back to its branch.
  const linked = (await namesIn(join(commonDir, "worktrees"))).map((name) => join(commonDir, "worktrees", name));
  const files = [commonDir, ...linked].flatMap((gitDir) =>
    ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"].map((name) => join(gitDir, name)),
  );
  return (await Promise.all(files.map(textOf))).some((text) => text?.trim().replace(/^refs\/heads\//, "") === branch);
}
