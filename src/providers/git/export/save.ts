import { devNull } from "node:os";
import { isDeepStrictEqual } from "node:util";
import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { askRemotes } from "../inspection/remotes.ts";
import { risk, summarise } from "../inspection/risk.ts";
import { commitOf, gitAt, openRepository, type Repository } from "../repository.ts";
import { GitError, lines, nullIfNo, split, withOptions } from "../run.ts";
import { withScratch } from "../scratch.ts";
import { streamGit } from "./bytes.ts";
import { TooLarge, writeExport } from "./container.ts";
import { findingsOf } from "./findings.ts";
import { type Bytes, type Entry, type Item, type Manifest, type Staged, shown, under } from "./format.ts";
import { gitItems, rememberedBy, stagedElsewhere } from "./git-items.ts";
import { addsToOuterStore } from "./lfs.ts";
import { changesBetween, gitlinkMode, indexOfCommit, readIndex } from "./staging.ts";
import { treeItems } from "./tree-items.ts";
import { contentsOf, Unsavable } from "./walk.ts";

/** What a clone got from its remote, and an export may therefore leave out. */
export interface Given {
  /** Object ids by the full name of a tag. */
  readonly tags: Readonly<Record<string, string>>;
  readonly lfsObjects: readonly string[];
}

/** A worktree of a clone that serves it alone. */
export interface Original {
  readonly top: string;
  readonly gitDir: string;
  readonly url: string;
  readonly baseCommit: string;
  readonly disposable: readonly string[];
  readonly given: Given;
}

/** What came of saving. Unless it is `written`, the bytes that were sent are of no use. */
export type Saving =
  { readonly outcome: "written" } | { readonly outcome: "too_large" | "unsavable"; readonly risks: readonly Risk[] };

/** Sends the export of a checkout to `write`. It changes nothing, and writes to no disk of the checkout's. */
export async function saveCheckout(
  original: Original,
  write: (bytes: Uint8Array) => Promise<void>,
  bytesMax: number,
  signal: AbortSignal,
): Promise<Saving> {
  const { top, gitDir, given } = original;
  let items: Item[] = [];
  try {
    const repository = await openRepository(gitDir, signal);
    const git = gitAt(gitDir, signal, top);
    const floor = await floorOf(repository, original);
    const [position, index] = [await positionOf(repository, given), await readIndex(git)];
    const found = await findingsOf(repository, original, index);
    const state = await gitItems(repository, found, given.lfsObjects);
    const staged = changesBetween(await indexOfCommit(git, position.head), index);
    const base = (await commitOf(git, original.baseCommit)) ?? [];
    const remembered = [base, await rememberedBy(repository, state), await stagedElsewhere(repository, top)].flat();
    items = [...state, ...(await treeItems(repository, top, index, found))];
    const manifest: Manifest = {
      kind: "manifest",
      objectFormat: repository.objectFormat === "sha256" ? "sha256" : "sha1",
      floor,
      ...position,
      remembered: [...new Set(remembered)],
      submodules: found.submodules.map(({ path }) => path),
      places: { tree: top, own: gitDir, common: repository.commonDir },
      risks: found.risks,
    };
    const revisions = [...tipsOf(manifest, staged), ...(floor ? [`^${floor}`] : [])];
    if (await addsToOuterStore(repository, revisions))
      throw new Unsavable([risk("local_data", "the objects in lfs.storage")]);
    const bodyOf = (entry: Entry) => (entry.kind === "file" ? fileOf(manifest, entry) : packOf(repository, revisions));
    const entries = [manifest, { kind: "pack" } as const, ...staged, ...items];
    for await (const piece of writeExport(entries, bodyOf, bytesMax)) await write(piece);

    const after = [await positionOf(repository, given), await readIndex(git)];
    if (!isDeepStrictEqual(after, [position, index])) throw new Unsavable([risk("head_moved")]);
    return { outcome: "written" };
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof TooLarge) return { outcome: "too_large", risks: largest(items) };
    if (error instanceof Unsavable) return { outcome: "unsavable", risks: summarise(error.risks) };
    if (error instanceof GitError) return { outcome: "unsavable", risks: [risk("unknown", "the repository")] };
    throw error;
  }
}

/** The objects that an export must hold, with all that they lead to, but for the history of its floor. */
export function tipsOf({ head, refs, remembered }: Manifest, staged: readonly Staged[]): string[] {
  const blobs = staged
    .flatMap(({ stages }) => stages)
    .filter(({ mode, flags }) => mode !== gitlinkMode && !flags.includes("intent_to_add"));
  return [...new Set([...(head ? [head] : []), ...remembered, ...[...refs, ...blobs].map(({ id }) => id)])];
}

/** HEAD, and the refs that a new clone would not have. */
async function positionOf({ git }: Repository, { tags }: Given): Promise<Pick<Manifest, "head" | "headRef" | "refs">> {
  const latin1 = { encoding: "latin1" } as const;
  const refs = split(await git(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"], latin1))
    .map((row) => row.split(" "))
    .map(([name = "", id = "", target]) => ({ name, id, target: target || null }))
    .filter(({ name, id }) => !name.startsWith("refs/remotes/origin/") && tags[shown(name)] !== id);
  const headRef = await nullIfNo(git(["symbolic-ref", "--quiet", "HEAD"], latin1));
  return { head: await commitOf(git, "HEAD"), headRef, refs };
}

/** The base, or what is left of it on the remote after a forced push. If that cannot be asked, the node will ask. */
async function floorOf(repository: Repository, { url, baseCommit }: Original): Promise<string | null> {
  const base = await commitOf(repository.git, baseCommit);
  if (base === null) return null;
  return withScratch(repository, async (scratch) => {
    const remotes = await askRemotes(repository, scratch, new Map([["origin", url]]));
    if ((await remotes.lacking([base])).length === 0 || remotes.unreachable.size > 0) return base;
    const [tip] = await remotes.bases(null);
    return tip === undefined ? null : nullIfNo(scratch.git(["merge-base", base, tip]));
  }).catch(() => base);
}

/** History is taken as the commits have it, whatever grafts or a shallow fetch make of it. */
function packOf({ git }: Repository, revisions: readonly string[]): Bytes {
  const env = { GIT_SHALLOW_FILE: devNull, GIT_GRAFT_FILE: devNull };
  const flags = ["--quiet", "--stdout", "--revs", "--delta-base-offset", "--no-use-bitmap-index", "--threads=1"];
  return streamGit(withOptions(git, { env }), ["pack-objects", ...flags], lines(revisions));
}

async function* fileOf({ places }: Manifest, { area, path, size }: Extract<Item, { kind: "file" }>): Bytes {
  try {
    yield* contentsOf(under(places[area], path), size);
  } catch (cause) {
    throw new Unsavable([risk("local_data", shown(path))], { cause });
  }
}

/** Where the bulk is: the names at the top of the checkout that hold the most. */
function largest(items: readonly Item[]): Risk[] {
  const sizes = new Map<string, number>();
  for (const item of items) {
    const name = item.area === "tree" ? item.path.replace(/\/.*/s, "/") : "the repository";
    if (item.kind === "file") sizes.set(name, (sizes.get(name) ?? 0) + item.size);
  }
  const ranked = [...sizes].sort(([, a], [, b]) => b - a).slice(0, limits.risksKeptMax);
  return ranked.map(([name]) => risk("local_data", shown(name)));
}
