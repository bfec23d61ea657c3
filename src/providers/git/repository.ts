import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { cut, type Git, GitError, lines, orNull, runGit, split, withOptions } from "./run.ts";

/** A repository as one of its worktrees sees it, read once. */
export interface Repository {
  /** Reads the configuration that agents can write. Commands that touch files or remotes go through a scratch. */
  readonly git: Git;
  readonly signal: AbortSignal | undefined;
  /** What belongs to this worktree alone; for the primary one, the same as `commonDir`. */
  readonly gitDir: string;
  readonly commonDir: string;
  readonly objectFormat: string;
  /** Null on a branch with no commit yet. */
  readonly head: string | null;
  readonly branch: string | null;
  /** Object ids by full ref name. */
  readonly refs: ReadonlyMap<string, string>;
}

/** The git directory of the worktree whose top is `path`, or null if it is not one. */
export async function gitDirOf(path: string, signal?: AbortSignal): Promise<string | null> {
  return resolveGitDir(join(path, ".git"), signal);
}

/** The git directory that `path` is or points to, or null. */
export async function resolveGitDir(path: string, signal?: AbortSignal): Promise<string | null> {
  try {
    return await realpath(await runGit(["rev-parse", "--resolve-git-dir", path], { signal }));
  } catch (error) {
    if (error instanceof GitError) return null;
    throw error;
  }
}

/** Git for one git directory. Naming a work tree overrides whatever `core.worktree` says. */
export function gitAt(gitDir: string, signal: AbortSignal | undefined, workTree = gitDir): Git {
  return withOptions(runGit, { signal, cwd: workTree, env: { GIT_DIR: gitDir, GIT_WORK_TREE: workTree } });
}

/** Reads a repository's layout, HEAD and refs. */
export async function openRepository(gitDir: string, signal?: AbortSignal): Promise<Repository> {
  const git = gitAt(gitDir, signal);
  const [layout, position, refs] = await Promise.all([
    git(["rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir"]),
    positionOf(git),
    refsOf(git),
  ]);
  const [objectFormat, commonDir] = cut(layout, "\n");
  return { git, signal, gitDir, commonDir: await realpath(commonDir), objectFormat, ...position, refs };
}

/** Where HEAD is now. */
export async function positionOf(git: Git): Promise<Pick<Repository, "head" | "branch">> {
  const [head, ref] = await Promise.all([commitOf(git, "HEAD"), orNull(git(["symbolic-ref", "--quiet", "HEAD"]))]);
  if (head === null && ref === null) throw new Error("HEAD names no commit");
  return { head, branch: ref?.replace(/^refs\/heads\//, "") ?? null };
}

/** Object ids by full ref name. */
export async function refsOf(git: Git): Promise<Map<string, string>> {
  const listed = await git(["for-each-ref", "--format=%(refname) %(objectname)"]);
  return new Map(split(listed).map((line) => cut(line, " ")));
}

/** The commit that `name` means, or null. */
export function commitOf(git: Git, name: string): Promise<string | null> {
  return orNull(git(["rev-parse", "--quiet", "--verify", "--end-of-options", `${name}^{commit}`]));
}

/** Those of `commits` that are in the history of none of `holders`. Objects that are missing count for nothing. */
export async function notHeld(git: Git, commits: readonly string[], holders: Iterable<string>): Promise<string[]> {
  if (commits.length === 0) return [];
  const input = lines([...commits, ...Array.from(holders, (holder) => `^${holder}`)]);
  const loose = new Set(split(await git(["rev-list", "--ignore-missing", "--stdin"], { input })));
  return commits.filter((commit) => loose.has(commit));
}

/** Whether `commit` is in the history of one of `holders`. */
export async function isHeld(git: Git, commit: string, holders: Iterable<string>): Promise<boolean> {
  return (await notHeld(git, [commit], holders)).length === 0;
}

/** The commits that the reflogs of `refs` remember. */
export async function reflogCommits(git: Git, refs: Iterable<string>): Promise<string[]> {
  const input = lines(refs);
  return input === "" ? [] : split(await git(["rev-list", "--walk-reflogs", "--stdin"], { input }));
}

/** The type of each object: `commit`, `tag`, `tree`, `blob` or `missing`. */
export async function typesOf(git: Git, objects: Iterable<string>): Promise<Map<string, string>> {
  const input = lines(objects);
  if (input === "") return new Map();
  const listed = await git(["cat-file", "--batch-check=%(objectname) %(objecttype)"], { input });
  return new Map(split(listed).map((line) => cut(line, " ")));
}
