import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { limits } from "../../../limits.ts";
import type { Saved } from "../../../machines/workspace/saved.ts";
import type { Diff } from "../../../machines/workspace/storage.ts";
import type { BoundRequest } from "../../provider.ts";
import { askRemotes } from "../inspection/remotes.ts";
import { assemble } from "../patch/pieces.ts";
import { render } from "../patch/render.ts";
import { nullIfNo } from "../run.ts";
import { collect } from "./bytes.ts";
import { type Bytes, type Item, type Stage, shown } from "./format.ts";
import { measured, type Opened, type Opening, withOpened } from "./opened.ts";
import { gitlinkMode, type Index, linkMode, settled, writeIndex } from "./staging.ts";
import { parentsOf } from "./tree-items.ts";

/** An export's whole change against its base, committed or not. Ignored files are no part of it. */
export function diffExport(opening: Opening<BoundRequest> & { readonly saved: Saved }): Promise<Diff> {
  const { request, saved } = opening;
  return withOpened({ ...opening, read: () => measured(opening.read(), saved) }, async (opened) => {
    const { scratch, manifest } = opened;
    const { files, written, unread } = await stageAll(opened);
    await writeIndex(scratch.path, manifest.objectFormat, files);
    for (const path of await filteredAmong(opened, written)) {
      unread.add(path);
      const stage = settled(opened.index, path);
      if (stage === undefined) files.delete(path);
      else files.set(path, [{ ...stage, flags: [] }]);
    }
    await writeIndex(scratch.path, manifest.objectFormat, files);
    const base = await forkPoint(opened, request.source.baseRef, saved.baseCommit);
    const pieces = await render(scratch, scratch.git, base, "");
    const lacking = Array.from(unread, (path) => ({ name: shown(path), text: null }));
    return { binding: request.binding, base, ...assemble([...pieces, ...lacking]) };
  });
}

/** The index that `git add --all` would make, the paths that it took from files, and those that it could not. */
async function stageAll({ items, index, manifest, scratch }: Opened) {
  const changes = new Map<string, Pick<Stage, "mode" | "id"> | null>();
  const unread = new Set<string>();
  const blobs: string[] = [];
  let room: number = limits.comparedBytesMax;

  async function take(item: Extract<Item, { kind: "file" | "link" }>, body: Bytes): Promise<void> {
    const bytes = item.kind === "link" ? Buffer.from(item.target, "latin1") : await collect(body);
    room -= bytes.length;
    const id = createHash(manifest.objectFormat).update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
    blobs.push(`blob\ndata ${bytes.length}\n${bytes.toString("latin1")}\n`);
    changes.set(item.path, { mode: item.kind === "link" ? linkMode : modeOf(item.mode), id });
  }

  for await (const { item, body } of items) {
    const { area, kind, path } = item;
    if (area !== "tree" || kind === "directory" || ("standing" in item && item.standing !== "changed")) continue;
    const stage = settled(index, path);
    const submodule = parentsOf(path).find((it) => settled(index, it)?.mode === gitlinkMode);
    const inner = submodule ?? /^(.*?)\/\.git(\/|$)/s.exec(path)?.[1];
    if (inner !== undefined) unread.add(`${inner}/`);
    else if (kind === "absent" && !stage?.flags.includes("skip_worktree")) changes.set(path, null);
    else if (kind === "tracked" && stage) changes.set(path, { ...stage, mode: modeOf(item.mode) });
    else if (kind === "file" && item.size > room) unread.add(path);
    else if (kind === "file" || kind === "link") await take(item, body);
  }
  await scratch.git(["fast-import", "--quiet"], { input: blobs.join(""), encoding: "latin1" });

  const files: Index = new Map();
  const isInner = (path: string) => parentsOf(path).some((it) => unread.has(`${it}/`));
  for (const path of new Set([...index.keys(), ...changes.keys()])) {
    const entry = changes.has(path) && (index.has(path) || !isInner(path)) ? changes.get(path) : settled(index, path);
    if (entry) files.set(path, [{ mode: entry.mode, id: entry.id, stage: 0, flags: [] }]);
  }
  const written = [...files].filter(([path, [entry]]) => changes.has(path) && entry?.id !== settled(index, path)?.id);
  return { files, unread, written: written.map(([path]) => path) };
}

const modeOf = (mode: number) => (mode & 0o100 ? "100755" : "100644");

/** The files that git would store as something else. To show them as they are would give away what git-crypt hides. */
async function filteredAmong({ scratch: { git, path } }: Opened, paths: readonly string[]): Promise<string[]> {
  // A scratch turns every filter off, which would hide the answer. This command runs none.
  const file = join(path, "info/attributes");
  const before = await readFile(file);
  await writeFile(file, "");
  const input = paths.map((it) => `${it}\0`).join("");
  const listed = await git(["check-attr", "--cached", "-z", "--stdin", "filter"], { input, encoding: "latin1" });
  await writeFile(file, before);
  return Array.from(listed.matchAll(/([^\0]+)\0filter\0(?:lfs|git-crypt[^\0]*)\0/g), ([, name = ""]) => name);
}

/** Where the work parts from its base. What it has since merged in from the base, or been rebased on, is not its own. */
async function forkPoint({ clone, scratch, url, manifest }: Opened, baseRef: string | null, baseCommit: string) {
  if (manifest.head === null) return baseCommit;
  const remotes = await askRemotes(clone, scratch, new Map([["origin", url]]));
  const tips = await remotes.bases(baseRef?.trim() && baseRef !== "HEAD" ? baseRef : null);
  const fork = await nullIfNo(scratch.git(["merge-base", manifest.head, baseCommit, ...tips]));
  // Once the work is merged, the base has all of it.
  return fork === null || (fork === manifest.head && tips.length > 0) ? baseCommit : fork;
}
