import type { Change } from "../machines/core/cascade.ts";
import { dueAt, type Entity, type Kind } from "../machines/core/entity.ts";
import { viewOf } from "../machines/core/lifecycle.ts";
import { fromSnapshot, toSnapshot, type Unreadable } from "../machines/core/snapshot.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import type { EntityRow } from "../sql/routines/lock.ts";
import type { Fence, WriteRow } from "../sql/routines/write.ts";

export function fromRow(row: EntityRow): Entity | Unreadable {
  const kind = row.kind as Kind;
  return fromSnapshot(lifecycles[kind], { ...row, kind });
}

/** A change as it is stored: the snapshot, and the few facts about it that are indexed. */
export function toRow(tenant: string, { before, after, journal }: Change, at: number, fence?: Fence): WriteRow {
  const lifecycle = lifecycles[after.kind];
  const view = viewOf(after);
  const { call } = after.pending;
  const due = dueAt(after.pending);
  const wasDue = (before && dueAt(before.pending)) ?? Infinity;
  return {
    tenant,
    kind: after.kind,
    id: after.id,
    expected: before?.version ?? 0,
    version: after.version,
    at,
    status: lifecycle.status(view),
    stuck: lifecycle.wait(view)?.stuck === true,
    since: after.since,
    history: lifecycle.isHistory(view),
    task: lifecycle.task?.(after.context) ?? null,
    lookup: lifecycle.lookup?.(view) ?? null,
    pins: lifecycle.pins?.(view) ?? null,
    format: lifecycle.format,
    snapshot: toSnapshot(lifecycle, after),
    journal,
    due,
    lane: call?.params.lane ?? null,
    queued: call?.at ?? null,
    poke: call?.version !== before?.pending.call?.version || (due ?? Infinity) < wasDue,
    ...fence,
  };
}
