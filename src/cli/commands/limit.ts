import * as Command from "effect/cli/Command";
import type { LimitStanding, LimitTerms } from "../../kinds/limit/standing.ts";
import { integer, optional, text, toggle } from "../flags.ts";
import { handler, type Invocation } from "../invocation.ts";
import { note } from "../terminal.ts";
import { inert, table } from "../text.ts";

const scopeFlags = {
  agent: optional(text("agent", "NAME", "For one of the tenant's agents")),
  driver: optional(text("driver", "NAME", "For a driver, over all tenants")),
  node: optional(text("node", "HOST", "For one machine, over all tenants")),
  everything: toggle("everything", "For all tenants together"),
};

function whose({ scope, name }: Pick<LimitStanding, "scope" | "name">, tenant: string | null | undefined): string {
  if (scope === "everything") return scope;
  return scope === "agent" ? `agent ${name} of ${tenant ?? "default"}` : `${scope} ${name ?? tenant ?? "default"}`;
}

function report(cli: Invocation, limit: typeof LimitTerms.Type): Promise<void> {
  const { running, leases, weight } = limit;
  const terms = Object.entries({ running, leases, weight }).flatMap(([name, most]) =>
    most === null ? [] : `${name} ${most}`,
  );
  return cli.print(limit, inert(`Limits for ${whose(limit, cli.tenant)}: ${terms.join(", ") || "none"}`));
}

const set = Command.make(
  "set",
  {
    running: integer("running", "How many runs may be running at once"),
    leases: integer("leases", "How many sandboxes may be live, which a stopped one is not"),
    weight: integer("weight", "How many turns the tenant gets for each of another's (default: 1)"),
    ...scopeFlags,
  },
  handler(async ({ everything, ...given }, cli) => {
    await report(cli, await cli.client.post("limits/set", { ...given, everything: everything || undefined }));
    // Another supervisor may have it, so this is no refusal.
    const { drivers, host } = await cli.client.get("node/health", {});
    if (given.driver !== undefined && !drivers.includes(given.driver))
      note(`This supervisor has no driver ${given.driver}; it has ${drivers.join(", ")}.`);
    if (given.node !== undefined && given.node !== host) note(`This supervisor's own machine is ${host}.`);
  }),
).pipe(Command.withDescription("Set a limit, for the tenant unless a flag names another scope"));

const clear = Command.make(
  "clear",
  scopeFlags,
  handler(async ({ everything, ...given }, cli) =>
    report(cli, await cli.client.post("limits/clear", { ...given, everything: everything || undefined })),
  ),
).pipe(Command.withDescription("Remove a scope's limits"));

const list = Command.make(
  "list",
  {},
  handler(async (_, cli) => {
    const limits = await cli.client.get(cli.tenant === undefined ? "limits/all" : "limits/list", {});
    const use = (used: number | null, most: number | null) => (most === null ? "-" : `${used} of ${most}`);
    const rows = limits.map(({ inUse, running, leases, weight, waiting, tenant, ...scope }) => [
      whose(scope, tenant),
      use(inUse.running, running),
      use(inUse.leases, leases),
      `${weight ?? "-"}`,
      `${waiting}`,
    ]);
    await cli.print(
      limits,
      ...(rows.length === 0
        ? ["There are no limits."]
        : table([["FOR", "RUNNING", "LEASES", "WEIGHT", "WAITING"], ...rows])),
    );
  }),
).pipe(Command.withDescription("Show the limits, what counts against each, and how many wait"));

export const limit = Command.make("limit").pipe(
  Command.withDescription("Limit how many runs and sandboxes there may be at once"),
  Command.withSubcommands([set, clear, list]),
);
