import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { WorkspaceError } from "../provider.ts";
import { isUrl } from "./remote.ts";
import { gitDirOf, resolveGitDir } from "./repository.ts";

/** Where a checkout is to come from. */
export interface RepositorySettings {
  readonly repository: string;
  readonly branch?: string | null | undefined;
  readonly baseRef?: string | null | undefined;
}

/**
 * Gives the repository as it should be stored: an absolute path, or the URL. Throws a one-line error if it or a
 * name cannot be used. Changes nothing, and reaches no remote.
 */
export async function checkRepository({ repository, branch, baseRef }: RepositorySettings): Promise<string> {
  if (typeof branch === "string" && !isRefName(branch)) {
    throw new WorkspaceError(
      "branch_invalid",
      `${JSON.stringify(branch)} is not a valid branch name: use one such as "fix/login"`,
    );
  }
  if (baseRef?.trim() && baseRef !== "HEAD" && !isRefName(baseRef)) {
    throw new WorkspaceError(
      "base_missing",
      `${JSON.stringify(baseRef)} is not a valid base ref: name a branch, a tag or a commit`,
    );
  }
  if (isUrl(repository)) return checkUrl(repository);
  await localGitDir(repository);
  return realpath(repository);
}

/** The git directory of a local repository, bare or not. */
export async function localGitDir(repository: string, signal?: AbortSignal): Promise<string> {
  const gitDir = await findGitDir(repository, signal);
  if (gitDir !== null) return gitDir;
  const message = `there is no git repository at ${JSON.stringify(repository)}: give its top directory, or a URL`;
  throw new WorkspaceError("not_found", message);
}

/** As `localGitDir`, but null if there is none. */
export async function findGitDir(repository: string, signal?: AbortSignal): Promise<string | null> {
  if (repository === "" || repository.includes("\0")) return null;
  const path = resolve(repository);
  return (await gitDirOf(path, signal)) ?? resolveGitDir(path, signal);
}

/** No message quotes the URL, which may hold a secret. */
function checkUrl(url: string): string {
  if (/^[^/]+:\/\/[^/]*:[^/]*@|^[^/:]+:[^/@]*@[^/]*:/.test(url)) {
    throw new WorkspaceError(
      "url_invalid",
      "the repository's URL holds a password: take it out, and use a git credential helper or an ssh key",
    );
  }
  const standard = /^(https?|ssh|git|file):\/\/(?!-)/.test(url) && URL.canParse(url);
  const scpLike = /^(\w[\w.+-]*@)?(\w[\w.-]*|\[[\da-f:]+\]):(?![:-]|\/\/)./i.test(url);
  if ((standard || scpLike) && !/\p{Cc}/u.test(url)) return url;
  throw new WorkspaceError(
    "url_invalid",
    "the repository's URL is not one that can be used: give an https, http, ssh, git or file URL",
  );
}

/** The rules of `git check-ref-format --branch`. */
export function isRefName(name: string): boolean {
  return !/^(-|HEAD$|@$)|[^!-~\u0080-\uffff]|[~^:?*[\\]|\.\.|@\{|(^|\/)(\.|\/|$)|\.lock(\/|$)|\.$/.test(name);
}
