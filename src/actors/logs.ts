import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { statOf } from "../disk.ts";
import { derivedId } from "../machines/core/digest.ts";

export function logPath(dataDir: string, tenant: string, run: string): string {
  return join(dataDir, "logs", `${derivedId("log", tenant, run)}.log`);
}

async function listLogs(directory: string): Promise<{ path: string; writtenAt: number }[]> {
  const logs = [];
  for (const name of (await statOf(directory)) === null ? [] : await readdir(directory)) {
    const path = join(directory, name);
    const found = /^log_[0-9a-f]{20}\.log$/.test(name) ? await statOf(path) : null;
    if (found !== null) logs.push({ path, writtenAt: found.mtimeMs });
  }
  return logs;
}

/** Removes the logs that were last written before a time, except those `wanted`. Returns the oldest later time. */
export const pruneLogs: <E>(
  dataDir: string,
  before: number,
  wanted: Effect.Effect<ReadonlySet<string>, E>,
) => Effect.Effect<number, E> = Effect.fnUntraced(function* (dataDir, before, wanted) {
  const logs = yield* Effect.promise(() => listLogs(join(dataDir, "logs")));
  const old = logs.filter(({ writtenAt }) => writtenAt < before);
  const kept = old.length === 0 ? new Set() : yield* wanted;
  for (const { path } of old) if (!kept.has(path)) yield* Effect.promise(() => rm(path, { force: true }));
  return logs.reduce((oldest, { writtenAt }) => (writtenAt < before ? oldest : Math.min(oldest, writtenAt)), Infinity);
});
