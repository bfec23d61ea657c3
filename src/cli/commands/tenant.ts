import { setTimeout as sleep } from "node:timers/promises";
import * as Command from "effect/cli/Command";
import { plural } from "../../api/plural.ts";
import type { Erasure } from "../../kinds/erasure/commands.ts";
import { cliLimits } from "../../limits.ts";
import { failure } from "../failure.ts";
import { argument, toggle } from "../flags.ts";
import { handler, type Invocation } from "../invocation.ts";
import { pointed } from "../render.ts";
import { agrees, note, withProgress } from "../terminal.ts";
import { inert, table } from "../text.ts";

function listing(name: string, { counts, losses, moreLosses }: typeof Erasure.Type): string[] {
  const rows = Object.entries(counts).map(
    ([kind, count]) => `${count} ${kind === "usage" ? "rows of usage" : count === 1 ? kind : plural(kind)}`,
  );
  if (rows.length === 0) return [`The tenant ${name} has nothing.`];
  return [
    `Erasing ${name} deletes ${rows.join(", ")}, with their logs, exports and clones.`,
    ...(losses.length === 0
      ? []
      : table([["KIND", "ID", "WHAT IS LOST"], ...losses.map(({ kind, id, loss }) => [kind, id, loss])])),
    ...(moreLosses === 0 ? [] : [`And ${moreLosses} more.`]),
  ];
}

async function untilErased(cli: Invocation, id: string): Promise<void> {
  for (; ; await sleep(cliLimits.reconnectMs)) {
    const { status, wait } = pointed(cli, await cli.client.explain("erasure", id));
    if (status === "erased") return;
    if (wait?.stuck && wait.ageMs > cliLimits.doctorProbeMs)
      throw failure(`${wait.reason}. The erasure goes on once that is mended; see: ${wait.fix}`);
  }
}

const erase = Command.make(
  "erase",
  {
    name: argument("name", "The tenant"),
    dryRun: toggle("dry-run", "Only list what would be lost"),
    yes: toggle("yes", "At a terminal, do not ask first"),
  },
  handler(async ({ name: tenant, dryRun, yes }, cli) => {
    const name = inert(tenant);
    if (dryRun || !cli.json) {
      const plan = await cli.client.post("tenants/erase", { tenant, dryRun: true });
      await cli.print(plan, ...listing(name, plan));
      if (dryRun) return;
      if (!yes && process.stdin.isTTY && !(await agrees(`Erase ${name} for good? [y/N] `)))
        throw failure("nothing was erased");
    }
    const begun = await cli.client.post("tenants/erase", { tenant });
    await withProgress(`Erasing ${name}`, untilErased(cli, begun.erasureId));
    await cli.print({ ...begun, status: "erased" }, `Nothing of ${name} is left.`);
  }),
).pipe(Command.withDescription("End all that a tenant has, and delete every row and file of it"));

const list = Command.make(
  "list",
  {},
  handler(async (_, cli) => {
    const found = await cli.client.get("tenants/list", {});
    await cli.print(found, ...(found.items.length === 0 ? ["No tenants."] : found.items.map(inert)));
    if (found.more && !cli.json) note(`These are the first ${found.items.length}.`);
  }),
).pipe(Command.withDescription("Name the tenants that have anything"));

export const tenant = Command.make("tenant").pipe(
  Command.withDescription("List the tenants, or erase one"),
  Command.withSubcommands([list, erase]),
);
