import { join, relative } from "node:path";
import { isWithin, realPathOf } from "../../../disk.ts";
import { openRepository, type Repository, resolveGitDir } from "../repository.ts";

/** What the removal of one worktree would delete. */
export interface Fate {
  readonly worktree: Repository;
  /** The directories that go. A copy in there is no copy. */
  readonly doomed: readonly string[];
}

/** The fate of the worktree whose top is `top`. Nothing goes with the primary one. */
export function fateOf(worktree: Repository, top: string): Fate {
  return { worktree, doomed: worktree.gitDir === worktree.commonDir ? [] : [top, worktree.gitDir] };
}

/** Whether something is at `path`, and would still be after the removal. */
export async function outlasts({ doomed }: Fate, path: string): Promise<boolean> {
  const real = await realPathOf(path);
  return real !== null && !doomed.some((directory) => isWithin(real, directory));
}

/**
 * The repository that stands for this one after the removal: the worktree's own, or for a submodule, the same
 * submodule of the primary checkout.
 */
export async function survivorOf(repository: Repository, fate: Fate): Promise<Repository | null> {
  const { gitDir, commonDir, signal } = fate.worktree;
  if (repository.gitDir === gitDir) return repository;
  if (!isWithin(repository.gitDir, join(gitDir, "modules"))) return null;
  const path = join(commonDir, relative(gitDir, repository.gitDir));
  const twin = (await outlasts(fate, join(path, "objects"))) ? await resolveGitDir(path, signal) : null;
  const found = twin === null ? null : await openRepository(twin, signal);
  return found !== null && (await outlasts(fate, found.commonDir)) ? found : null;
}
