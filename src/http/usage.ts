import * as Schema from "effect/Schema";
import type { AskUsage } from "../api/usage.ts";

const Word = Schema.optional(Schema.String);
const Grouping = Schema.Literals(["agent", "driver", "task"]);

/** A tenant's own route cannot be asked for other tenants. The library checks the rest. */
export const UsageQuery = Schema.Struct({
  from: Word,
  to: Word,
  every: Word,
  by: Schema.optional(Schema.Union([Grouping, Schema.Array(Grouping)])),
});

export function usageAsked(
  { by = [], ...period }: typeof UsageQuery.Type,
  first: readonly "tenant"[] = [],
): typeof AskUsage.Encoded {
  return { ...period, by: [...first, ...new Set([by].flat())] };
}
