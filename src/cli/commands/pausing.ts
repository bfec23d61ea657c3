import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import { hookNames } from "../../hooks.ts";
import { failure } from "../failure.ts";
import { argument } from "../flags.ts";
import { handler } from "../invocation.ts";

export const drain = Command.make(
  "drain",
  {},
  handler(async (_, cli) => {
    await cli.client.post("node/drain", {});
    await cli.print({ drained: true }, `Drained: runs go on, and nothing new starts until: ${cli.command("resume")}`);
  }),
).pipe(Command.withDescription("Have the supervisor start nothing new"));

export const resume = Command.make(
  "resume",
  {},
  handler(async (_, cli) => {
    await cli.client.post("node/resume", {});
    await cli.print({ drained: false }, "Resumed.");
  }),
).pipe(Command.withDescription("End a drain"));

const on = Argument.map(Argument.Literals("on|off", ["on", "off"]), (word) => word === "on");

const restoring = Command.make(
  "restoring",
  { on },
  handler(async (input, cli) => {
    await cli.client.post("settings/set-restoring", input);
    const said = input.on ? "A restore is declared: no timer fires and no call is begun." : "No restore is declared.";
    await cli.print({ restoring: input.on }, said);
  }),
).pipe(Command.withDescription("Declare that the database is being restored"));

const copiesMayAct = Command.make(
  "copies-may-act",
  { on },
  handler(async (input, cli) => {
    await cli.client.post("settings/set-copies-may-act", input);
    const said = `Supervisors started with --copy ${input.on ? "may" : "may not"} touch sandboxes and checkouts.`;
    await cli.print({ copiesMayAct: input.on }, said);
  }),
).pipe(Command.withDescription("Let supervisors started with --copy touch sandboxes and checkouts"));

const provider = Command.make(
  "provider",
  { name: argument("name", "The workspace provider"), on },
  handler(async ({ name, on: enabled }, cli) => {
    const { providers } = await cli.client.get("node/health", {});
    if (!enabled && !providers.includes(name))
      throw failure(`there is no provider ${name}; this supervisor has ${providers.join(" and ")}`);
    const change = { provider: name, enabled, forTenant: cli.tenant };
    await cli.client.post("settings/set-provider-enabled", change);
    const scope = cli.tenant === undefined ? "" : ` for the tenant ${cli.tenant}`;
    await cli.print(change, `The provider ${name} is ${enabled ? "enabled" : "disabled"}${scope}.`);
  }),
).pipe(Command.withDescription("Enable or disable a provider: for every tenant, or for the one in --tenant"));

const dropHook = Command.make(
  "drop-hook",
  { hook: Argument.Literals("hook", hookNames) },
  handler(async (input, cli) => {
    await cli.client.post("settings/drop-hook", input);
    await cli.print(input, `The hook ${input.hook} is dropped, until a supervisor starts that has it.`);
  }),
).pipe(Command.withDescription("Go on without a hook that a supervisor once had"));

export const settings = Command.make("settings").pipe(
  Command.withDescription("Change a stored setting, which reaches every supervisor at once"),
  Command.withSubcommands([restoring, copiesMayAct, provider, dropHook]),
);
