import { once } from "node:events";
import { readFileSync } from "node:fs";
import { mkdtemp, open, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { hasCode, orNull } from "../process/errors.ts";
import { type Account, provideDirectory, spawnAs } from "./account.ts";
import type { Binaries } from "./binaries.ts";
import { complaint, EmbeddedPostgresError } from "./error.ts";

/** A database's files, and the means to run it. */
export interface Cluster {
  /** Holds `data`, the log, and our own records. */
  readonly directory: string;
  readonly binaries: Binaries;
  readonly account: Account;
}

/** The role that owns everything. Whoever can reach the socket is trusted. */
export const superuser = "moorline";

/** What Postgres calls its data directory. */
export const dataOf = (directory: string): string => join(directory, "data");

/** The major version that made the data, or null if there is none yet. */
export function dataVersion(directory: string): number | null {
  try {
    return Number(readFileSync(join(dataOf(directory), "PG_VERSION"), "utf8"));
  } catch (error) {
    if (hasCode(error, "ENOENT")) return null;
    throw error;
  }
}

/** Makes the data beside its place and then moves it there, so that a crash leaves all of it or none. */
export async function initialize({ directory, binaries, account }: Cluster): Promise<void> {
  const prefix = "initdb-";
  for (const name of await readdir(directory)) {
    // An orphaned initdb may still be writing there. It harms nothing.
    if (name.startsWith(prefix)) await rm(join(directory, name), { recursive: true }).catch(() => {});
  }
  const draft = await mkdtemp(join(directory, prefix));
  provideDirectory(account, draft);
  const options = [`--username=${superuser}`, "--auth=trust", "--encoding=UTF8", "--locale=C", `--pgdata=${draft}`];
  const initdb = spawnAs(account, [join(binaries.directory, "initdb"), ...options], ["ignore", "ignore", "pipe"]);
  const [errors, [code]] = await Promise.all([initdb.stderr ? text(initdb.stderr) : "", once(initdb, "exit")]);
  if (code !== 0) {
    throw new EmbeddedPostgresError(
      `Postgres could not make a database in ${directory} (${complaint(errors)}); correct that, or use another data directory.`,
    );
  }
  await rename(draft, dataOf(directory));
  const handle = await open(directory);
  await handle.sync().finally(() => handle.close());
}

/** What a running server, or one that crashed, wrote about itself. */
interface PidFile {
  readonly pid: number;
  readonly data: string;
  readonly socketDirectory: string;
  readonly ready: boolean;
}

/** Where that is written. */
export const pidFileOf = (directory: string): string => join(dataOf(directory), "postmaster.pid");

/** Reads it. Lines that are not yet written come back empty. */
export function readPidFile(directory: string): PidFile | null {
  const lines = orNull(() => readFileSync(pidFileOf(directory), "utf8"))?.split("\n");
  if (!lines) return null;
  const [pid, data = "", , , socketDirectory = "", , , status = ""] = lines;
  return { pid: Number(pid), data, socketDirectory, ready: status.trim() === "ready" };
}
