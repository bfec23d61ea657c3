import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Gateway } from "../actors/gateway.ts";
import { type Fx, refusal } from "../errors.ts";
import { limits } from "../limits.ts";
import { Duration, iso, listOf, Time } from "../scalars.ts";
import type { CallOptions } from "../sql/transaction.ts";
import { dimensions, readUsage, type UsageRow } from "../sql/usage.ts";

const { String: Text, Finite, Int, NullOr, Struct, optional, optionalKey } = Schema;

export const AskUsage = Struct({
  /** When the period begins. The default is from the beginning. */
  from: optional(Time),
  /** The first moment that is left out. The default is now. */
  to: optional(Time),
  /** What the rows are grouped by. With `tenant` among them, every tenant is counted. */
  by: optional(listOf(Schema.Literals(dimensions), dimensions.length)),
  /** Cuts the period, from `from` on, into slices of this length, each with rows of its own. */
  every: optional(Duration),
});

const Amounts = Struct({
  /** Those that started, each counted when it ended. */
  runs: Int,
  /** Of sandboxes. */
  runningSeconds: Finite,
  stoppedSeconds: Finite,
  inputTokens: Finite,
  outputTokens: Finite,
  cachedTokens: Finite,
  totalTokens: Finite,
  /** By currency, as the agents reported it. */
  cost: Schema.Record(Text, Finite),
});

const Key = optionalKey(NullOr(Text));

export const Usage = Struct({
  from: NullOr(Text),
  to: Text,
  total: Amounts,
  /** Each has the keys that were asked for. A pool's sandboxes have no agent or task. */
  rows: Schema.Array(
    Struct({ tenant: Key, agent: Key, driver: Key, task: Key, from: optionalKey(Text), ...Amounts.fields }),
  ),
}).annotate({ identifier: "Usage" });

export type ReadUsage = (input?: typeof AskUsage.Encoded, options?: CallOptions) => Fx<typeof Usage.Type>;

function amounts(row?: UsageRow): typeof Amounts.Type {
  const { runs = 0, runningMs = 0, stoppedMs = 0, cost = {} } = row ?? {};
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0, totalTokens = 0 } = row ?? {};
  const seconds = { runningSeconds: runningMs / 1000, stoppedSeconds: stoppedMs / 1000 };
  return { runs, ...seconds, inputTokens, outputTokens, cachedTokens, totalTokens, cost };
}

export function makeUsage({ query }: Gateway): ReadUsage {
  const read = query(
    AskUsage,
    Effect.fnUntraced(function* ({ from, to, by = [], every }, { tenant, run }) {
      if (from !== undefined && from >= (to ?? Infinity))
        return yield* refusal("invalid_input", "from: must be before to");
      if (every !== undefined && !(((to ?? Date.now()) - (from ?? -Infinity)) / every <= limits.countMax && every > 0))
        return yield* refusal(
          "invalid_input",
          `every: needs a from, and may cut the period into at most ${limits.countMax} slices`,
        );
      const found = yield* run(readUsage, {
        tenant: by.includes("tenant") ? null : tenant,
        from: from ?? 0,
        to: to ?? null,
        by,
        stepMs: every ?? null,
        limit: limits.usageRowsMax + 2,
      });
      const groups = by.length === 0 && every === undefined ? [] : found.rows.filter(({ isTotal }) => !isTotal);
      if (groups.length > limits.usageRowsMax)
        return yield* refusal(
          "limit_exceeded",
          `that makes more than ${limits.usageRowsMax} rows; ask for a shorter period, or fewer groups`,
        );
      return {
        from: iso(from),
        to: iso(found.to),
        total: amounts(found.rows.find(({ isTotal }) => isTotal)),
        rows: groups.map((row) => ({
          ...Object.fromEntries(by.map((name) => [name, row[name]])),
          ...(row.start !== null && { from: iso(row.start) }),
          ...amounts(row),
        })),
      };
    }),
  );
  return (input = {}, options) => read(input, options);
}
