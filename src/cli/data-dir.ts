import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Schema from "effect/Schema";
import { failure } from "./failure.ts";

export const defaultDataDir = ".moorline";

/** Where the program keeps its own things in a data directory. */
export const paths = {
  connection: (dataDir: string): string => join(dataDir, "connection.json"),
  identity: (dataDir: string): string => join(dataDir, "identity.json"),
  postgres: (dataDir: string): string => join(dataDir, "postgres"),
  postgresUrl: (dataDir: string): string => join(dataDir, "postgres.url"),
};

const Connection = Schema.Struct({ url: Schema.String, token: Schema.String });
/** How to reach a running supervisor. */
export type Connection = typeof Connection.Type;

/** Writes a file for its owner alone. A reader sees all of it or none. */
export function writePrivate(path: string, text: string): void {
  writeFileSync(`${path}.new`, `${text}\n`, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

/** A file of ours, or null if it is not there. */
export function readRecord<A>(path: string, schema: Schema.Codec<A, unknown>, remedy: string): A | null {
  try {
    return Schema.decodeUnknownSync(schema)(JSON.parse(readFileSync(path, "utf8")));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return null;
    throw failure(code ? `${path} cannot be read (${code}); check --data-dir` : `${path} is damaged; ${remedy}`);
  }
}

export function readConnection(dataDir: string): Connection | null {
  return readRecord(paths.connection(dataDir), Connection, "restart the supervisor, which writes it again");
}
