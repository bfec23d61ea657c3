import { mkdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { deleteFile, deleteTree, exists } from "../../../disk.ts";
import type { Removal, Risk } from "../../../machines/workspace/storage.ts";
import { type RemoveRequest, WorkspaceError } from "../../provider.ts";
import { risk } from "../inspection/risk.ts";
import { reflogCommits } from "../repository.ts";
import { type Git, lines } from "../run.ts";
import { disarm } from "./disarm.ts";
import { inspect, locate, noCommit } from "./inspect.ts";
import type { Term } from "./lock.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";
import { isAttached, withWorktrees } from "./worktree.ts";

/** Removes a workspace unless a last look finds work. Moving the checkout aside is the point of no return. */
export async function remove(
  slot: Slot,
  record: WorkspaceRecord,
  request: RemoveRequest,
  term: Term,
): Promise<Removal> {
  const { binding } = slot;
  if (record.state === "removed") return { binding, outcome: "removed" };

  const movedAside = record.state === "removing" && !(await isAttached(record, term.signal));
  let doomed = record;
  if (!movedAside) {
    const risks = request.discard ? [] : await lastLook(record, request, term.signal);
    if (risks.length > 0) return { binding, outcome: "kept", risks };
    if (record.borrowed) {
      await slot.write({ ...record, state: "removed" });
      return { binding, outcome: "removed" };
    }
    doomed = await slot.write({ ...(await keepHead(slot, record, request, term.signal)), state: "removing" });
  }
  if ((!movedAside || request.discard) && (await exists(record.path))) {
    await deleteTree(slot.staging);
    await mkdir(dirname(slot.staging), { recursive: true });
    if (term.signal.aborted || Date.now() > term.deadline) throw new WorkspaceError("deadline_exceeded");
    await rename(record.path, slot.staging);
  }
  if (await exists(record.path)) return { binding, outcome: "kept", risks: [risk("local_data", record.path)] };
  await finishRemoval(slot, doomed, term);
  return { binding, outcome: "removed" };
}

/** Deletes what is left once the checkout has been moved aside. Safe to repeat. */
export async function finishRemoval(slot: Slot, record: WorkspaceRecord, term: Term): Promise<void> {
  if (await exists(join(record.commonDir, "HEAD"))) {
    await withWorktrees(record.commonDir, term, async (git) => {
      await deleteTree(record.gitDir);
      // A branch that cannot be deleted costs nothing, and must not hold up the disk.
      await deleteOwnBranch(git, record).catch(() => term.signal.throwIfAborted());
    });
  }
  await deleteTree(slot.staging);
  await slot.write({ ...record, state: "removed", madeBranch: null });
}

async function lastLook(record: WorkspaceRecord, request: RemoveRequest, signal: AbortSignal): Promise<Risk[]> {
  const { head, risks } = await inspect(record, request, signal);
  const known = risks.every(({ code }) => code !== "unknown");
  return known && head !== request.expectedHead ? [risk("head_moved", head), ...risks] : risks;
}

/** Puts HEAD under a ref of ours, so that reopening finds it however the branch fares. A discard goes on without. */
async function keepHead(
  slot: Slot,
  record: WorkspaceRecord,
  { discard, expectedHead }: RemoveRequest,
  signal: AbortSignal,
): Promise<WorkspaceRecord> {
  try {
    const { git, head, branch } = await locate(record, signal);
    if (!discard && (head ?? noCommit) !== expectedHead) throw new WorkspaceError("context_changed");
    await deleteFile(join(record.commonDir, `${slot.keepsake}.lock`));
    const writer = await disarm(git);
    await writer(["update-ref", "--no-deref", slot.keepsake, head ?? record.head]);
    return { ...record, head: head ?? record.head, branch };
  } catch (error) {
    if (!discard || signal.aborted) throw error;
    return { ...record, madeBranch: null };
  }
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
