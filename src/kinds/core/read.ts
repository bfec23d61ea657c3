import * as Effect from "effect/Effect";
import type { Found } from "../../actors/loading.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import { pacing } from "../../limits.ts";
import type { Ref } from "../../machines/core/entity.ts";
import type { EntityOf, Kind } from "../../machines/core/protocols.ts";
import { unreadableError } from "../../machines/core/snapshot.ts";
import { readBusyLanes } from "../../sql/reads.ts";

/** Says why a call has waited long in its lane, which takes another read. */
function withBusyLanes({ run }: Pick<Reader, "run">, found: Found): Fx<Found> {
  const { row, circumstances } = found;
  const isLate = row.schedule?.lane && (row.schedule.queued ?? Infinity) < circumstances.now - pacing.overdueMs;
  if (!isLate) return Effect.succeed(found);
  return Effect.map(run(readBusyLanes, null), (busyLanes) => ({
    ...found,
    circumstances: { ...circumstances, busyLanes },
  }));
}

function loadOne({ tenant, load }: Pick<Reader, "tenant" | "load">, { kind, id }: Ref, watch?: true): Fx<Found> {
  return Effect.flatMap(load([{ tenant, kind, id, watch }]), ([found]) => {
    if (found === undefined) return Effect.fail(refusal("not_found", `there is no ${kind} ${id}`));
    return "unreadable" in found.entity ? Effect.fail(unreadableError(found.entity)) : Effect.succeed(found as Found);
  });
}

/** With `watch`, every later change to the entity is announced, if its row says so. */
export function find(reader: Omit<Reader, "lifecycles">, ref: Ref, watch?: true): Fx<Found> {
  return Effect.flatMap(loadOne(reader, ref, watch), (found) => withBusyLanes(reader, found));
}

export function read<K extends Kind>(reader: Reader, kind: K, id: string): Fx<EntityOf<K>> {
  return Effect.map(loadOne(reader, { kind, id }), ({ entity }) => entity as EntityOf<K>);
}

/** The relatives that exist and can be read. One that cannot must not hide the entity that was asked about. */
export function relatives<K extends Kind>(
  { tenant, load }: Reader,
  kind: K,
  ids: readonly string[],
): Fx<EntityOf<K>[]> {
  if (ids.length === 0) return Effect.succeed([]);
  return Effect.map(load(ids.map((id) => ({ tenant, kind, id }))), (found) =>
    found.flatMap(({ entity }) => ("unreadable" in entity ? [] : (entity as EntityOf<K>))),
  );
}
