import type { Change } from "../machines/core/cascade.ts";
import { dueAt, type Entity } from "../machines/core/entity.ts";
import type { Lifecycle, Lifecycles } from "../machines/core/lifecycle.ts";
import { isHistory, waitOf } from "../machines/core/lifecycle.ts";
import { fromSnapshot, toSnapshot, type Unreadable } from "../machines/core/snapshot.ts";
import type { ChangedRow } from "../sql/commit-rows.ts";
import type { EntityRow } from "../sql/routines/lock.ts";
import type { Fence } from "../sql/routines/write.ts";

export function fromRow(lifecycles: Lifecycles, row: EntityRow): Entity | Unreadable {
  return fromSnapshot(lifecycles[row.kind], row);
}

/** What an idle entity is filed under. */
export const idleLookup = "idle";

/** Longer than any wait, so that priority always goes before age. */
const priorityStepMs = 2 ** 42;

/** Its place among its tenant's calls, if that is not just when it asked. One that comes back to a line keeps its place. */
export function turnOf(lifecycle: Lifecycle, { pending: { call }, context, since }: Entity): number | undefined {
  if (call === null) return undefined;
  const ahead = (lifecycle.priority?.(context) ?? 0) * priorityStepMs;
  if (call.params.queue !== undefined) return since - ahead;
  return ahead === 0 ? undefined : call.at - ahead;
}

/** A change as it is stored: the snapshot, and the few facts about it that are indexed. */
export function toRow(
  lifecycles: Lifecycles,
  tenant: string,
  { before, after, journal }: Change,
  at: number,
  fence?: Fence,
): ChangedRow {
  const lifecycle = lifecycles[after.kind] as Lifecycle;
  const wait = waitOf(lifecycle, after);
  const { call } = after.pending;
  const due = dueAt(after.pending);
  const wasDue = (before && dueAt(before.pending)) ?? Infinity;
  const poke = call?.version !== before?.pending.call?.version || (due ?? Infinity) < wasDue;
  const holds = lifecycle.holds?.(after) ?? undefined;
  const held = before && lifecycle.holds?.(before);
  return {
    step: 0,
    tenant,
    kind: after.kind,
    id: after.id,
    expected: before?.version,
    version: after.version,
    at,
    status: after.status,
    stuck: wait?.stuck || undefined,
    since: after.since,
    history: isHistory(lifecycle, after) || undefined,
    task: lifecycle.leader?.(after.context).id,
    lookup: wait?.idle ? idleLookup : (lifecycle.lookup?.(after) ?? undefined),
    pins: lifecycle.pins?.(after) ?? undefined,
    snapshot: toSnapshot(lifecycle, after),
    journal,
    format: due === null && call === null ? undefined : lifecycle.format,
    due: due ?? undefined,
    lane: call?.params.lane,
    queued: call?.params.isPatient ? undefined : call?.at,
    queue: call?.params.queue,
    turn: turnOf(lifecycle, after),
    holds,
    frees: (held && held !== holds) || (poke && before?.pending.call?.params.queue !== undefined) || undefined,
    used: lifecycle.used?.(before, after, at) ?? undefined,
    poke: poke || undefined,
    epoch: fence?.epoch,
    keep: fence?.keep || undefined,
    doubt: fence?.doubt ?? undefined,
    strikes: fence?.strikes || undefined,
  };
}
