import { basename, dirname, join, relative, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { exists, isWithin, realPathOf } from "../../../disk.ts";
import { isUrl } from "../remote.ts";
import { commitOf, gitAt } from "../repository.ts";
import { findGitDir } from "../source.ts";
import { isUsable, link, ownLink } from "./links.ts";
import { recordsUnder, type Slot, type WorkspaceRecord } from "./record.ts";
import { relinkSubmodules } from "./submodules.ts";

/** A directory that was at `from` and may now be at `to`. */
type Move = readonly [from: string, to: string];

/** The record with its paths as they are today. If they have changed, git's links are mended and it is stored. */
export async function follow(slot: Slot, stored: WorkspaceRecord, signal: AbortSignal): Promise<WorkspaceRecord> {
  let record = await relocate(slot.directory, stored, signal);
  if (!record.borrowed) {
    record = { ...record, path: slot.checkout };
    const named = await ownLink(slot);
    if (named !== null && !(await isUsable(record.gitDir)) && (await isUsable(named))) {
      // The repository moved alone, and `git worktree repair` has said where to.
      const commonDir = dirname(dirname(named));
      const location = basename(commonDir) === ".git" ? dirname(commonDir) : commonDir;
      record = { ...record, commonDir, gitDir: named, ...(isUrl(record.repository) ? {} : { location }) };
    }
    if (named !== null && basename(named) === basename(record.gitDir) && (await isUsable(record.gitDir))) {
      await link(record.path, record.gitDir);
      await relinkSubmodules(stored, record, signal);
    }
  }
  return isDeepStrictEqual(record, stored) ? stored : slot.write(record);
}

/** Where a source's repository is. If it is not where the source says, a workspace made from it may know. */
export async function whereIs(directory: string, repository: string, signal: AbortSignal): Promise<string> {
  if (isUrl(repository) || (await findGitDir(repository, signal)) !== null) return repository;
  for await (const record of recordsUnder(directory)) {
    if (record.repository !== repository) continue;
    const { location } = await relocate(directory, record, signal);
    if (location !== undefined && (await findGitDir(location, signal)) !== null) return location;
  }
  return repository;
}

/** Finds a record's repository: where it was, or wherever it went along with our directory. */
async function relocate(directory: string, record: WorkspaceRecord, signal: AbortSignal): Promise<WorkspaceRecord> {
  const was = record.directory ?? (record.borrowed ? null : dirname(dirname(record.path)));
  const moves = was === null ? await guessMoves(record.commonDir, directory) : movesBetween(was, directory);
  const place = await realPathOf(record.commonDir);
  const stayed = place === null ? [] : [await after(record, ["/", "/"])];
  const carried: WorkspaceRecord[] = [];
  for (const move of moves.filter(([from]) => isWithin(record.commonDir, from))) {
    const candidate = await after(record, move);
    if (await isUsable(candidate.commonDir)) carried.push(candidate);
  }

  // Our git directory's name is unique, so it is proof, even if the project was copied and the old one is still there.
  for (const candidate of record.borrowed ? [] : [...carried, ...stayed]) {
    if (await isUsable(candidate.gitDir)) return { ...candidate, directory };
  }
  for (const candidate of stayed) if (await isUsable(candidate.commonDir)) return { ...candidate, directory };
  for (const candidate of carried) {
    if ((await commitOf(gitAt(candidate.commonDir, signal), record.head)) !== null) return { ...candidate, directory };
  }
  // It may yet turn up, so where we were is not forgotten.
  return was === null ? record : { ...record, directory: was };
}

/** What may have been moved, if our directory went from `was` to `now`: itself, its parent, and so on. */
function movesBetween(was: string, now: string): Move[] {
  if (was === now) return [];
  const isLast = was === dirname(was) || now === dirname(now);
  return [[was, now], ...(isLast ? [] : movesBetween(dirname(was), dirname(now)))];
}

/** With no word of where our directory was, any vanished directory above the repository may be one that is above us. */
async function guessMoves(commonDir: string, directory: string): Promise<Move[]> {
  const above = (path: string): string[] => (dirname(path) === path ? [] : [path, ...above(dirname(path))]);
  const vanished: string[] = [];
  for (const path of above(dirname(commonDir))) if (!(await exists(path))) vanished.push(path);
  return above(directory).flatMap((to) => vanished.map((from): Move => [from, to]));
}

async function after(record: WorkspaceRecord, [from, to]: Move): Promise<WorkspaceRecord> {
  const carry = async (path: string) => {
    const next = isWithin(path, from) ? join(to, relative(from, path)) : path;
    return (await realPathOf(next)) ?? next;
  };
  const commonDir = await carry(record.commonDir);
  const gitDir = join(commonDir, relative(record.commonDir, record.gitDir));
  const path = record.borrowed ? await carry(record.path) : record.path;
  const isLocal = !isUrl(record.repository) && commonDir !== record.commonDir;
  const location = isLocal ? { location: await carry(resolve(record.location ?? record.repository)) } : {};
  return { ...record, ...location, commonDir, gitDir, path };
}
