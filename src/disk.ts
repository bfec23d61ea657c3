import type { Stats } from "node:fs";
import { chmod, lstat, mkdir, open, readdir, readFile, realpath, rename, rm } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { hasCode } from "./process/errors.ts";

/** Only a missing path gives `fallback`. One that cannot be read is not thereby empty. */
async function unlessMissing<A>(attempt: Promise<A>, fallback: A): Promise<A> {
  try {
    return await attempt;
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR")) return fallback;
    throw error;
  }
}

/** What is at `path` itself, not where it may link to. */
export function statOf(path: string): Promise<Stats | null> {
  return unlessMissing<Stats | null>(lstat(path), null);
}

/** Whether anything is at `path`, even a broken link. */
export async function exists(path: string): Promise<boolean> {
  return (await statOf(path)) !== null;
}

/** `path` with its links resolved, or null if nothing is there. */
export function realPathOf(path: string): Promise<string | null> {
  return unlessMissing<string | null>(realpath(path), null);
}

/** Whether `path` is missing, or an empty directory. */
export async function isVacant(path: string): Promise<boolean> {
  const stats = await statOf(path);
  return stats === null || (stats.isDirectory() && (await namesIn(path)).length === 0);
}

/** The names in a directory; none if it is missing. */
export function namesIn(path: string): Promise<string[]> {
  return unlessMissing(readdir(path), []);
}

/** A regular file's text, or null. Anything else, such as a pipe, could block for ever. */
export async function textOf(path: string): Promise<string | null> {
  return (await statOf(path))?.isFile() ? readFile(path, "utf8") : null;
}

/** Whether `path` is `directory` or lies under it. */
export function isWithin(path: string, directory: string): boolean {
  return `${path}${sep}`.startsWith(`${directory}${sep}`);
}

/** Makes a directory and those above it. Node's `recursive` reports a full or read-only disk as ENOENT. */
export async function makeDirectory(path: string): Promise<void> {
  const make = () =>
    mkdir(path).catch((error: unknown) => {
      if (!hasCode(error, "EEXIST")) throw error;
    });
  await make().catch(async (error: unknown) => {
    if (!hasCode(error, "ENOENT")) throw error;
    await makeDirectory(dirname(path));
    await make();
  });
}

/** Replaces a file so that a crash leaves the old text or the new. The caller keeps other writers out. */
export async function writeDurably(path: string, text: string): Promise<void> {
  await makeDirectory(dirname(path));
  await flush(`${path}.new`, "w", text);
  await rename(`${path}.new`, path);
  await flush(dirname(path), "r");
}

async function flush(path: string, flags: string, text?: string): Promise<void> {
  const file = await open(path, flags);
  try {
    if (text !== undefined) await file.writeFile(text);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Deletes a file, if there is one. */
export function deleteFile(path: string): Promise<void> {
  return unlessMissing(rm(path), undefined);
}

/** Deletes a tree, read-only directories too, and follows no link out of it. */
export async function deleteTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch {
    await makeWritable(path);
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Some tools, such as Go's, leave read-only directories behind. */
async function makeWritable(path: string): Promise<void> {
  if (!(await statOf(path))?.isDirectory()) return;
  await unlessMissing(chmod(path, 0o700), undefined);
  for (const name of await namesIn(path)) await makeWritable(join(path, name));
}
