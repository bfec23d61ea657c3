import * as Command from "effect/cli/Command";
import type { Retirement } from "../../api/views.ts";
import { failure } from "../failure.ts";
import { argument, toggle } from "../flags.ts";
import { handler } from "../invocation.ts";
import { agrees } from "../terminal.ts";
import { table } from "../text.ts";

function listing({ writtenOff, skipped }: Retirement): string[] {
  const rows = writtenOff.map(({ tenant, kind, id, loss }) => [tenant, kind, id, loss]);
  return [...table([["TENANT", "KIND", "ID", "WHAT IS LOST"], ...rows]), ...skipped.map((why) => `Skipped ${why}`)];
}

const retire = Command.make(
  "retire",
  {
    host: argument("name", "The machine's host name, as explain shows it"),
    dryRun: toggle("dry-run", "Only list what would be written off"),
    yes: toggle("yes", "At a terminal, do not ask first"),
  },
  handler(async ({ host, dryRun, yes }, cli) => {
    if (dryRun || !cli.json) {
      const plan = await cli.client.post("hosts/retire", { host, dryRun: true });
      await cli.print(plan, `Retiring ${host} writes off:`, ...listing(plan));
      if (dryRun) return;
      if (!yes && process.stdin.isTTY && !(await agrees(`Is ${host} gone for good? [y/N] `)))
        throw failure("nothing was retired");
    }
    const done = await cli.client.post("hosts/retire", { host });
    await cli.print(done, `Retired ${host}. Its tasks go on elsewhere from what was pushed.`);
    if (done.skipped.length > 0) throw failure(`some of it was skipped, so run this again: ${done.skipped.join("; ")}`);
  }),
).pipe(Command.withDescription("Say that a machine is gone for good, and write off what was on it"));

export const host = Command.make("host").pipe(
  Command.withDescription("Retire a machine that is gone"),
  Command.withSubcommands([retire]),
);
