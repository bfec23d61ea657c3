import * as Effect from "effect/Effect";
import type { NodeState } from "../actors/node.ts";
import { idleLookup } from "../actors/rows.ts";
import type { Reader } from "../actors/unit-of-work.ts";
import type { Fx } from "../errors.ts";
import { itemsOf, listedIn } from "../kinds/core/items.ts";
import { askedBy, listAsking } from "../kinds/run/approvals.ts";
import { limits, pacing } from "../limits.ts";
import type { Lifecycle } from "../machines/core/lifecycle.ts";
import type { EntityOf } from "../machines/core/protocols.ts";
import { iso } from "../scalars.ts";
import { countByStatus, listByLookup, listLongestStuck, storedStatuses } from "../sql/lists.ts";
import { readSettings } from "../sql/settings.ts";
import type { Registry } from "./registry.ts";
import type { Status } from "./views.ts";

type Kinds = Registry["Service"];

/** An entity whose status an upgrade has renamed is stored under the old name until it next changes. */
export function everyStatus(
  { name: kind, statuses, isOwn, format }: Lifecycle,
  { tenant, run }: Pick<Reader, "tenant" | "run">,
): Fx<readonly string[]> {
  if (!isOwn || format === 1) return Effect.succeed(statuses);
  return Effect.map(run(storedStatuses, { tenant, kind }), (stored) => [...new Set([...statuses, ...stored])]);
}

const countsOf = Effect.fnUntraced(function* ({ tenant, run, lifecycles }: Reader, kinds: readonly string[]) {
  const groups = [];
  for (const lifecycle of Object.values(lifecycles))
    for (const status of yield* everyStatus(lifecycle, { tenant, run })) groups.push({ kind: lifecycle.name, status });
  const counts: Record<string, Record<string, number>> = Object.fromEntries(kinds.map((kind) => [kind, {}]));
  for (const { kind, status, count } of yield* run(countByStatus, { tenant, groups, limit: limits.countMax })) {
    if (count > 0) counts[kind] = { ...counts[kind], [status]: count };
  }
  return counts;
});

const approvalsIn = Effect.fnUntraced(function* (registry: Kinds, reader: Reader) {
  const most = limits.approvalsShownMax;
  const found = yield* reader.run(listAsking, { tenant: reader.tenant, limit: most + 1 });
  const listed = listedIn(reader, found, most).filter(({ entity }) => !("unreadable" in entity));
  const asked = listed.map(({ entity }) => askedBy(entity as EntityOf<"run">));
  const items = yield* itemsOf(registry, reader, listed);
  return {
    approvals: items.flatMap((item, at) => (asked[at] ? { ...item, approval: asked[at] } : [])),
    moreApprovals: found.rows.length > most,
  };
});

export const statusOf: (registry: Kinds, node: NodeState, reader: Reader) => Fx<Status> = Effect.fnUntraced(
  function* (registry, node, reader) {
    const { tenant, run } = reader;
    const { stuckShownMax, idleShownMax } = limits;
    const kinds = Object.keys(registry);
    const counts = yield* countsOf(reader, kinds);
    const troubled = yield* run(listLongestStuck, { tenant, overdueMs: pacing.overdueMs, limit: stuckShownMax + 1 });
    const filed = yield* run(listByLookup, { tenant, kinds, key: idleLookup, limit: idleShownMax + 1 });
    const idle = yield* itemsOf(registry, reader, listedIn(reader, filed, idleShownMax));
    const { restoring = false } = yield* run(readSettings, null);
    return {
      now: iso(troubled.now),
      counts,
      countLimit: limits.countMax,
      stuck: yield* itemsOf(registry, reader, listedIn(reader, troubled, stuckShownMax)),
      moreStuck: troubled.rows.length > stuckShownMax,
      idle: idle.filter(({ wait }) => wait?.idle),
      moreIdle: filed.rows.length > idleShownMax,
      ...(yield* approvalsIn(registry, reader)),
      restoring,
      drained: node.drained,
    };
  },
);
