import { join, resolve } from "node:path";
import { exists, isWithin, namesIn, statOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { gitDirOf, openRepository, type Repository, resolveGitDir } from "../repository.ts";
import { type Scratch, withScratch } from "../scratch.ts";
import { isAllPushed } from "./commits.ts";
import { enclosing, patternsWithin } from "./disposable.ts";
import { readFiles } from "./files.ts";
import type { Spared } from "./fingerprint.ts";
import { unfinishedRisks } from "./git-dir.ts";
import { askRemotes, remoteUrls } from "./remotes.ts";
import { risk } from "./risk.ts";
import { type Found, findRepositories } from "./search.ts";

/** A checkout, or a repository's work tree somewhere inside one. */
interface Place {
  readonly top: string;
  readonly patterns: readonly string[];
  /** The directories that removal deletes. A copy in there is no copy. */
  readonly doomed: readonly string[];
  readonly depth: number;
  readonly spared: Spared;
}

/** What is at risk in a work tree: its files, its submodules' files, and any other repository in it. */
export async function contentRisks(repository: Repository, scratch: Scratch, place: Place): Promise<Risk[]> {
  if (place.depth > limits.repositoryDepthMax) return [risk("unknown", place.top)];
  const files = await readFiles(repository, scratch, place.top, place.patterns);
  const [{ risks, clean }, disposable, nested] = await Promise.all([
    files.compare(),
    files.disposable(),
    findRepositories(place.top, new Set(files.submodules), repository.signal),
  ]);

  for (const path of files.submodules) {
    const [first] = await submoduleRisks(repository, inside(place, path));
    if (first !== undefined) risks.push(risk(first.code === "unknown" ? "unknown" : "submodule", path));
  }
  for (const found of nested) {
    // Anywhere else, a bare repository is so many files, and has been judged as such.
    const atRisk = enclosing(disposable, `${found.path}/`)
      ? await holdsWork(repository, found, inside(place, found.path))
      : !found.bare;
    if (atRisk) risks.push(risk("nested_repository", found.path));
  }

  const holdingWork = new Set(risks.map(({ subject }) => enclosing(disposable, `${subject}/`) ?? subject));
  for (const path of clean) place.spared.set(resolve(place.top, path), "clean");
  for (const path of disposable) if (!holdingWork.has(path)) place.spared.set(resolve(place.top, path), "disposable");
  return risks;
}

/** What is at risk in the repositories that git keeps for submodules, whether or not they are still checked out. */
export async function moduleRisks({ gitDir, signal }: Repository, doomed: readonly string[]): Promise<Risk[]> {
  const modules = join(gitDir, "modules");
  if (!(await exists(modules))) return [];
  const risks: Risk[] = [];
  for (const { path } of await findRepositories(modules, new Set(), signal)) {
    const [first] = await historyRisks(await openRepository(join(modules, path), signal), doomed);
    if (first?.code === "unknown") risks.push(risk("unknown", `the remote of the submodule ${path}`));
    else if (first !== undefined) risks.push(risk("submodule", path));
  }
  return risks;
}

/** What is at risk in a git directory that goes whole. */
async function historyRisks(repository: Repository, doomed: readonly string[]): Promise<Risk[]> {
  const risks = [...(await unfinishedRisks(repository)), ...(await moduleRisks(repository, doomed))];
  // Git cannot tell whether an LFS server has an object, and other worktrees would lose their repository.
  for (const name of ["lfs/objects", "worktrees"]) {
    if ((await namesIn(join(repository.gitDir, name))).length > 0) risks.push(risk("local_data", name));
  }
  if (risks.length > 0) return risks;
  return withScratch(repository, async (scratch) => {
    const remotes = await askRemotes(repository, scratch, await remoteUrls(repository, doomed));
    if (await isAllPushed(repository, scratch, remotes)) return [];
    return [risk(remotes.unreachable.size > 0 ? "unknown" : "unpushed_commit")];
  });
}

async function submoduleRisks(parent: Repository, place: Place): Promise<Risk[]> {
  // Git reports anything else in a submodule's place, but not files in one that was never checked out.
  if (!(await statOf(place.top))?.isDirectory()) return [];
  if ((await namesIn(place.top)).length === 0) return [];
  const gitDir = await gitDirOf(place.top, parent.signal);
  return gitDir === null ? [risk("untracked")] : innerRisks(parent, gitDir, place);
}

/** A disposable path can be made again, and so can a clone in it, until someone works in that clone. */
async function holdsWork(parent: Repository, { bare }: Found, place: Place): Promise<boolean> {
  const marker = bare ? place.top : join(place.top, ".git");
  const gitDir = await resolveGitDir(marker, parent.signal);
  if (gitDir === null) return exists(join(marker, "objects"));
  if (bare) return (await historyRisks(await openRepository(gitDir, parent.signal), place.doomed)).length > 0;
  return (await innerRisks(parent, gitDir, place)).length > 0;
}

async function innerRisks(parent: Repository, gitDir: string, place: Place): Promise<Risk[]> {
  const repository = await openRepository(gitDir, parent.signal);
  if (repository.commonDir !== gitDir) return [risk("nested_repository")];
  const risks = await withScratch(repository, (scratch) => contentRisks(repository, scratch, place));
  const judgedAsModule = isWithin(gitDir, join(parent.gitDir, "modules"));
  return risks.length > 0 || judgedAsModule ? risks : historyRisks(repository, place.doomed);
}

function inside({ top, patterns, depth, ...rest }: Place, path: string): Place {
  return { ...rest, top: join(top, path), patterns: patternsWithin(patterns, path), depth: depth + 1 };
}
