import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { namesIn, realPathOf, statOf } from "../../../disk.ts";
import type { Repository } from "../repository.ts";
import type { WorkspaceRecord } from "../storage/record.ts";
import { type Fate, fateOf, outlasts } from "./fate.ts";
import type { Leave } from "./strays.ts";

/** The SHA-256 of a regular file, or null for anything else. */
async function digestOf(file: string): Promise<string | null> {
  if (!(await statOf(file))?.isFile()) return null;
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}

/**
 * Knows the files that were copied into a checkout, and are as they were. An original that has changed since has
 * taken its copy's place. One that has gone, or now leads to no file that would stay, leaves the copy as the only one.
 */
export function unchangedCopies(record: WorkspaceRecord, fate: Fate): Leave["isCopy"] {
  const { copies = [], path: top, location, repository } = record;
  const digests = new Map(copies.map(({ path, digest }) => [join(top, path), digest]));
  return async (file) => {
    if (!digests.has(file) || digests.get(file) !== (await digestOf(file))) return false;
    const original = await realPathOf(join(location ?? repository, relative(top, file)));
    return original !== null && (await statOf(original))?.isFile() === true && outlasts(fate, original);
  };
}

/** With no record of what was copied, a copy is a file that the primary checkout has at the same path. */
export function sameAsPrimary(repository: Repository, top: string): Leave["isCopy"] {
  const { gitDir, commonDir } = repository;
  if (gitDir === commonDir || basename(commonDir) !== ".git") return async () => false;
  return (file) => isDuplicate(file, join(dirname(commonDir), relative(top, file)), fateOf(repository, top));
}

/** Whether every byte at `path`, a file or a tree, is also at `original` and would stay there. A link has none. */
export async function isDuplicate(path: string, original: string, fate: Fate): Promise<boolean> {
  const stats = await statOf(path);
  if (stats === null) return false;
  if (stats.isSymbolicLink()) return true;
  if (stats.isDirectory()) {
    for (const name of await namesIn(path)) {
      if (!(await isDuplicate(join(path, name), join(original, name), fate))) return false;
    }
    return true;
  }
  const real = await realPathOf(original);
  if (!stats.isFile() || real === null || !(await outlasts(fate, real))) return false;
  return (await statOf(real))?.size === stats.size && (await digestOf(path)) === (await digestOf(real));
}
