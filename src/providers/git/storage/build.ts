import { deleteTree, isVacant } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { type PrepareRequest, WorkspaceError } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { commonDirOf, gitAt, gitDirOf, openRepository } from "../repository.ts";
import type { Git } from "../run.ts";
import { takeReading } from "../settings.ts";
import { checkRepository, localGitDir } from "../source.ts";
import { releaseBranch } from "./branch.ts";
import { syncClone } from "./clone.ts";
import { markIdle } from "./in-use.ts";
import { isUsable, ownLink, servesAnother } from "./links.ts";
import { type Term, within } from "./lock.ts";
import { whereIs } from "./moves.ts";
import { nextRebuild, planBorrowed, planFirst, planReturn, type Site } from "./plan.ts";
import { populate } from "./populate.ts";
import { recordIn, type Slot, type WorkspaceRecord } from "./record.ts";
import { finishRemoval } from "./remove.ts";
import { surveyOf } from "./survey.ts";
import { remember } from "./tracking.ts";
import { seal, trustIn } from "./trust.ts";
import { remoteConfig } from "./upstreams.ts";
import { register, unregister, withWorktrees } from "./worktree.ts";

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
    return refill(slot, earlier, request, keepFiles, term);
  }

  const site = await siteOf(slot, earlier, request, term);
  const { location, survey } = site;
  const { repository, settings } = survey;
  if (request.strategy === "project_primary" && !isUrl(location) && (await gitDirOf(location, term.signal)) !== null) {
    const record = await planBorrowed(site);
    await seal(slot.directory, record, await trustIn(slot.directory, record, settings), term);
    return slot.write(record);
  }
  const isFirst = earlier === null && request.binding === null && !keepFiles;
  const plan = await (isFirst ? planFirst(site) : planReturn(site, earlier));
  const add = async (git: Git) => {
    const { record, isNew } = await plan(git);
    await Promise.all([slot.write(record), remember(git, survey)]);
    await register(git, slot, record, isNew, repository.gitDir);
    return record;
  };
  try {
    const record = await withWorktrees(repository.commonDir, term, add, settings);
    return await populate(slot, record, request.source, keepFiles, term, site.reading);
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
async function refill(
  slot: Slot,
  earlier: WorkspaceRecord,
  { source }: PrepareRequest,
  keepFiles: boolean,
  term: Term,
): Promise<WorkspaceRecord> {
  const record = await slot.write({ ...earlier, notes: [], rebuiltAt: nextRebuild(earlier) });
  try {
    return await populate(slot, record, source, keepFiles, term);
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
  if (isFirst && record.branch !== null) await releaseBranch(slot, record.commonDir, record.branch);
  if (isFirst) await slot.forget();
  return isFirst ? null : record;
}

/** A repository that the workspace already has is used as it is, with no call to its remote. */
async function siteOf(slot: Slot, earlier: WorkspaceRecord | null, request: PrepareRequest, term: Term): Promise<Site> {
  const { source, branch, tenant } = request;
  const { signal } = term;
  const open = async (gitDir: string): Promise<Pick<Site, "survey" | "reading">> => {
    const [repository, reading] = await Promise.all([
      openRepository(gitDir, signal),
      commonDirOf(gitDir).then((commonDir) => takeReading(gitAt(gitDir, signal), commonDir)),
    ]);
    const { commonDir } = repository;
    const { settings } = reading;
    const trust = await trustIn(slot.directory, { commonDir, repository: source.repository }, settings);
    const config = remoteConfig(commonDir, source.repository, settings, trust);
    return { survey: await surveyOf(repository, source.repository, { settings, config }), reading };
  };
  if (earlier !== null && (await isUsable(earlier.commonDir))) {
    const location = earlier.location ?? earlier.repository;
    return { slot, request, location, ...(await open(earlier.commonDir)) };
  }
  const repository = await whereIs(slot.directory, source.repository, signal);
  const location = await checkRepository({ repository, branch, baseRef: source.baseRef });
  const opened = isUrl(location)
    ? { survey: await syncClone(slot.directory, tenant, location, term) }
    : await open(await localGitDir(location, signal));
  return { slot, request, location, ...opened };
}
