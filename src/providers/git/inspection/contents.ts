import { join, resolve } from "node:path";
import { exists, isWithin, namesIn, statOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { InnerRisk, Risk } from "../../../machines/workspace/storage.ts";
import { gitDirOf, openRepository, type Repository, resolveGitDir } from "../repository.ts";
import { type Scratch, withScratch } from "../scratch.ts";
import { directoriesAbove, enclosing, patternsWithin } from "./disposable.ts";
import type { Fate } from "./fate.ts";
import { editsIn, type Files, readFiles, type Status, statusOf } from "./files.ts";
import type { Spared } from "./fingerprint.ts";
import { historyRisks } from "./history.ts";
import { risk, submoduleRisk } from "./risk.ts";
import { type Found, findRepositories } from "./search.ts";
import { type Stores, storesOf } from "./stored.ts";
import { judgeStrays, type Leave } from "./strays.ts";

/** A checkout, or a repository's work tree somewhere inside one. */
interface Place extends Leave {
  readonly top: string;
  readonly fate: Fate;
  readonly depth: number;
  readonly spared: Spared;
  readonly isItemized?: boolean;
}

/** What is at risk in a work tree: its files, its submodules' files, and any other repository in it. */
export async function contentRisks(repository: Repository, scratch: Scratch, place: Place): Promise<Risk[]> {
  if (place.depth > limits.repositoryDepthMax) return [risk("unknown", place.top)];
  const files = await readFiles(repository, scratch, place.top);
  const [status, nested] = await Promise.all([
    statusOf(files),
    findRepositories(place.top, new Set(files.submodules), repository.signal),
  ]);
  const [edits, { risks: strays, disposable }] = await Promise.all([
    editRisks(files, status, storesOf(repository, place.fate), place.isItemized ? Infinity : limits.risksListedMax),
    judgeStrays(files, status, scratch, place),
  ]);
  const risks: Risk[] = [...edits, ...strays];

  for (const path of files.submodules) {
    const [first] = await submoduleRisks(repository, inside(place, path));
    if (first !== undefined) risks.push(first.code === "unknown" ? risk("unknown", path) : submoduleRisk(path, first));
  }
  for (const found of nested) {
    // Anywhere else, a bare repository is so many files, and has been judged as such.
    const atRisk = enclosing(disposable, `${found.path}/`)
      ? await holdsWork(repository, found, inside(place, found.path))
      : !found.bare;
    if (atRisk) risks.push(risk("nested_repository", found.path));
  }

  const changed = new Set(status.changed.map(({ path }) => path));
  const work = [...changed, ...status.untracked, ...risks.flatMap(({ subject }) => subject ?? [])];
  const holdingWork = new Set(work.map((path) => enclosing(disposable, `${path}/`) ?? path));
  // What is disposable to this repository may be work to one inside it.
  const foreign = new Set(nested.map(({ path }) => `${path}/`));
  const isSpare = (path: string) => !holdingWork.has(path) && !directoriesAbove(path).some((it) => foreign.has(it));
  for (const path of files.tracked) if (!changed.has(path)) place.spared.set(resolve(place.top, path), "clean");
  for (const path of disposable) if (isSpare(path)) place.spared.set(resolve(place.top, path), "disposable");
  return risks;
}

async function editRisks(files: Files, status: Status, stores: Stores, most: number): Promise<Risk[]> {
  const risks: Risk[] = [];
  for await (const { path, state } of editsIn(files, status, stores)) {
    risks.push(risk(state.startsWith(".") && files.flags.has(path) ? "hidden_edit" : "dirty", path));
    if (risks.length >= most) break;
  }
  return risks;
}

async function submoduleRisks(parent: Repository, place: Place): Promise<InnerRisk[]> {
  // Git reports anything else in a submodule's place, but not files in one that was never checked out.
  if (!(await statOf(place.top))?.isDirectory()) return [];
  const [first] = await namesIn(place.top);
  if (first === undefined) return [];
  const gitDir = await gitDirOf(place.top, parent.signal);
  return gitDir === null ? [risk("local_data", first)] : innerRisks(parent, gitDir, place);
}

/** A disposable path can be made again, and so can a clone in it, until someone works in that clone. */
async function holdsWork(parent: Repository, { bare }: Found, place: Place): Promise<boolean> {
  const marker = bare ? place.top : join(place.top, ".git");
  const gitDir = await resolveGitDir(marker, parent.signal);
  if (gitDir === null) return exists(join(marker, "objects"));
  if (bare) return (await historyRisks(await openRepository(gitDir, parent.signal), place.fate)).length > 0;
  return (await innerRisks(parent, gitDir, place)).length > 0;
}

async function innerRisks(parent: Repository, gitDir: string, place: Place): Promise<InnerRisk[]> {
  const repository = await openRepository(gitDir, parent.signal);
  if (repository.commonDir !== gitDir) return [risk("nested_repository", place.top)];
  const risks = await withScratch(repository, (scratch) => contentRisks(repository, scratch, place));
  const judgedAsModule = isWithin(gitDir, join(parent.gitDir, "modules"));
  return risks.length > 0 || judgedAsModule ? risks : historyRisks(repository, place.fate);
}

function inside({ top, patterns, depth, ...rest }: Place, path: string): Place {
  return { ...rest, top: join(top, path), patterns: patternsWithin(patterns, path), depth: depth + 1 };
}
