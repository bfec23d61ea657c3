import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { diskFaultOf } from "../causes.ts";
import { hasCode } from "../process/errors.ts";

/** The latest generation seen for each resource. */
interface Generations {
  /** Notes this generation, and returns the highest so far. Unless it `mustLast`, a disk that refuses it is no error. */
  advance(key: string, generation: number, mustLast: boolean): Promise<number>;
  forget(key: string): Promise<void>;
}

/** Generations kept in this directory, or with none in memory. */
export const generationsIn = (directory: string | undefined): Generations =>
  directory === undefined ? inMemory() : onDisk(resolve(directory));

function inMemory(): Generations {
  const highest = new Map<string, number>();
  return {
    async advance(key, generation) {
      const latest = Math.max(generation, highest.get(key) ?? generation);
      highest.set(key, latest);
      return latest;
    },
    forget: async (key) => void highest.delete(key),
  };
}

/** One empty file for each generation. Nothing is overwritten, so processes need no lock. */
function onDisk(directory: string): Generations {
  async function highest(key: string): Promise<number> {
    const names = await readdir(join(directory, key)).catch(ignoreMissing);
    return (names ?? []).reduce((most, name) => Math.max(most, Number(name)) || most, -Infinity);
  }

  async function note(key: string, generation: number): Promise<void> {
    await makeDirectory(join(directory, key));
    // Another call may just have found the resource gone, which leaves nothing to protect.
    await writeFile(join(directory, key, String(generation)), "").catch(ignoreMissing);
  }

  return {
    async advance(key, generation, mustLast) {
      const before = await highest(key);
      if (before >= generation) return before;
      await (mustLast ? note(key, generation) : note(key, generation).catch(ignoreDiskFault));
      return Math.max(generation, await highest(key));
    },
    forget: (key) => rm(join(directory, key), { recursive: true, force: true, maxRetries: 3 }).catch(ignoreDiskFault),
  };
}

/** Node's own recursive `mkdir` reports a read-only disk as ENOENT. */
async function makeDirectory(path: string): Promise<void> {
  await mkdir(path, { mode: 0o700 }).catch(async (error: unknown) => {
    if (hasCode(error, "EEXIST")) return;
    ignoreMissing(error);
    await makeDirectory(dirname(path));
    await mkdir(path, { recursive: true, mode: 0o700 });
  });
}

function ignoreMissing(error: unknown): undefined {
  if (!hasCode(error, "ENOENT")) throw error;
}

function ignoreDiskFault(error: unknown): void {
  if (diskFaultOf(error) === null) throw error;
}
