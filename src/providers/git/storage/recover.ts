import { basename, dirname } from "node:path";
import type { ProviderRequest } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { commonDirOf, noCommit, openRepository } from "../repository.ts";
import { findGitDir } from "../source.ts";
import { baseBehind } from "./base.ts";
import { clonePath } from "./clone.ts";
import { isUsable, ownGitDirs, ownLink } from "./links.ts";
import { whereIs } from "./moves.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** The git directories of a workspace that has no record. The one that its checkout names comes first. */
export async function leftGitDirs(slot: Slot, request: ProviderRequest, signal: AbortSignal): Promise<string[]> {
  const named = await ownLink(slot);
  if (named !== null && (await isUsable(named))) return [named];
  const source = await sourceGitDir(slot, request, signal);
  if (source === null) return [];
  const commonDir = await commonDirOf(source);
  const found = await ownGitDirs(commonDir, slot);
  return named === null ? found : found.filter((gitDir) => basename(gitDir) === basename(named));
}

/** Writes a lost record again from the worktree's git directory, if that is left. */
export async function recover(
  slot: Slot,
  request: ProviderRequest,
  signal: AbortSignal,
): Promise<WorkspaceRecord | null> {
  const { source, generation } = request;
  for (const gitDir of await leftGitDirs(slot, request, signal)) {
    const worktree = await openRepository(gitDir, signal).catch(() => signal.throwIfAborted());
    if (worktree === undefined) continue;
    const { head, branch } = worktree;
    const commonDir = dirname(dirname(gitDir));
    const repository = await openRepository((await sourceGitDir(slot, request, signal)) ?? commonDir, signal);
    const unborn = { baseRef: noCommit, baseCommit: noCommit };
    return slot.write({
      ...(head === null ? unborn : await baseBehind(repository, source, head)),
      state: "ready",
      generation,
      repository: source.repository,
      directory: slot.directory,
      commonDir,
      gitDir,
      path: slot.checkout,
      primary: false,
      borrowed: false,
      branch,
      madeBranch: branch === slot.ownBranch ? branch : null,
      head: head ?? noCommit,
    });
  }
  return null;
}

async function sourceGitDir({ directory }: Slot, { tenant, source }: ProviderRequest, signal: AbortSignal) {
  const location = await whereIs(directory, source.repository, signal);
  return findGitDir(isUrl(location) ? clonePath(directory, tenant, location) : location, signal);
}
