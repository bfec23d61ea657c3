import { realpath } from "node:fs/promises";
import { join, resolve } from "node:path";
import { realPathOf, statOf, textOf } from "../../disk.ts";
import { cut, type Git, GitError, lines, nullIfNo, runGit, split, withOptions } from "./run.ts";

/** Git's name for no commit, which stands for the HEAD of an unborn branch, or for one that is not known. */
export const noCommit = "0".repeat(40);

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
  /** The ref that each symbolic one points to. */
  readonly links: ReadonlyMap<string, string>;
}

/** The git directory of the worktree whose top is `path`, or null if it is not one. */
export async function gitDirOf(path: string, signal?: AbortSignal): Promise<string | null> {
  return resolveGitDir(join(path, ".git"), signal);
}

/** The git directory that `path` is or points to, or null. */
export async function resolveGitDir(path: string, signal?: AbortSignal): Promise<string | null> {
  // The two usual answers need no process.
  const isPlain = await isPlainGitDir(path).catch(() => undefined);
  if (isPlain !== undefined) return isPlain ? realPathOf(path) : null;
  try {
    return await realpath(await runGit(["rev-parse", "--resolve-git-dir", path], { signal }));
  } catch (error) {
    if (error instanceof GitError) return null;
    throw error;
  }
}

/** By git's own test. Undefined if something else is there, which is for git to judge. */
async function isPlainGitDir(path: string): Promise<boolean | undefined> {
  const [self, objects, refs, common] = await Promise.all(
    ["", "objects", "refs", "commondir"].map((name) => statOf(join(path, name))),
  );
  if (!self) return false;
  if (!objects?.isDirectory() || !refs?.isDirectory() || common) return undefined;
  return /^(ref: refs\/|[\da-f]{40})/.test((await textOf(join(path, "HEAD"))) ?? "") || undefined;
}

/** The git directory that all of a repository's worktrees share. */
export async function commonDirOf(gitDir: string): Promise<string> {
  return realpath(resolve(gitDir, (await textOf(join(gitDir, "commondir")))?.replace(/[\r\n]+$/, "") ?? ""));
}

/** Git for one git directory. Naming a work tree overrides whatever `core.worktree` says. */
export function gitAt(gitDir: string, signal: AbortSignal | undefined, workTree = gitDir): Git {
  return withOptions(runGit, { signal, cwd: workTree, env: { GIT_DIR: gitDir, GIT_WORK_TREE: workTree } });
}

/** Reads a repository's layout, HEAD and refs. */
export async function openRepository(gitDir: string, signal?: AbortSignal): Promise<Repository> {
  const git = gitAt(gitDir, signal);
  const { refs, links, current } = await listRefs(git);
  const [id] = refs.values();
  const objectFormat = id ? (id.length === 64 ? "sha256" : "sha1") : await git(["rev-parse", "--show-object-format"]);
  const head = current === undefined ? await commitOf(git, "HEAD") : (refs.get(current) ?? null);
  const ref = current ?? (head === null ? await git(["symbolic-ref", "HEAD"]) : null);
  const branch = ref?.replace(/^refs\/heads\//, "") ?? null;
  return { git, signal, gitDir, commonDir: await commonDirOf(gitDir), objectFormat, head, branch, refs, links };
}

/** Object ids by full ref name, and the one of those refs that HEAD is on. */
export async function listRefs(
  git: Git,
): Promise<Pick<Repository, "refs" | "links"> & { current: string | undefined }> {
  const listed = split(await git(["for-each-ref", "--format=%(HEAD)%(refname) %(objectname) %(symref)"]));
  const [refs, links] = [new Map<string, string>(), new Map<string, string>()];
  let current: string | undefined;
  for (const line of listed) {
    const [ref = "", id = "", target] = line.slice(1).split(" ");
    refs.set(ref, id);
    if (target) links.set(ref, target);
    if (line.startsWith("*")) current = ref;
  }
  return { refs, links, current };
}

/** The commit that `name` means, or null. */
export function commitOf(git: Git, name: string): Promise<string | null> {
  return nullIfNo(git(["rev-parse", "--quiet", "--verify", "--end-of-options", `${name}^{commit}`]));
}

/** Those of `commits` that are in the history of none of `holders`. Objects that are missing count for nothing. */
export async function notHeld(git: Git, commits: readonly string[], holders: Iterable<string>): Promise<string[]> {
  const tips = new Set(holders);
  const open = commits.filter((commit) => !tips.has(commit));
  if (open.length === 0) return [];
  const input = lines([...open, ...Array.from(tips, (tip) => `^${tip}`)]);
  const loose = new Set(split(await git(["rev-list", "--ignore-missing", "--stdin"], { input })));
  return open.filter((commit) => loose.has(commit));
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
