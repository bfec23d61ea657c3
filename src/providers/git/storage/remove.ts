import { rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { deleteFile, deleteTree, exists, makeDirectory } from "../../../disk.ts";
import type { Removal, Risk } from "../../../machines/workspace/storage.ts";
import { type RemoveRequest, WorkspaceError } from "../../provider.ts";
import { processRisks } from "../inspection/processes.ts";
import { risk } from "../inspection/risk.ts";
import { noCommit } from "../repository.ts";
import type { Admission } from "./admit.ts";
import { disarm } from "./disarm.ts";
import { lockReasons } from "./in-use.ts";
import { locate, look } from "./inspect.ts";
import { isAttached } from "./links.ts";
import { refuseIfLate, type Term } from "./lock.ts";
import { recordIn, type Slot, type Stored, type WorkspaceRecord } from "./record.ts";
import { unregister } from "./worktree.ts";

/** Removes a workspace unless a last look finds work. Moving the checkout aside is the point of no return. */
export async function remove({ slot, term, inTurn }: Admission, request: RemoveRequest): Promise<Removal> {
  const { binding } = slot;
  const kept = (risks: Risk[]) => ({ binding, outcome: "kept", risks }) as const;
  const survey = async (stored: Stored | null) => {
    const record = recordIn(stored);
    const isDone = stored?.state === "discarded" || stored?.state === "removed";
    const isAside = record?.state === "removing" && !(await isAttached(record, term.signal));
    return { record, isDone, isAside, users: record && (await lockReasons(record.gitDir)) };
  };
  // The look asks remotes, so it is taken out of turn, and counts only if nobody had a turn that changed anything.
  const before = await inTurn(survey);
  const risks = before.isDone || before.isAside ? [] : await lastLook(slot, before.record, request, term.signal);

  return inTurn(async (stored) => {
    const now = await survey(stored);
    let { record } = now;
    if (now.isDone) return { binding, outcome: "removed" };
    if (!isDeepStrictEqual(now, before)) throw new WorkspaceError("context_changed");
    if (record === null || risks.length > 0) return kept(risks);
    if (!now.isAside) {
      const latecomers = await processRisks(record.path);
      if (latecomers.length > 0) return kept(latecomers);
      record = await slot.write({ ...(await keepHead(slot, record, term, request.expectedHead)), state: "removing" });
      await moveAside(slot, term);
    }
    if (await exists(record.path)) return kept([risk("local_data", record.path)]);
    await finishRemoval(slot, record, term);
    return { binding, outcome: "removed" };
  });
}

/** Takes the checkout from its path in one step. */
export async function moveAside({ checkout, staging }: Slot, term: Term): Promise<void> {
  if (!(await exists(checkout))) return;
  await deleteTree(staging);
  await makeDirectory(dirname(staging));
  refuseIfLate(term);
  await rename(checkout, staging);
}

/** Deletes what is left once the checkout has been moved aside. Safe to repeat. */
export async function finishRemoval(slot: Slot, record: WorkspaceRecord, term: Term): Promise<WorkspaceRecord> {
  await unregister(record, term);
  await deleteTree(slot.staging);
  return slot.write({ ...record, state: "removed", madeBranch: null });
}

/** Puts HEAD under a ref of ours, so that reopening finds it however the branch fares. */
export async function keepHead(
  slot: Slot,
  record: WorkspaceRecord,
  { signal }: Term,
  expectedHead?: string,
): Promise<WorkspaceRecord> {
  const { git, head, branch } = await locate(record, signal);
  if (expectedHead !== undefined && (head ?? noCommit) !== expectedHead) throw new WorkspaceError("context_changed");
  await deleteFile(join(record.commonDir, `${slot.keepsake}.lock`));
  const writer = await disarm(git);
  await writer(["update-ref", "--no-deref", slot.keepsake, head ?? record.head]);
  return { ...record, head: head ?? record.head, branch };
}

async function lastLook(
  slot: Slot,
  record: WorkspaceRecord | null,
  request: RemoveRequest,
  signal: AbortSignal,
): Promise<Risk[]> {
  const { head, risks } = await look(slot, record, request, signal);
  const known = record !== null && (await exists(record.commonDir)) && risks.every(({ code }) => code !== "unknown");
  return known && head !== request.expectedHead ? [risk("head_moved", head), ...risks] : risks;
}
