import { stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ownerOf, workParts } from "../data-dir/annex.ts";
import { exists, isWithin } from "../disk.ts";
import { defaultDataDir, paths } from "./data-dir.ts";

/** Another user could leave a data directory in `/tmp`, and be sent our commands and what is in them. */
async function isOurs(dataDir: string): Promise<boolean> {
  const identity = await stat(paths.identity(dataDir)).catch(() => null);
  return identity !== null && identity.uid === process.getuid?.();
}

/**
 * The nearest data directory above the working directory, or the one whose checkout or sandbox that is. Null if there
 * is none, or if the working directory has its own.
 */
export async function findDataDir(): Promise<string | null> {
  try {
    const cwd = process.cwd();
    if (await exists(defaultDataDir)) return null;
    for (let directory = cwd; directory !== dirname(directory); ) {
      const below = directory;
      directory = dirname(directory);
      const isWork = workParts.some((part) => isWithin(below, join(directory, part)));
      const holder = isWork ? [(await ownerOf(directory)) ?? directory] : [];
      for (const dataDir of [...holder, join(directory, defaultDataDir)]) if (await isOurs(dataDir)) return dataDir;
    }
    return null;
  } catch {
    // What cannot be read is no supervisor of ours.
    return null;
  }
}
