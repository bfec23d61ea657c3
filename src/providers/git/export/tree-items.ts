import { createHash } from "node:crypto";
import { join } from "node:path";
import { statOf } from "../../../disk.ts";
import { enclosing } from "../inspection/disposable.ts";
import { gitAt, type Repository } from "../repository.ts";
import { split } from "../run.ts";
import type { Findings } from "./findings.ts";
import { type Item, type Stage, shown, under } from "./format.ts";
import { lfsPath, pointerTo } from "./lfs.ts";
import { gitlinkMode, type Index, linkMode, settled } from "./staging.ts";
import { contentsOf, listItems } from "./walk.ts";

type File = Extract<Item, { kind: "file" }>;

/** The mode of a tracked file that has no item. */
export function usualMode({ mode }: Stage): number {
  return mode === "100755" ? 0o755 : 0o644;
}

/** How a work tree differs from its index, byte for byte. No filter, attribute or cached time has a say. */
export async function treeItems(repository: Repository, top: string, index: Index, found: Findings): Promise<Item[]> {
  const { gitDir, signal } = repository;
  const others = ["ls-files", "--others", "--exclude-standard", "-z"];
  const untracked = new Set(split(await gitAt(gitDir, signal, top)(others, { encoding: "latin1" }), "\0"));
  const tracked = new Set([...index.keys()].flatMap((path) => [path, ...parentsOf(path)]));
  const submodules = new Set(found.submodules.map(({ path }) => path));
  const present = new Set(submodules);
  // Names that are not UTF-8 can read alike, so a verdict on one of them is not believed.
  const verdictOn = (path: string) =>
    shown(path).includes("\ufffd") ? null : found.spared.get(join(top, shown(path)));

  async function refine(item: Item): Promise<Item | null> {
    const stage = settled(index, item.path);
    if (item.kind !== "directory" || stage?.mode === gitlinkMode) present.add(item.path);
    if (item.kind !== "file" && item.kind !== "link") return item;
    if (item.kind === "link" && stage?.mode === linkMode) {
      const blob = blobHash(repository, item.target.length).update(item.target, "latin1");
      if (blob.digest("hex") === stage.id) return null;
    }
    if (item.kind === "file" && stage?.mode.startsWith("100")) {
      const { area, path, mode } = item;
      const source = await sourceOf(repository, top, item, stage.id);
      if (source === "blob" && mode === usualMode(stage)) return null;
      if (source !== null) return { kind: "tracked", area, path, mode, lfs: source === "lfs" };
    }
    if (verdictOn(item.path) === "clean") return { ...item, standing: "clean" };
    return index.has(item.path) || enclosing(untracked, item.path) ? item : { ...item, standing: "ignored" };
  }

  const isLeftOut = (path: string) =>
    path === ".git" || submodules.has(path) || (verdictOn(path) === "disposable" && !tracked.has(path));
  const items = await listItems({ area: "tree", root: top, signal, isLeftOut, refine });
  const absent = [...index.keys()].filter((path) => !present.has(path));
  return [...items, ...absent.map((path) => ({ kind: "absent", area: "tree", path }) as const)];
}

/** The directories above a path, outermost first. */
export function parentsOf(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index));
}

function blobHash({ objectFormat }: Repository, size: number) {
  return createHash(objectFormat).update(`blob ${size}\0`);
}

/** Where else the file's bytes are, if anywhere. */
async function sourceOf(repository: Repository, top: string, file: File, blob: string): Promise<"blob" | "lfs" | null> {
  const hashed = async (hash: ReturnType<typeof createHash>) => {
    for await (const piece of contentsOf(under(top, file.path), file.size)) hash.update(piece);
    return hash.digest("hex");
  };
  if ((await hashed(blobHash(repository, file.size))) === blob) return "blob";
  const id = await hashed(createHash("sha256"));
  const pointer = pointerTo(id, file.size);
  if (blobHash(repository, pointer.length).update(pointer).digest("hex") !== blob) return null;
  return (await statOf(join(repository.commonDir, lfsPath(id))))?.size === file.size ? "lfs" : null;
}
