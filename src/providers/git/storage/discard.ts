import { diskFaultOf } from "../../../causes.ts";
import { deleteTree } from "../../../disk.ts";
import type { Removal } from "../../../machines/workspace/storage.ts";
import type { RemoveRequest } from "../../provider.ts";
import type { Admission } from "./admit.ts";
import { ownGitDirs, ownLink, servesAnother } from "./links.ts";
import type { Term } from "./lock.ts";
import { recordIn, type Slot, type Stored, type WorkspaceRecord } from "./record.ts";
import { leftGitDirs } from "./recover.ts";
import { keepHead, moveAside } from "./remove.ts";
import { unregister } from "./worktree.ts";

/** Removes whatever was made for a workspace, in whatever state it is. A repository that is broken cannot prevent it. */
export async function discard({ slot, term, inTurn, read }: Admission, request: RemoveRequest): Promise<Removal> {
  const attempt = () => inTurn((stored) => clear(slot, stored, request, term));
  await attempt().catch(async (error: unknown) => {
    if (diskFaultOf(error) !== "disk_full") throw error;
    // People discard to make room, and there may be none even for the lock.
    await deleteTree(slot.staging);
    if (await isOurs(slot, await read(), request)) await deleteTree(slot.checkout);
    await attempt();
  });
  return { binding: request.binding, outcome: "removed" };
}

async function clear(slot: Slot, stored: Stored | null, request: RemoveRequest, term: Term): Promise<void> {
  if (stored?.state === "removed" || stored?.state === "discarded") return;
  const found = recordIn(stored);
  if (found?.borrowed) {
    await slot.write({ ...found, state: "removed" });
    return;
  }
  const orElse =
    <A>(fallback: A) =>
    () => {
      term.signal.throwIfAborted();
      return fallback;
    };

  const ours = await isOurs(slot, stored, request);
  // A worktree that was never finished has no HEAD to come back to.
  const isUnborn = request.binding === "" && found?.state === "creating" && found.rebuiltAt === undefined;
  let record: WorkspaceRecord | null = found;
  if (found !== null && !isUnborn && (ours || found.state !== "removing")) {
    record = await keepHead(slot, found, term).catch(orElse({ ...found, madeBranch: null }));
    if (ours) await slot.write({ ...record, state: "removing" });
  }
  const listed = record === null ? leftGitDirs(slot, request, term.signal) : ownGitDirs(record.commonDir, slot);
  const gitDirs = await listed.catch(orElse([]));

  if (ours) await moveAside(slot, term);
  await deleteTree(slot.staging);
  if (record !== null && !(await servesAnother(record.gitDir, slot)))
    await unregister(record, term).catch(orElse(null));
  for (const gitDir of gitDirs) await deleteTree(gitDir).catch(orElse(null));
  const { generation } = request;
  await slot.write(
    record === null || isUnborn
      ? { state: "discarded", generation }
      : { ...record, generation, state: "removed", madeBranch: null },
  );
}

/** Whether what is at the checkout's path is the workspace's. Files that were in the way of making it are not. */
async function isOurs(slot: Slot, stored: Stored | null, { binding }: RemoveRequest): Promise<boolean> {
  const wasMade = binding !== "" && (stored === null || stored.state === "ready" || stored.state === "removing");
  return wasMade || (await ownLink(slot)) !== null;
}
