import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { WorkspaceError } from "../provider.ts";
import { isUrl } from "./remote.ts";
import { gitDirOf, resolveGitDir } from "./repository.ts";
import { nullIfNo, runGit } from "./run.ts";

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
  if (typeof branch === "string" && !(await isRefName(branch))) {
    throw invalid(`${JSON.stringify(branch)} is not a valid branch name: use one such as "fix/login"`);
  }
  if (baseRef?.trim() && baseRef !== "HEAD" && !(await isRefName(baseRef))) {
    throw invalid(`${JSON.stringify(baseRef)} is not a valid base ref: name a branch, a tag or a commit`);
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
    throw invalid("the repository's URL holds a password: take it out, and use a git credential helper or an ssh key");
  }
  const standard = /^(https?|ssh|git|file):\/\/(?!-)/.test(url) && URL.canParse(url);
  const scpLike = /^(\w[\w.+-]*@)?(\w[\w.-]*|\[[\da-f:]+\]):(?![:-]|\/\/)./i.test(url);
  if ((standard || scpLike) && !/\p{Cc}/u.test(url)) return url;
  throw invalid("the repository's URL is not one that can be used: give an https, http, ssh, git or file URL");
}

async function isRefName(name: string): Promise<boolean> {
  if (/^(-|HEAD$|@$)|\0/.test(name)) return false;
  return (await nullIfNo(runGit(["check-ref-format", `refs/heads/${name}`]))) !== null;
}

/** A failure that only a change of settings can mend. */
export function invalid(message: string): WorkspaceError {
  return new WorkspaceError("configuration_unavailable", message);
}
