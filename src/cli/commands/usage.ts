import * as Command from "effect/cli/Command";
import type { Usage } from "../../api/usage.ts";
import { dimensions } from "../../sql/usage.ts";
import { misuse } from "../failure.ts";
import { asWord, duration, many, optional, text } from "../flags.ts";
import { handler } from "../invocation.ts";
import { span, table } from "../text.ts";

function cells({ runs, runningSeconds, stoppedSeconds, totalTokens, cost }: typeof Usage.Type.total): string[] {
  const costs = Object.entries(cost).map(([currency, amount]) => `${Number(amount.toFixed(4))} ${currency}`);
  return [
    `${runs}`,
    span(runningSeconds * 1000),
    span(stoppedSeconds * 1000),
    `${totalTokens}`,
    costs.join(", ") || "-",
  ];
}

export const usage = Command.make(
  "usage",
  {
    by: many("by", "WORD", `What to group by: ${dimensions.join(", ")}`),
    from: optional(text("from", "TIME", "The start of the period (default: the beginning)")),
    to: optional(text("to", "TIME", "Its end (default: now)")),
    last: duration("last", "The period up to now, instead of --from"),
    every: duration("every", "Cut the period into slices this long"),
  },
  handler(async ({ by: typed = [], last, from, to, every }, cli) => {
    const words = typed.flatMap((list) => list.split(",")).map(asWord);
    const by = dimensions.filter((name) => words.includes(name));
    const stray = words.find((word) => !by.some((name) => name === word));
    if (stray !== undefined) throw misuse(`--by: ${JSON.stringify(stray)} is not one of ${dimensions.join(", ")}`);
    if (last !== undefined && (from ?? to) !== undefined) throw misuse("give --last, or --from and --to, and not both");
    if (by.includes("tenant") && cli.tenant !== undefined)
      throw misuse("--by tenant counts every tenant, so leave --tenant out");
    const used = await cli.client.get(by.includes("tenant") ? "usage/all" : "usage", {
      by: by.filter((name) => name !== "tenant"),
      from: last === undefined ? from : new Date(Date.now() - last).toISOString(),
      to,
      every: every === undefined ? undefined : `${every}ms`,
    });
    const keys = [...(every === undefined ? [] : ["from" as const]), ...by];
    await cli.print(
      used,
      ...table([
        [...keys, "runs", "sandboxes running", "stopped", "tokens", "cost"].map((name) => name.toUpperCase()),
        ...used.rows.map((row) => [...keys.map((key) => row[key] ?? "-"), ...cells(row)]),
        [...keys.map((_, index) => (index === 0 ? "total" : "")), ...cells(used.total)],
      ]),
    );
  }),
).pipe(Command.withDescription("Show runs, sandbox time, tokens and cost over a period"));
