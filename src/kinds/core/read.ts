import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/gateway.ts";
import { fromRow } from "../../actors/rows.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import type { Entity, Ref } from "../../machines/core/entity.ts";
import type { EntityOf, Kind } from "../../machines/core/protocols.ts";
import { unreadableError } from "../../machines/core/snapshot.ts";
import type { Circumstances, FullRow } from "../../sql/reads.ts";
import { readEntities } from "../../sql/reads.ts";

/** An entity as it was read, with all that its summary is made from. */
export interface Found<E extends Entity = Entity> {
  readonly entity: E;
  readonly row: FullRow;
  readonly circumstances: Circumstances;
}

export function find({ tenant, run, lifecycles }: Reader, { kind, id }: Ref): Fx<Found> {
  return Effect.flatMap(run(readEntities, { tenant, refs: [{ kind, id }] }), ({ rows: [row], ...circumstances }) => {
    if (row === undefined) return Effect.fail(refusal("not_found", `there is no ${kind} ${id}`));
    const entity = fromRow(lifecycles, row);
    return "unreadable" in entity
      ? Effect.fail(unreadableError(entity))
      : Effect.succeed({ entity, row, circumstances });
  });
}

export function read<K extends Kind>(reader: Reader, kind: K, id: string): Fx<EntityOf<K>> {
  return Effect.map(find(reader, { kind, id }), ({ entity }) => entity as EntityOf<K>);
}

/** The relatives that exist and can be read. One that cannot must not hide the entity that was asked about. */
export function relatives<K extends Kind>(
  { tenant, run, lifecycles }: Reader,
  kind: K,
  ids: readonly string[],
): Fx<EntityOf<K>[]> {
  if (ids.length === 0) return Effect.succeed([]);
  return Effect.map(run(readEntities, { tenant, refs: ids.map((id) => ({ kind, id })) }), ({ rows }) =>
    (rows.map((row) => fromRow(lifecycles, row)).filter((entity) => !("unreadable" in entity)) as EntityOf<K>[]).sort(
      (a, b) => ids.indexOf(a.id) - ids.indexOf(b.id),
    ),
  );
}
