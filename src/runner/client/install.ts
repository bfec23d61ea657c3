import { createHash, randomUUID } from "node:crypto";
import { readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { runnerLimits } from "../../limits.ts";
import { list, makeDirectory } from "../state/files.ts";

/** The program, as one file. */
interface ProgramFile {
  /** The SHA-256 of its bytes. */
  readonly digest: string;
  readonly bytes: () => Uint8Array;
}

/** Makes sure that `folder` has the program, whole, and gives its path. Any number of processes may do so at once. */
export async function install({ digest, bytes }: ProgramFile, folder: string): Promise<string> {
  const path = join(folder, `${digest}.cjs`);
  const found = await readFile(path).catch(() => null);
  if (found && createHash("sha256").update(found).digest("hex") === digest) {
    await utimes(path, new Date(), new Date()).catch(() => {});
    return path;
  }
  makeDirectory(folder);
  await removeUnused(folder);
  // It needs no flush: what a crash has damaged fails the check above.
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, bytes(), { mode: 0o600 });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  return path;
}

async function removeUnused(folder: string): Promise<void> {
  for (const name of list(folder).filter((each) => /^[0-9a-f]{64}\.cjs/.test(each))) {
    const usedAt = (await stat(join(folder, name)).catch(() => null))?.mtimeMs ?? Infinity;
    if (usedAt < Date.now() - runnerLimits.programKeptMs) await rm(join(folder, name), { force: true });
  }
}
