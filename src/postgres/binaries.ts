import { execFile } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { orNull } from "../process/errors.ts";
import { EmbeddedPostgresError } from "./error.ts";

/** A directory that holds `postgres` and `initdb`. */
export interface Binaries {
  readonly directory: string;
  readonly major: number;
}

const oldestMajor = 15;

/** The first usable server on this machine. Existing data can be read only by the `major` version that made it. */
export async function findBinaries(major: number | null): Promise<Binaries> {
  const chosen = process.env.MOORLINE_POSTGRES_BIN;
  const others = new Set<number>();
  for (const candidate of chosen ? [resolve(chosen)] : usualPlaces()) {
    const binaries = await examine(candidate);
    if (!binaries) continue;
    if (major === null ? binaries.major >= oldestMajor : binaries.major === major) return binaries;
    others.add(binaries.major);
  }
  const found = others.size === 0 ? "none" : `only ${[...others].join(" and ")}`;
  const where = chosen ? `MOORLINE_POSTGRES_BIN (${chosen})` : "this machine";
  throw new EmbeddedPostgresError(
    major === null
      ? `A Postgres server of version ${oldestMajor} or newer is needed, and ${where} has ${found}; install one (apt install postgresql, or brew install postgresql@17), point MOORLINE_POSTGRES_BIN at its bin directory, or pass a database URL.`
      : `The data was made by Postgres ${major}, and ${where} has ${found}; point MOORLINE_POSTGRES_BIN at the bin directory of Postgres ${major}, or convert the data with pg_upgrade.`,
  );
}

function usualPlaces(): string[] {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return [
    ...(process.env.PATH ?? "").split(delimiter).filter(Boolean),
    ...versions("/usr/lib/postgresql", ""),
    ...versions("/usr", "pgsql-"),
    ...versions("/opt/homebrew/opt", "postgresql"),
    ...versions("/usr/local/opt", "postgresql"),
    ...versions("/Applications/Postgres.app/Contents/Versions", ""),
    join(cache, "moorline/postgres/bin"),
  ];
}

/** The bin directories of versions installed side by side, newest first. */
function versions(parent: string, prefix: string): string[] {
  return (orNull(() => readdirSync(parent)) ?? [])
    .filter((name) => name.startsWith(prefix))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .map((name) => join(parent, name, "bin"));
}

async function examine(candidate: string): Promise<Binaries | null> {
  try {
    // A link on PATH often stands for `postgres` alone.
    const directory = dirname(realpathSync(join(candidate, "postgres")));
    if (!existsSync(join(directory, "initdb"))) return null;
    const { stdout } = await promisify(execFile)(join(directory, "postgres"), ["--version"]);
    const major = /\) (\d+)/.exec(stdout)?.[1];
    return major ? { directory, major: Number(major) } : null;
  } catch {
    return null;
  }
}
