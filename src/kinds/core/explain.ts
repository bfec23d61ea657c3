import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Found } from "../../actors/loading.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { Entity } from "../../machines/core/entity.ts";
import type { Lifecycle } from "../../machines/core/lifecycle.ts";
import { wouldChange } from "../../machines/core/step.ts";
import { seenOf } from "./seen.ts";
import { summarize } from "./summary.ts";
import type { KindView } from "./view.ts";
import { Action } from "./view.ts";

function actionsOf(lifecycle: Lifecycle, offered: readonly Action[], { entity, row, circumstances }: Found): Action[] {
  const moment = { now: circumstances.now, hooks: [] };
  const isParked = Boolean(row.schedule?.cause);
  return Action.literals.filter(
    (type) =>
      (type === "retry" && isParked) || (offered.includes(type) && wouldChange(lifecycle, entity, { type }, moment)),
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
  return Effect.map(view.details(entity as E, reader), (details) => {
    const summary = summarize(reader.lifecycles, row, circumstances, entity);
    const reason = summary.wait?.stuck ? null : view.reason?.(details);
    const helpful = view.actions.filter((action) => view.helps?.(action, entity as E, summary) ?? true);
    return {
      ...summary,
      ...(reason && summary.wait && { wait: { ...summary.wait, reason } }),
      actions: actionsOf(lifecycle, helpful, found),
      seen: seenOf(lifecycle, entity),
      ...details,
    };
  });
}
