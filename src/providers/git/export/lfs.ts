import { join, resolve } from "node:path";
import { isWithin, namesIn } from "../../../disk.ts";
import type { Repository } from "../repository.ts";
import { lines, nullIfNo } from "../run.ts";

/** The path of an object under a git directory. */
export function lfsPath(id: string): string {
  return `lfs/objects/${id.slice(0, 2)}/${id.slice(2, 4)}/${id}`;
}

export const lfsObject: RegExp = /^lfs\/objects\/[\da-f]{2}\/[\da-f]{2}\/([\da-f]{64})$/;

export function pointerTo(id: string, size: number): string {
  return `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize ${size}\n`;
}

/** What a pointer points to, or null if the text is not one. */
export function readPointer(text: string): { id: string; size: number } | null {
  const [, id, size] = /^version \S+\noid sha256:([\da-f]{64})\nsize (\d+)\n$/.exec(text) ?? [];
  return id === undefined ? null : { id, size: Number(size) };
}

/** Whether commits add LFS files while `lfs.storage` keeps their objects outside the repository, and so out of an export. */
export async function addsToOuterStore({ git, commonDir }: Repository, revisions: readonly string[]): Promise<boolean> {
  const store = await nullIfNo(git(["config", "--type=path", "lfs.storage"]));
  if (store === null || isWithin(resolve(commonDir, store), commonDir)) return false;
  const search = ["log", "-1", "--format=%H", "--no-patch", "--text", "--no-textconv", "-G^oid sha256:", "--stdin"];
  return (await git(search, { input: lines(revisions) })) !== "";
}

/** The objects in a repository's LFS store. */
export async function lfsObjectsIn(commonDir: string): Promise<string[]> {
  const store = join(commonDir, "lfs/objects");
  const found: string[] = [];
  for (const first of await namesIn(store)) {
    for (const second of await namesIn(join(store, first))) found.push(...(await namesIn(join(store, first, second))));
  }
  return found;
}
