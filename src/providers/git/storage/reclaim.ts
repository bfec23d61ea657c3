import { lstat, readdir, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { deleteTree, makeDirectory, realPathOf, statOf } from "../../../disk.ts";
import type { Reclaimed, Risk } from "../../../machines/workspace/storage.ts";
import { hasCode } from "../../../process/errors.ts";
import type { BoundRequest } from "../../provider.ts";
import { contentRisks } from "../inspection/contents.ts";
import { toPatterns } from "../inspection/disposable.ts";
import { fateOf } from "../inspection/fate.ts";
import type { Spared } from "../inspection/fingerprint.ts";
import { personsLock } from "../inspection/git-dir.ts";
import { processRisks } from "../inspection/processes.ts";
import { risk } from "../inspection/risk.ts";
import { openRepository } from "../repository.ts";
import { withScratch } from "../scratch.ts";
import { isAttached } from "./links.ts";
import { refuseIfLate, type Term } from "./lock.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** Deletes the paths that an inspection finds disposable. It has the workspace's turn throughout, so no run starts. */
export async function reclaim(
  slot: Slot,
  record: WorkspaceRecord | null,
  { source }: BoundRequest,
  term: Term,
): Promise<Reclaimed> {
  const { binding, staging } = slot;
  const nothing = (risks: Risk[]) => ({ binding, paths: 0, bytes: 0, risks });
  if (record?.borrowed) return nothing([risk("primary_checkout", record.path)]);
  if (record?.state !== "ready" || !(await isAttached(record, term.signal))) return nothing([risk("unknown")]);
  const objections = async () => [...(await personsLock(record.gitDir)), ...(await processRisks(record.path))];

  // Before the look and after it, so that a process which writes and exits meanwhile is seen one way or the other.
  const before = await objections();
  if (before.length > 0) return nothing(before);
  const disposable = await disposablePaths(record, source.disposable, term.signal);
  const after = await objections();
  if (after.length > 0) return nothing(after);

  // Each leaves in one step. Half of a cache, without its tag, would look like work.
  await deleteTree(staging);
  await makeDirectory(staging);
  let paths = 0;
  for (const path of disposable) {
    refuseIfLate(term);
    if (await moveOut(path, join(staging, String(paths)))) paths++;
  }
  const bytes = await sizeOf(Buffer.from(staging));
  await deleteTree(staging);
  return { binding, paths, bytes };
}

async function disposablePaths({ gitDir, path: top }: WorkspaceRecord, globs: readonly string[], signal: AbortSignal) {
  const repository = await openRepository(gitDir, signal);
  const spared: Spared = new Map();
  const leave = { patterns: toPatterns(globs), isCopy: async () => false };
  const place = { ...leave, top, fate: fateOf(repository, top), depth: 0, spared };
  await withScratch(repository, (scratch) => contentRisks(repository, scratch, place));
  // A name that is not UTF-8 was not read faithfully, and could be another file's.
  return [...spared].flatMap(([path, why]) => (why === "disposable" && !path.includes("\ufffd") ? path : [])).sort();
}

/** A link frees nothing, and a mounted file system is not ours to empty. Nothing is reached through a link either. */
async function moveOut(path: string, to: string): Promise<boolean> {
  const stats = await statOf(path);
  if (stats === null || stats.isSymbolicLink() || (await realPathOf(dirname(path))) !== dirname(path)) return false;
  try {
    await rename(path, to);
    return true;
  } catch (error) {
    if (hasCode(error, "EBUSY", "EXDEV", "EACCES", "EPERM")) return false;
    throw error;
  }
}

/** What cannot be read is deleted uncounted. */
async function sizeOf(path: Buffer): Promise<number> {
  const stats = await lstat(path).catch(() => null);
  if (!stats?.isDirectory()) return stats?.isFile() ? stats.size : 0;
  const names = await readdir(path, "buffer").catch(() => []);
  const sizes = await Promise.all(names.map((name) => sizeOf(Buffer.concat([path, Buffer.from("/"), name]))));
  return sizes.reduce((sum, size) => sum + size, 0);
}
