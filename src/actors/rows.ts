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
  const poke = call?.version !== before?.pending.call?.version || (due ?? Infinity) < wasDue;
  return {
    step: 0,
    tenant,
    kind: after.kind,
    id: after.id,
    expected: before?.version ?? 0,
    version: after.version,
    at,
    status: lifecycle.status(view),
    stuck: lifecycle.wait(view)?.stuck || undefined,
    since: after.since,
    history: lifecycle.isHistory(view) || undefined,
    task: lifecycle.task?.(after.context),
    lookup: lifecycle.lookup?.(view) ?? undefined,
    pins: lifecycle.pins?.(view) ?? undefined,
    snapshot: toSnapshot(lifecycle, after),
    journal,
    format: due === null && call === null ? undefined : lifecycle.format,
    due: due ?? undefined,
    lane: call?.params.lane,
    queued: call?.at,
    poke: (poke && fence === undefined) || undefined,
    epoch: fence?.epoch,
    keep: fence?.keep || undefined,
    doubt: fence?.doubt ?? undefined,
    strikes: fence?.strikes || undefined,
  };
}
