import { deleteTree, isVacant } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { type PrepareRequest, WorkspaceError } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { gitDirOf, openRepository } from "../repository.ts";
import { checkRepository, localGitDir } from "../source.ts";
import { syncClone } from "./clone.ts";
import { markIdle } from "./in-use.ts";
import { isUsable, ownLink, servesAnother } from "./links.ts";
import { type Term, within } from "./lock.ts";
import { whereIs } from "./moves.ts";
import { nextRebuild, planBorrowed, planFirst, planReturn, type Site } from "./plan.ts";
import { recordIn, type Slot, type WorkspaceRecord } from "./record.ts";
import { finishRemoval } from "./remove.ts";
import { populate, register, unregister, withWorktrees } from "./worktree.ts";

/** Makes a workspace's checkout: for the first time, after a removal, or from what is left of one that vanished. */
export async function build(
  slot: Slot,
  found: WorkspaceRecord | null,
  request: PrepareRequest,
  term: Term,
): Promise<WorkspaceRecord> {
  // A checkout that has lost its git directory, as to `git worktree prune`, gets a new one.
  const keepFiles = (await ownLink(slot)) !== null;
  if (!keepFiles && !(await isVacant(slot.checkout))) {
    throw new WorkspaceError("storage_grant_unavailable", `${slot.checkout} holds files that are not ours: move them`);
  }
  let earlier = found?.borrowed ? null : found;
  if (earlier?.state === "removing") earlier = await finishRemoval(slot, earlier, term);
  if (earlier?.state === "creating") earlier = await undo(slot, earlier, request, term);
  if (earlier?.state === "ready" && (await isUsable(earlier.gitDir)) && !(await servesAnother(earlier.gitDir, slot))) {
    return refill(slot, earlier, keepFiles, term);
  }

  const site = await siteOf(slot, earlier, request, term);
  const { location, repository } = site;
  if (request.strategy === "project_primary" && !isUrl(location) && (await gitDirOf(location, term.signal)) !== null) {
    return slot.write(await planBorrowed(site));
  }
  const isFirst = earlier === null && request.binding === null && !keepFiles;
  const plan = await (isFirst ? planFirst(site) : planReturn(site, earlier));
  try {
    const record = await withWorktrees(repository.commonDir, term, async (git) => {
      const planned = await slot.write(await plan(git));
      await register(git, slot, planned);
      return planned;
    });
    await populate(slot, record, keepFiles, term.signal);
    return record;
  } catch (error) {
    // Even if the request was aborted. What this leaves undone, the next request undoes.
    const grace = { deadline: Date.now() + delays.providerGraceMs / 2, signal: new AbortController().signal };
    await within(grace, async (last) => {
      const begun = recordIn(await slot.read());
      if (begun?.state === "creating") await undo(slot, begun, request, last);
    }).catch(() => {});
    throw error;
  }
}

/** The old git directory is used again, so its index, its HEAD and its reflog are not lost. */
async function refill(slot: Slot, earlier: WorkspaceRecord, keepFiles: boolean, term: Term): Promise<WorkspaceRecord> {
  const record = await slot.write({ ...earlier, rebuiltAt: nextRebuild(earlier) });
  try {
    await populate(slot, record, keepFiles, term.signal);
    return record;
  } catch (error) {
    await Promise.allSettled([deleteTree(slot.staging), markIdle(record.gitDir)]);
    throw error;
  }
}

/** Takes back a worktree that was never finished. A first try leaves nothing, so the next starts from today's base. */
async function undo(slot: Slot, record: WorkspaceRecord, { binding }: PrepareRequest, term: Term) {
  const isFirst = binding === null && record.rebuiltAt === undefined;
  await deleteTree(slot.staging);
  // On any later try, the branch may be all that holds the work.
  await unregister(isFirst ? record : { ...record, madeBranch: null }, term);
  if (isFirst) await slot.forget();
  return isFirst ? null : record;
}

/** A repository that the workspace already has is used as it is, with no call to its remote. */
async function siteOf(slot: Slot, earlier: WorkspaceRecord | null, request: PrepareRequest, term: Term): Promise<Site> {
  const { source, branch, tenant } = request;
  const { signal } = term;
  if (earlier !== null && (await isUsable(earlier.commonDir))) {
    const location = earlier.location ?? earlier.repository;
    return { slot, request, location, repository: await openRepository(earlier.commonDir, signal) };
  }
  const repository = await whereIs(slot.directory, source.repository, signal);
  const location = await checkRepository({ repository, branch, baseRef: source.baseRef });
  const gitDir = await (isUrl(location)
    ? syncClone(slot.directory, tenant, location, term)
    : localGitDir(location, signal));
  return { slot, request, location, repository: await openRepository(gitDir, signal) };
}
