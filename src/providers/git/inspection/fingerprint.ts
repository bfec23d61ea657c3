import { createHash } from "node:crypto";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { propertyOf } from "../../../causes.ts";
import { gitAt } from "../repository.ts";

/** Absolute paths that hold no work: tracked files that are as the index has them, and what can be made again. */
export type Spared = Map<string, "clean" | "disposable">;

/** Files of a git directory that change without any work being done. What is staged shows in other ways. */
const bookkeeping = /^(index(\.lock)?|sharedindex\.\w+|FETCH_HEAD|gitdir|locked(\.new)?|fsmonitor--daemon.*)$/;

/** What a removal deletes. */
interface Doomed {
  readonly top: string;
  readonly gitDir: string | null;
  readonly head: string;
}

/**
 * A digest of all that is in a checkout and its git directory, less what is `spared`. It starts from the file system
 * rather than from the risks, so it also covers what git cannot read, and what a list cut short leaves out.
 */
export async function fingerprint({ top, gitDir, head }: Doomed, spared: Spared, signal: AbortSignal): Promise<string> {
  // Paths are kept in latin1, which carries a name that is not UTF-8.
  async function visit(path: string): Promise<string> {
    signal.throwIfAborted();
    const bytes = Buffer.from(path, "latin1");
    const verdict = spared.get(bytes.toString());
    if (verdict !== undefined) return verdict === "clean" ? verdict : "";
    try {
      const stats = await lstat(bytes, { bigint: true });
      // Unlike the time of modification, the time of change cannot be set back.
      if (!stats.isDirectory()) return [stats.mode, stats.size, stats.mtimeNs, stats.ctimeNs].join();
      const names = (await readdir(bytes, "latin1")).sort();
      const isGitDir = names.includes("HEAD") && (names.includes("commondir") || names.includes("objects"));
      const wanted = isGitDir ? names.filter((name) => !bookkeeping.test(name)) : names;
      const found = await Promise.all(wanted.map(async (name) => [name, await visit(join(path, name))]));
      const held = found.filter(([, state]) => state !== "");
      return held.length === 0 ? "" : hash(held);
    } catch (error) {
      signal.throwIfAborted();
      const code = String(propertyOf(error, "code"));
      return code === "ENOENT" ? "" : code;
    }
  }

  const tree = (path: string) => visit(Buffer.from(path).toString("latin1"));
  const staged = (path: string) => gitAt(path, signal)(["ls-files", "--stage", "-z"], { encoding: "latin1" });
  const own = gitDir === null ? [] : [tree(gitDir), staged(gitDir).catch(() => signal.throwIfAborted())];
  return hash([head, ...(await Promise.all([tree(top), ...own]))]);
}

function hash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}
