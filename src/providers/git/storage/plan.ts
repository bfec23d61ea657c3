import type { PrepareRequest } from "../../provider.ts";
import { commitOf, isHeld, type Repository } from "../repository.ts";
import type { Git } from "../run.ts";
import { invalid } from "../source.ts";
import { baseBehind, baseOf } from "./base.ts";
import { newGitDir } from "./links.ts";
import { pushedTip } from "./pushed.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";
import { isCheckedOut } from "./worktree.ts";

/** What a workspace is made from. */
export interface Site {
  readonly slot: Slot;
  readonly request: PrepareRequest;
  readonly repository: Repository;
  /** The repository's URL, or its path today. */
  readonly location: string;
}

/** Completes a record. It is called within `withWorktrees`, where nobody else can take the branch. */
export type Plan = (git: Git) => Promise<WorkspaceRecord>;

/** The record of a workspace that is the repository's own checkout, taken as it stands. */
export async function planBorrowed(site: Site): Promise<WorkspaceRecord> {
  const { gitDir, branch, head } = site.repository;
  const base = await baseOf(site.repository, site.request.source);
  const own = { gitDir, path: site.location, branch, head: head ?? base.baseCommit };
  return { ...commonPart(site), ...base, ...own, state: "ready", borrowed: true, madeBranch: null };
}

/** A new worktree. Whatever can be refused is refused here, before anything is made. */
export async function planFirst(site: Site): Promise<Plan> {
  const { slot, request, repository } = site;
  const base = await baseOf(repository, request.source);
  const branch = request.branch ?? slot.ownBranch;
  if (clashes(repository, branch)) throw invalid(`the branch ${branch} clashes with the name of another`);
  return async (git) => {
    if (await isCheckedOut(git, slot, branch)) throw invalid(`the branch ${branch} is checked out elsewhere`);
    const existing = await commitOf(git, `refs/heads/${branch}`);
    const head = existing ?? repository.refs.get(`refs/remotes/origin/${branch}`) ?? base.baseCommit;
    return { ...commonPart(site), ...base, branch, head, madeBranch: existing === null ? branch : null };
  };
}

/**
 * A worktree brought back: where its removal left it, or from its branch if it vanished. If that branch has gone
 * another way or is in use, HEAD is left detached.
 */
export async function planReturn(site: Site, earlier: WorkspaceRecord | null): Promise<Plan> {
  const { slot, request, repository } = site;
  const known = earlier !== null && (await commitOf(repository.git, earlier.head)) !== null ? earlier : null;
  const branch = known ? known.branch : (earlier?.branch ?? request.branch ?? slot.ownBranch);
  const isExact = known !== null && known.state !== "ready";
  const head =
    (isExact || branch === null ? null : await tipOf(site, branch)) ??
    known?.head ??
    repository.refs.get(slot.keepsake) ??
    (await baseOf(repository, request.source)).baseCommit;
  const { baseRef, baseCommit } = known ?? (await baseBehind(repository, request.source, head));
  const rebuiltAt = isExact ? known.rebuiltAt : nextRebuild(earlier);

  return async (git) => {
    const tip = branch === null ? null : await commitOf(git, `refs/heads/${branch}`);
    const usable =
      branch !== null &&
      (tip === null ? !clashes(repository, branch) : await isHeld(git, head, [tip])) &&
      !(await isCheckedOut(git, slot, branch));
    const madeBefore = known?.commonDir === repository.commonDir ? known.madeBranch : null;
    return {
      ...commonPart(site),
      ...(rebuiltAt === undefined ? {} : { rebuiltAt }),
      baseRef,
      baseCommit,
      head,
      branch: usable ? branch : null,
      madeBranch: usable && tip === null ? branch : madeBefore,
    };
  };
}

/** The time of a rebuild that happens now. It differs from the last one's, whatever the clock has done. */
export function nextRebuild(earlier: WorkspaceRecord | null): number {
  return Math.max(Date.now(), (earlier?.rebuiltAt ?? 0) + 1);
}

async function tipOf({ repository, location }: Site, branch: string): Promise<string | null> {
  return repository.refs.get(`refs/heads/${branch}`) ?? pushedTip(repository, location, branch);
}

function clashes({ refs }: Repository, branch: string): boolean {
  const ref = `refs/heads/${branch}`;
  return [...refs.keys()].some((other) => other.startsWith(`${ref}/`) || ref.startsWith(`${other}/`));
}

function commonPart({ slot, request, repository: { commonDir }, location }: Site) {
  const { repository } = request.source;
  return {
    state: "creating",
    generation: request.generation,
    repository,
    ...(location === repository ? {} : { location }),
    directory: slot.directory,
    commonDir,
    gitDir: newGitDir(commonDir, slot),
    path: slot.checkout,
    primary: request.strategy === "project_primary",
    borrowed: false,
  } as const;
}
