import { isAbsolute } from "node:path";
import type { RepositorySettings } from "../providers/git/source.ts";
import type { Invocation } from "./invocation.ts";

/** A git repository as it is to be stored. A path on a remote supervisor's disk is for that one to check. */
export async function checkedRepository(cli: Invocation, settings: RepositorySettings): Promise<string> {
  const repository = settings.repository.trim();
  if (!cli.isLocal && isAbsolute(repository)) return repository;
  const { checkRepository } = await import("../providers/git/source.ts");
  return checkRepository({ repository, branch: settings.branch?.trim(), baseRef: settings.baseRef?.trim() });
}

/** Whether a checkout will have this file. For a remote repository that has to be presumed. */
export async function tracks({ repository, branch, baseRef }: RepositorySettings, path: string): Promise<boolean> {
  if (path.startsWith("../")) return false;
  if (!isAbsolute(repository)) return true;
  const { nullIfNo, runGit } = await import("../providers/git/run.ts");
  const lookUp = ["-C", repository, "rev-parse", "--quiet", "--verify", "--end-of-options"];
  for (const ref of [branch, baseRef ?? "HEAD"]) {
    const object = `${ref}:${path.replace(/^(\.\/)+/, "")}`;
    if (ref && (await nullIfNo(runGit([...lookUp, object]))) !== null) return true;
  }
  return false;
}
