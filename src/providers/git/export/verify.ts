import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { namesIn } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Saved } from "../../../machines/workspace/saved.ts";
import { WorkspaceError } from "../../provider.ts";
import { askRemotes } from "../inspection/remotes.ts";
import { isHeld, noCommit, typesOf } from "../repository.ts";
import { lines, split } from "../run.ts";
import { type Area, damaged, type Manifest, shown } from "./format.ts";
import { baseLost, refused } from "./objects.ts";
import { measured, type Opened, type Opening, withOpened } from "./opened.ts";
import { tipsOf } from "./save.ts";
import { parentsOf } from "./tree-items.ts";

/**
 * Reads an export back, and answers only if it can be restored from itself and the history of `baseCommit`, which the
 * source's remote has now. Until then the sandbox has the only copy.
 */
export function verifyExport(opening: Opening & Pick<Saved, "blob" | "baseCommit">): Promise<Saved> {
  const { blob, baseCommit } = opening;
  let bytes: ReturnType<typeof measured> | undefined;
  const read = () => (bytes ??= measured(opening.read()));
  return withOpened({ ...opening, read }, async (opened) => {
    // Before anything more is fetched, while the scratch has no other pack that could stand in for the export's.
    const packed = await packedIn(opened);
    await checkPaths(opened);
    await checkRefs(opened).catch(refused("its refs"));
    await checkObjects(opened, packed).catch(refused("its history"));
    await checkFloor(opened, baseCommit);
    const { manifest } = opened;
    return { blob, ...read().total(), head: manifest.head ?? noCommit, branch: branchOf(manifest), baseCommit };
  });
}

/** The branch that HEAD is on, as it is shown. */
function branchOf({ headRef }: Manifest): string | null {
  return headRef && shown(headRef.replace(/^refs\/heads\//, "")).slice(0, limits.lineCharsMax);
}

async function packedIn({ scratch }: Opened): Promise<Set<string>> {
  const directory = join(scratch.path, "objects/pack");
  const ids = new Set<string>();
  for (const name of (await namesIn(directory)).filter((it) => it.endsWith(".idx"))) {
    const input = await readFile(join(directory, name), "latin1");
    for (const row of split(await scratch.git(["show-index"], { input, encoding: "latin1" })))
      ids.add(row.split(" ")[1] ?? "");
  }
  return ids;
}

/** Nothing may be in two items, or below what is not a directory. */
async function checkPaths({ items, index }: Opened): Promise<void> {
  const kinds: Record<Area, Map<string, string>> = {
    tree: new Map([[".git", "file"]]),
    own: new Map(),
    common: new Map(),
  };
  const absent = new Set<string>();
  const isReachable = (area: Area, path: string) => parentsOf(path).every((it) => kinds[area].get(it) === "directory");
  for await (const { item } of items) {
    const { area, path, kind } = item;
    if (kind === "absent") absent.add(path);
    else if (kinds[area].has(path) || !isReachable(area, path)) throw damaged("two of its files have one path");
    else kinds[area].set(path, kind);
  }
  if (index.has(".git") || [...index.keys()].some((path) => !absent.has(path) && !isReachable("tree", path))) {
    throw damaged("a tracked file has no directory");
  }
}

async function checkRefs({ manifest: { head, headRef, refs }, scratch: { git } }: Opened): Promise<void> {
  const tip = headRef === null ? head : (refs.find(({ name }) => name === headRef)?.id ?? null);
  const isCommit = head === null ? headRef !== null : (await typesOf(git, [head])).get(head) === "commit";
  if (!isCommit || (tip !== head && headRef?.startsWith("refs/heads/"))) throw damaged("its HEAD is not sound");
  const names = new Set(refs.map(({ name }) => name));
  const clashes = [...names].some((name) => parentsOf(name).some((parent) => names.has(parent)));
  if (clashes || names.size < refs.length) throw damaged("two of its refs have one name");
}

/** The clone also has branches that may be deleted tomorrow, so being able to read an object proves nothing. */
async function checkObjects({ manifest, staged, scratch: { git } }: Opened, packed: Set<string>): Promise<void> {
  const list = async (revisions: string[]) =>
    split(await git(["rev-list", "--objects", "--no-object-names", "--stdin"], { input: lines(revisions) }));
  const { floor } = manifest;
  const needed = await list([...tipsOf(manifest, staged), ...(floor ? [`^${floor}`] : [])]);
  const elsewhere = needed.filter((id) => !packed.has(id));
  if (elsewhere.length === 0) return;
  const history = new Set(floor ? await list([floor]) : []);
  if (!elsewhere.every((id) => history.has(id))) throw damaged("it lacks some of its history");
}

async function checkFloor({ manifest: { floor }, clone, scratch, url }: Opened, baseCommit: string): Promise<void> {
  if (floor === null) return;
  if (!(await isHeld(scratch.git, floor, [baseCommit]))) throw damaged("it leaves out more than its base");
  const remotes = await askRemotes(clone, scratch, new Map([["origin", url]]));
  if ((await remotes.lacking([floor])).length === 0) return;
  throw remotes.unreachable.size > 0 ? new WorkspaceError("remote_incomplete") : baseLost(floor);
}
