import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { PrepareRequest } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { commitOf, isHeld, type Repository } from "../repository.ts";
import { type Git, nullIfNo } from "../run.ts";
import { invalid } from "../source.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";
import { isCheckedOut, ourPrefix } from "./worktree.ts";

/** The record of a workspace that is the repository's own checkout, taken as it stands. */
export async function planBorrowed(repository: Repository, request: PrepareRequest): Promise<WorkspaceRecord> {
  const { gitDir, branch, head } = repository;
  const common = await commonPart(repository, request);
  const own = { gitDir, path: request.source.repository, branch, head: head ?? common.baseCommit };
  return { ...common, ...own, state: "ready", borrowed: true, madeBranch: null };
}

/** The record of a new worktree. Whatever can be refused is refused here, before anything is made. */
export async function planWorktree(
  git: Git,
  repository: Repository,
  slot: Slot,
  request: PrepareRequest,
): Promise<WorkspaceRecord> {
  const common = await commonPart(repository, request);
  const branch = request.branch ?? `moorline/${slot.key}`;
  const ref = `refs/heads/${branch}`;
  if ([...repository.refs.keys()].some((other) => other.startsWith(`${ref}/`) || ref.startsWith(`${other}/`))) {
    throw invalid(`the branch ${branch} clashes with the name of another`);
  }
  if (await isCheckedOut(git, branch)) throw invalid(`the branch ${branch} is checked out elsewhere`);

  const existing = await commitOf(git, ref);
  const head = existing ?? repository.refs.get(`refs/remotes/origin/${branch}`) ?? common.baseCommit;
  return {
    ...common,
    state: "creating",
    gitDir: newGitDir(repository.commonDir, slot),
    path: slot.checkout,
    borrowed: false,
    branch,
    madeBranch: existing === null ? branch : null,
    head,
  };
}

/** The record of a worktree brought back. If its branch has gone another way or is in use, HEAD is left detached. */
export async function planReturn(git: Git, slot: Slot, record: WorkspaceRecord): Promise<WorkspaceRecord> {
  const { branch, head } = record;
  const tip = branch === null ? null : await commitOf(git, `refs/heads/${branch}`);
  const usable =
    branch !== null && (tip === null || (await isHeld(git, head, [tip]))) && !(await isCheckedOut(git, branch));
  return {
    ...record,
    state: "creating",
    gitDir: newGitDir(record.commonDir, slot),
    branch: usable ? branch : null,
    madeBranch: usable && tip === null ? branch : record.madeBranch,
  };
}

/** A name that nobody else can have chosen, so that whatever is found under it is ours. */
function newGitDir(commonDir: string, { key }: Slot): string {
  return join(commonDir, "worktrees", `${ourPrefix}${key}-${randomBytes(4).toString("hex")}`);
}

async function commonPart(repository: Repository, { source, generation, strategy }: PrepareRequest) {
  const cloned = isUrl(source.repository);
  const name = source.baseRef === "HEAD" && cloned ? null : source.baseRef;
  for (const baseRef of name === null ? await defaultBases(repository, cloned) : namedBases(name, cloned)) {
    const baseCommit = await commitOf(repository.git, baseRef);
    if (baseCommit === null) continue;
    return {
      generation,
      repository: source.repository,
      commonDir: repository.commonDir,
      primary: strategy === "project_primary",
      // Seen from a worktree, HEAD would be that worktree's own.
      baseRef: baseRef !== "HEAD" ? baseRef : repository.branch ? `refs/heads/${repository.branch}` : baseCommit,
      baseCommit,
    };
  }
  throw invalid(name === null ? "the repository has no commit to start from" : `the base ref ${name} does not exist`);
}

function namedBases(name: string, cloned: boolean): string[] {
  const tracked = `refs/remotes/origin/${name.replace(/^refs\/heads\//, "")}`;
  if (name === "HEAD") return [name];
  return cloned ? [tracked, name] : [`refs/heads/${name}`, name, tracked];
}

/** The branch that `origin` calls its default, whatever the repository happens to have checked out. */
async function defaultBases({ git }: Repository, cloned: boolean): Promise<string[]> {
  const tracked = await nullIfNo(git(["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]));
  if (tracked === null) return ["HEAD"];
  return cloned ? [tracked] : [tracked.replace("remotes/origin", "heads"), tracked, "HEAD"];
}
