import * as Effect from "effect/Effect";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { Left } from "../../machines/core/write-off.ts";
import { sweepChart } from "../../machines/sweep/machine.ts";
import { defineKind } from "../define.ts";
import { sweepHandlers } from "./handlers.ts";
import { viewOfSweep } from "./view.ts";

function left({ context: { driver, twins, host } }: EntityOf<"sweep">): Left {
  return { driver, ref: twins.join(" ") || null, host };
}

export const sweep = defineKind({
  ...sweepChart,
  about: "Finds and destroys the resources that an unanswered `acquire` may have left behind.",
  isInternal: true,
  view: viewOfSweep,
  host: (tools) => ({ handlers: sweepHandlers(tools) }),
  // It has nothing of its own to delete, so giving it up is always a write-off.
  fixing: {
    discardEvent: (entity) => ({ type: "write_off", left: left(entity) }),
    stakes: (_, { tags, context: { driver, twins, host } }) =>
      Effect.succeed({
        driver,
        ref: twins.join(" ") || null,
        host,
        loss: tags.includes("ended") ? null : "It stops looking, and whatever the driver has made is left where it is.",
      }),
  },
  retiring: {
    loss: (entity, host) =>
      entity.context.host === host ? `all that is in ${left(entity).ref ?? "what it was making"}` : null,
    news: (entity) => Effect.succeed({ type: "host.retired", left: left(entity) }),
  },
});
