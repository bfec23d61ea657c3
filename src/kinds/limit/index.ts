import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { limitChart } from "../../machines/limit/machine.ts";
import { explanationOf } from "../core/view.ts";
import { defineKind } from "../define.ts";
import { type Limits, makeLimits } from "./commands.ts";
import { LimitTerms } from "./standing.ts";
import { makeUsher } from "./usher.ts";

export const limit = defineKind({
  ...limitChart,
  about:
    "How many runs may be running, and how many sandboxes live, for a tenant, an agent, a driver, a node or everything.",
  isInternal: true,
  view: {
    schema: explanationOf("limit", { status: Schema.Literals(["in_force", "cleared"]), ...LimitTerms.fields }),
    actions: [],
    caption: ({ context: { running, leases, weight } }) => {
      const terms = Object.entries({ running, leases, weight }).filter(([, most]) => most !== null);
      return { title: terms.map((term) => term.join(" ")).join(", ") || null };
    },
    details: ({ context: { scope, name, running, leases, weight } }) =>
      Effect.succeed({ scope, name, running, leases, weight }),
  },
  host: (tools) => ({ usher: makeUsher(tools) }),
  commands: (tools): { readonly limits: Limits } => ({ limits: makeLimits(tools) }),
});
