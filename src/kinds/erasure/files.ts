import { join } from "node:path";
import * as Effect from "effect/Effect";
import { fromRow } from "../../actors/rows.ts";
import { deleteFile, deleteTree, namesIn, statOf } from "../../disk.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import { runnersIn } from "../../runner/client/locate.ts";
import { transcriptPath } from "../../runner/transcript/file.ts";
import { cacheIn } from "../../sandbox/checkouts/provider.ts";
import type { Rows } from "../../sql/reads.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { logPath } from "../run/log-files.ts";
import { knownErasures, readOnHost } from "./statements.ts";

async function wipeRun({ config: { dataDir } }: Toolbox, tenant: string, { id, context: { runner } }: EntityOf<"run">) {
  if (runner !== null) await runnersIn(dataDir).clear(runner);
  const log = logPath(dataDir, tenant, id);
  await Promise.all([log, transcriptPath(log)].map(deleteFile));
}

/** Removes from this machine what a tenant's runs and workspaces, all of which are over, have left. */
export const wipeFiles: (tools: Toolbox, tenant: string) => Fx<void> = Effect.fnUntraced(function* (tools, tenant) {
  const { host, lifecycles, providers } = tools.config;
  for (const provider of providers)
    if ("forget" in provider) yield* Effect.promise(async () => provider.forget?.({ tenant }));
  for (let after: { kind: string; id: string } | undefined = { kind: "", id: "" }; after !== undefined; ) {
    const { rows }: Rows = yield* tools.database.run(readOnHost, {
      tenant,
      host,
      kind: after.kind,
      id: after.id,
      limit: limits.pageSizeMax,
    });
    for (const entity of rows.map((row) => fromRow(lifecycles, row))) {
      if (!("unreadable" in entity)) yield* Effect.promise(() => wipeRun(tools, tenant, entity as EntityOf<"run">));
    }
    after = rows[limits.pageSizeMax - 1];
  }
});

/** No row says which nodes have a clone in their cache, so each looks for itself. A tenant's is named as its erasure is. */
export const dropErasedCaches: (tools: Toolbox) => Fx<void> = Effect.fnUntraced(function* ({ config, database }) {
  const cache = cacheIn(config.dataDir);
  const ids = yield* Effect.promise(() => namesIn(cache));
  const erased = ids.length === 0 ? {} : yield* database.run(knownErasures, { tenant: sharedTenant, ids });
  for (const [id, overAt] of Object.entries(erased)) {
    // One that was made afterwards is a new tenant's, of the same name.
    const found = yield* Effect.promise(() => statOf(join(cache, id)));
    if (found !== null && found.birthtimeMs <= (overAt ?? Infinity))
      yield* Effect.promise(() => deleteTree(join(cache, id)));
  }
});
