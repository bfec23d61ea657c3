import { join } from "node:path";
import { exists } from "../../../disk.ts";
import type { Prepared } from "../../../machines/workspace/storage.ts";
import { type PrepareRequest, WorkspaceError } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { commitOf, gitDirOf, openRepository } from "../repository.ts";
import { checkRepository, invalid, localGitDir } from "../source.ts";
import { syncClone } from "./clone.ts";
import type { Term } from "./lock.ts";
import { planBorrowed, planReturn, planWorktree } from "./plan.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";
import { finishRemoval } from "./remove.ts";
import { isAttached, lock, populate, register, requireVacant, unlock, withWorktrees } from "./worktree.ts";

/** Brings a workspace to `ready`, from wherever an earlier try or a removal left it. */
export async function prepare(
  slot: Slot,
  found: WorkspaceRecord | null,
  request: PrepareRequest,
  term: Term,
): Promise<Prepared> {
  let record = found === null ? await create(slot, request, term) : await resume(slot, found, request, term);
  if (record.state !== "ready") record = await slot.write({ ...record, state: "ready" });
  if (!record.borrowed) {
    await (request.run === null ? unlock(record.gitDir, null) : lock(record.gitDir, request.run));
  }
  return { binding: slot.binding, branch: record.branch, baseCommit: record.baseCommit, path: record.path };
}

async function create(slot: Slot, request: PrepareRequest, term: Term): Promise<WorkspaceRecord> {
  const { source, branch, tenant, strategy } = request;
  const { signal } = term;
  const location = await checkRepository({ ...source, branch });
  await requireVacant(slot.checkout);
  const gitDir = isUrl(location)
    ? await syncClone(slot.directory, tenant, location, term)
    : await localGitDir(location, signal);
  const repository = await openRepository(gitDir, signal);

  if (strategy === "project_primary" && !isUrl(location) && (await gitDirOf(location, signal)) !== null) {
    return slot.write({ ...(await planBorrowed(repository, request)), path: location });
  }
  const record = await withWorktrees(repository.commonDir, term, async (git) => {
    const planned = await slot.write(await planWorktree(git, repository, slot, request));
    await register(git, slot, planned, signal);
    return planned;
  });
  await populate(slot, record, signal);
  return record;
}

async function resume(slot: Slot, found: WorkspaceRecord, request: PrepareRequest, term: Term) {
  const { signal } = term;
  const { generation } = request;
  const attached = await isAttached(found, signal);
  const removed = found.state === "removed" || (found.state === "removing" && !attached);
  // Reopening raises the generation, so this request was made before the removal.
  if (removed && generation === found.generation) throw new WorkspaceError("context_changed");
  if (attached) return generation === found.generation ? found : slot.write({ ...found, generation });
  if (found.borrowed || !(await exists(found.commonDir))) throw invalid("the repository is no longer there");

  await requireVacant(found.path);
  if (found.state === "removing") await finishRemoval(slot, found, term);
  const record = await withWorktrees(found.commonDir, term, async (git) => {
    let next: WorkspaceRecord = { ...found, generation, state: "creating" };
    if (removed) next = await planReturn(git, slot, { ...next, madeBranch: null });
    else if (found.state === "ready" && !(await exists(join(found.gitDir, "HEAD")))) {
      // Someone removed the worktree by hand. Its branch is all that is left of it.
      const tip = found.branch === null ? null : await commitOf(git, `refs/heads/${found.branch}`);
      next = await planReturn(git, slot, { ...next, head: tip ?? found.head });
    }
    await register(git, slot, await slot.write(next), signal);
    return next;
  });
  await populate(slot, record, signal);
  return record;
}
