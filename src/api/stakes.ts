import * as Effect from "effect/Effect";
import type { Reader } from "../actors/unit-of-work.ts";
import type { Fx } from "../errors.ts";
import { itemsOf } from "../kinds/core/items.ts";
import type { DefinedKind } from "../kinds/core/kind.ts";
import { find } from "../kinds/core/read.ts";
import { seenAfresh } from "../kinds/core/seen.ts";
import { type Look, noLoss, type Stakes } from "../kinds/core/stakes.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import type { Entity } from "../machines/core/entity.ts";
import { wouldChange } from "../machines/core/step.ts";
import type * as inputs from "./inputs.ts";

/** For a kind that says nothing of its own, such as the host's. */
function plainLook({ node }: Toolbox, { lifecycle }: DefinedKind, entity: Entity): Look<Entity> {
  return wouldChange(lifecycle, entity, { type: "discard" }, node.moment())
    ? { loss: `The ${entity.kind} is given up, with whatever only it holds.` }
    : {};
}

export const stakesOf: (
  tools: Toolbox,
  kind: DefinedKind,
  target: typeof inputs.Target.Type,
  reader: Reader,
) => Fx<Stakes> = Effect.fnUntraced(function* (tools, kind, target, reader) {
  const found = yield* find(reader, target);
  const { entity } = found;
  const [item] = yield* itemsOf({ [kind.name]: kind }, reader, [found]);
  const looking = kind.fixing?.stakes?.(tools, entity, reader);
  const { caughtUp, ...loss } = looking ? yield* looking : plainLook(tools, kind, entity);
  return {
    ...target,
    taskId: item?.taskId ?? null,
    title: item?.title ?? null,
    seen: seenAfresh(kind.lifecycle, entity, caughtUp),
    ...noLoss,
    ...loss,
  };
});
