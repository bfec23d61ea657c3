import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Found } from "../../actors/loading.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { Entity } from "../../machines/core/entity.ts";
import type { Lifecycle } from "../../machines/core/lifecycle.ts";
import { step } from "../../machines/core/step.ts";
import { seenOf } from "./seen.ts";
import { summarize } from "./summary.ts";
import type { KindView } from "./view.ts";
import { Action } from "./view.ts";

function actionsOf(lifecycle: Lifecycle, offered: readonly Action[], { entity, row, circumstances }: Found): Action[] {
  const changes = (type: Action) => {
    try {
      return step(lifecycle, entity, { type }, { now: circumstances.now, hooks: [] }).entity !== entity;
    } catch {
      return false;
    }
  };
  const { events } = lifecycle.position(entity.state);
  const isParked = Boolean(row.schedule?.cause);
  return Action.literals.filter(
    (action) => (action === "retry" && isParked) || (offered.includes(action) && events.has(action) && changes(action)),
  );
}

/** All that there is to say about an entity. */
export function explain<E extends Entity, S extends Schema.Top>(
  reader: Reader,
  view: KindView<E, S>,
  found: Found,
): Fx<S["Type"]> {
  const { entity, row, circumstances } = found;
  const lifecycle = reader.lifecycles[entity.kind] as Lifecycle;
  return Effect.map(view.details(entity as E, reader), (details) => ({
    ...summarize(reader.lifecycles, row, circumstances, entity),
    actions: actionsOf(lifecycle, view.actions, found),
    seen: seenOf(lifecycle, entity),
    ...details,
  }));
}
