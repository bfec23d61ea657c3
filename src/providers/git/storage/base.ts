import type { Origin } from "../../../machines/workspace/storage.ts";
import { isUrl } from "../remote.ts";
import { commitOf, noCommit, type Repository } from "../repository.ts";
import { nullIfNo } from "../run.ts";
import { invalid } from "../source.ts";
import type { WorkspaceRecord } from "./record.ts";

type Base = Pick<WorkspaceRecord, "baseRef" | "baseCommit">;

/** The base that new work starts from. */
export async function baseOf(repository: Repository, source: Origin): Promise<Base> {
  const base = await findBase(repository, source);
  if (base !== null) return base;
  const name = nameOf(source);
  throw invalid(name === null ? "the repository has no commit to start from" : `the base ref ${name} does not exist`);
}

/** The base of work that has got to `head`, when the record of it is lost. The work goes on even if the base is gone. */
export async function baseBehind(repository: Repository, source: Origin, head: string): Promise<Base> {
  const base = await findBase(repository, source);
  if (base === null) return { baseRef: noCommit, baseCommit: noCommit };
  const fork = await nullIfNo(repository.git(["merge-base", base.baseCommit, head]));
  return { ...base, baseCommit: fork ?? base.baseCommit };
}

function nameOf({ repository, baseRef }: Origin): string | null {
  return !baseRef?.trim() || (baseRef === "HEAD" && isUrl(repository)) ? null : baseRef;
}

async function findBase(repository: Repository, source: Origin): Promise<Base | null> {
  const cloned = isUrl(source.repository);
  const name = nameOf(source);
  for (const baseRef of name === null ? await defaultBases(repository, cloned) : namedBases(name, cloned)) {
    const baseCommit = await commitOf(repository.git, baseRef);
    if (baseCommit === null) continue;
    // Seen from a worktree, HEAD would be that worktree's own.
    const current = repository.branch ? `refs/heads/${repository.branch}` : baseCommit;
    return { baseRef: baseRef === "HEAD" ? current : baseRef, baseCommit };
  }
  return null;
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
