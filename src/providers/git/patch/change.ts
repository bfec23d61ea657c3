import { join } from "node:path";
import { realPathOf, statOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Fate } from "../inspection/fate.ts";
import { editsIn, type Files, readFiles, statusOf } from "../inspection/files.ts";
import { storesOf } from "../inspection/stored.ts";
import { commitOf, gitAt, gitDirOf, openRepository, type Repository } from "../repository.ts";
import { nullIfNo } from "../run.ts";
import { withScratch } from "../scratch.ts";
import { fitting, type Piece } from "./pieces.ts";
import { render } from "./render.ts";

/** A checkout or one of its submodules, and the commit to compare it with. */
interface Comparison {
  /** Null if its files are gone. */
  readonly top: string | null;
  readonly base: string;
  /** Its path in the checkout, with a slash, or nothing. */
  readonly prefix: string;
  readonly depth: number;
  readonly fate: Fate;
}

/** How a work tree's files, tracked or not, differ from a commit. All that is written goes to a scratch. */
export function piecesOf(repository: Repository, comparison: Comparison): Promise<Piece[]> {
  const { top, base, prefix, fate } = comparison;
  return withScratch(repository, async (scratch) => {
    if (top === null) {
      await scratch.git(["read-tree", repository.head ?? base]);
      return render(scratch, scratch.git, base, prefix);
    }
    const files = await readFiles(repository, scratch, top);
    const unread = await stageAll(repository, files, fate);
    const pieces = await render(scratch, files.git, base, prefix);
    for (const path of files.submodules) pieces.push(...(await submodulePieces(repository, files, path, comparison)));
    return [...pieces, ...unread.map((path) => ({ name: prefix + path, text: null }))];
  });
}

/** Brings our index up to the files, and gives those that it could not take. */
async function stageAll(repository: Repository, files: Files, fate: Fate): Promise<string[]> {
  const status = await statusOf(files);
  const deleted: string[] = [];
  const written = [...status.untracked];
  for await (const { path, state } of editsIn(files, status, storesOf(repository, fate))) {
    if (state.endsWith(".")) continue;
    const isThere = (await statOf(join(files.top, path))) !== null;
    (isThere && !/^[^DU]D/.test(state) ? written : deleted).push(path);
  }

  // An untracked directory is another repository, and a name that is not UTF-8 was not read faithfully.
  const unread = new Set([...written, ...deleted].filter((path) => /\/$|\ufffd/.test(path)));
  for (const path of await filteredAmong(repository, files.top, written)) unread.add(path);
  const sizes = new Map<string, number>();
  for (const path of written) if (!unread.has(path)) sizes.set(path, (await statOf(join(files.top, path)))?.size ?? 0);
  const taken = fitting([...sizes.keys()], (path) => sizes.get(path) ?? 0, limits.comparedBytesMax);

  const update = (paths: Iterable<string>, ...flags: string[]) =>
    files.git(["update-index", ...flags, "-z", "--stdin"], { input: nulSeparated(paths) });
  await update(deleted, "--force-remove");
  await update(taken, "--add", "--remove", "--replace");
  return [...unread, ...[...sizes.keys()].filter((path) => !taken.has(path))];
}

const nulSeparated = (paths: Iterable<string>) => Array.from(paths, (path) => `${path}\0`).join("");

/** The files that git would store as something else. To show them as they are would give away what git-crypt hides. */
async function filteredAmong({ gitDir, signal }: Repository, top: string, paths: readonly string[]): Promise<string[]> {
  const listed = await gitAt(
    gitDir,
    signal,
    top,
  )(["check-attr", "-z", "--stdin", "filter"], { input: nulSeparated(paths) });
  const entries = [...listed.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g)];
  return entries.flatMap(([, path = "", filter = ""]) => (/^(lfs$|git-crypt)/.test(filter) ? path : []));
}

/** A submodule is compared with the commit that the base has it at, or if it is new, with its own HEAD. */
async function submodulePieces(parent: Repository, files: Files, path: string, outer: Comparison): Promise<Piece[]> {
  const top = join(files.top, path);
  const gitDir = (await realPathOf(top)) === top ? await gitDirOf(top, parent.signal) : null;
  if (gitDir === null) return [];
  const repository = await openRepository(gitDir, parent.signal);
  const pinned = await nullIfNo(parent.git(["rev-parse", "--quiet", "--verify", `${outer.base}:${path}`]));
  const base = pinned === null ? repository.head : await commitOf(repository.git, pinned);
  if (base === null || outer.depth >= limits.repositoryDepthMax) return [{ name: outer.prefix + path, text: null }];
  return piecesOf(repository, { ...outer, top, base, prefix: `${outer.prefix}${path}/`, depth: outer.depth + 1 });
}
