import { join } from "node:path";
import { namesIn } from "../../../disk.ts";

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

/** The objects in a repository's LFS store. */
export async function lfsObjectsIn(commonDir: string): Promise<string[]> {
  const store = join(commonDir, "lfs/objects");
  const found: string[] = [];
  for (const first of await namesIn(store)) {
    for (const second of await namesIn(join(store, first))) found.push(...(await namesIn(join(store, first, second))));
  }
  return found;
}
