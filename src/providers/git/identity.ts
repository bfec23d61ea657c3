import { stat } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { isUrl } from "./remote.ts";
import { commonDirOf } from "./repository.ts";
import { findGitDir } from "./source.ts";

/** What is the same for a repository by whatever way it is reached. */
interface Identity {
  readonly id: string;
  /** The git directory that its worktrees share, unless it is on a server. */
  readonly commonDir: string | null;
}

/** Null for a path at which this machine has no repository. With `onDisk` false, no path is looked at. */
export async function identityOf(repository: string, onDisk = true): Promise<Identity | null> {
  const path = repository.startsWith("file:///") ? fileURLToPath(repository) : repository;
  if (isUrl(path)) return { id: addressOf(path), commonDir: null };
  const gitDir = onDisk ? await findGitDir(path) : null;
  if (gitDir === null) return null;
  const commonDir = await commonDirOf(gitDir);
  // The same through any link or mount.
  const { dev, ino } = await stat(commonDir, { bigint: true });
  return { id: `${dev}:${ino}`, commonDir };
}

/** A URL less what only says how to get there: `git@host:app.git` is `https://host/app`. */
function addressOf(url: string): string {
  const parsed = url.includes("://") && URL.canParse(url) ? new URL(url) : null;
  const [, host = "", path = url] = parsed
    ? [url, parsed.host, parsed.pathname]
    : (/^(?:[^@/]*@)?([^:/]+):(.*)/.exec(url) ?? []);
  return `${host.toLowerCase()}/${path.replace(/^\/+|(\.git)?\/*$/g, "")}`;
}
