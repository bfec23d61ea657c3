import * as Effect from "effect/Effect";
import type { HookName } from "../../hooks.ts";
import { hookNames } from "../../hooks.ts";
import { needs, parseLane } from "../../machines/core/lanes.ts";
import { errandChart } from "../../machines/errand/machine.ts";
import { defineKind } from "../define.ts";
import { errandHandlers } from "./handlers.ts";
import { viewOfErrand } from "./view.ts";

export const errand = defineKind({
  ...errandChart,
  about: "One job that is retried until it is done or discarded, such as calling a host's hook.",
  isInternal: true,
  view: viewOfErrand,
  host: (tools) => {
    // A hook that it lacks is left to the nodes that have it, unless the host has dropped it and its calls only need ending.
    const isServed = (name: HookName) =>
      tools.config.hooks?.[name] !== undefined || !tools.node.settings.hooks?.includes(name);
    return {
      handlers: errandHandlers(tools),
      needs: () => hookNames.filter(isServed).map((name) => ({ name: needs.hook(name) })),
    };
  },
  fixing: {
    stakes: (_, { tags, context: { job } }) =>
      Effect.succeed(tags.includes("ended") ? {} : { loss: `${job} is given up, and is not tried again.` }),
  },
  retiring: {
    loss: ({ context: { lane, job } }, host) => (parseLane(lane).host === host ? `${job} is not done` : null),
    news: () => Effect.succeed({ type: "discard" }),
  },
});
