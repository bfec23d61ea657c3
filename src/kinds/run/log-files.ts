import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { statOf } from "../../disk.ts";
import type { Fx } from "../../errors.ts";
import { derivedId } from "../../machines/core/digest.ts";
import { RunStatus } from "../../machines/run/protocol.ts";
import { transcriptPath } from "../../runner/transcript/file.ts";
import type { Statement } from "../../sql/statement.ts";
import { arg, field } from "../../sql/statement.ts";
import type { Toolbox } from "../core/toolbox.ts";

/** Where a runner writes, under a node's data directory or ours in a sandbox. */
export function logPath(directory: string, tenant: string, run: string): string {
  return join(directory, "logs", `${derivedId("log", tenant, run)}.log`);
}

async function listLogs(directory: string): Promise<{ path: string; writtenAt: number }[]> {
  const logs = [];
  for (const name of (await statOf(directory)) === null ? [] : await readdir(directory)) {
    const path = join(directory, name);
    const found = /^log_[0-9a-f]{20}\.(log|jsonl)$/.test(name) ? await statOf(path) : null;
    if (found !== null) logs.push({ path, writtenAt: found.mtimeMs });
  }
  return logs;
}

/** Removes the logs that were last written before a time, except those `wanted`. Returns the oldest later time. */
const removeOld: <E>(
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

/** Every tenant's runs that were made before a time. Just after pruning, those are few. */
const oldRuns: Statement<{ before: number; statuses: readonly string[] }, { tenant: string; id: string }[]> = {
  sql: (s) => `
    with recursive tenants(tenant) as (
      select min(tenant) from ${s}.entities
      union all
      select (select min(tenant) from ${s}.entities where tenant > t.tenant) from tenants t where t.tenant is not null
    )
    select coalesce(json_agg(e), '[]')::text as out
    from tenants t, jsonb_array_elements_text(${arg}->'statuses') wanted, lateral (
      select tenant, id from ${s}.entities
      where (tenant, kind, status) = (t.tenant, 'run', wanted) and status <> '' and created_ms < ${field("before")}::bigint
      order by created_ms
    ) e`,
};

/** A log and its transcript last as long as their run, and only a run that is older than a file can be that file's. */
export function pruneLogs({ config: { dataDir }, database }: Toolbox, before: number): Fx<number> {
  const runs = database.run(oldRuns, { before, statuses: RunStatus.literals });
  return removeOld(
    dataDir,
    before,
    Effect.map(runs, (old) => {
      const logs = old.map(({ tenant, id }) => logPath(dataDir, tenant, id));
      return new Set([...logs, ...logs.map(transcriptPath)]);
    }),
  );
}
