import * as NodeRuntime from "@effect/platform-node/NodeRuntime";
import * as NodeServices from "@effect/platform-node/NodeServices";
import * as Cause from "effect/Cause";
import * as CliConfig from "effect/cli/CliConfig";
import * as CliError from "effect/cli/CliError";
import * as CliOutput from "effect/cli/CliOutput";
import * as Command from "effect/cli/Command";
import * as GlobalFlag from "effect/cli/GlobalFlag";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import { version } from "../http/version.ts";
import { approve, deny, signal } from "./commands/answering.ts";
import { diff, fetchCheckout, path } from "./commands/checkout.ts";
import { cancel, discard, reopen, resolve, retry, task } from "./commands/fixing.ts";
import { host } from "./commands/host.ts";
import { demo, doctor, migrate, serve } from "./commands/hosting.ts";
import { limit } from "./commands/limit.ts";
import { explain, kinds, list, search, status } from "./commands/looking.ts";
import { monitor } from "./commands/monitor.ts";
import { logs, transcript } from "./commands/output.ts";
import { create, send } from "./commands/own.ts";
import { drain, resume, settings } from "./commands/pausing.ts";
import { pool } from "./commands/pool.ts";
import { run } from "./commands/run.ts";
import { tenant } from "./commands/tenant.ts";
import { usage } from "./commands/usage.ts";
import { gc, inspect, source } from "./commands/workspaces.ts";
import { type Failure, misuse, toFailure } from "./failure.ts";
import { globalFlags } from "./invocation.ts";
import { note } from "./terminal.ts";

const moorline = Command.make("moorline").pipe(
  Command.withDescription("Supervises the runs of AI agents, and the sandboxes, checkouts and wakes that they leave"),
  Command.withSubcommands([
    { group: "Start", commands: [demo, serve, run] },
    { group: "Look", commands: [status, list, search, explain, logs, transcript, kinds, doctor] },
    { group: "Act", commands: [approve, deny, signal, cancel, retry, resolve, discard, task, monitor] },
    { group: "Workspaces", commands: [path, diff, fetchCheckout, inspect, gc, reopen, source] },
    { group: "Share", commands: [limit, pool, usage, tenant] },
    { group: "Your own kinds", commands: [create, send] },
    { group: "Maintain", commands: [drain, resume, settings, host, migrate] },
  ]),
  Command.withGlobalFlags(globalFlags),
);

const services = Layer.mergeAll(
  NodeServices.layer,
  CliConfig.layer({ builtIns: [GlobalFlag.Help, GlobalFlag.Version, GlobalFlag.Completions, GlobalFlag.LogLevel] }),
  // Wrong usage is reported below, in one line, like any other failure.
  CliOutput.layerPresenter({
    present: (event) => (event._tag === "InvalidInvocation" ? Effect.void : CliOutput.defaultPresenter.present(event)),
  }),
);

function usageFailure({ commandPath, errors: [first] }: CliError.ShowHelp): Failure | null {
  if (first === undefined) return null;
  const command = commandPath.join(" ");
  const said = first.message.replace(/\s+Did you mean this\?\s+(\S+).*/s, " (did you mean $1?)");
  const strayed = command === "moorline run" && first._tag === "UnrecognizedOption";
  return misuse(`${said}; ${strayed ? "put the agent's own command after --, or " : ""}see ${command} --help`);
}

/** Says why the program ends, if that needs saying, and gives its exit code. */
function conclude(exit: Exit.Exit<unknown, unknown>): number {
  if (Exit.isSuccess(exit)) return 0;
  // A command for which a signal is the usual end has set its own code.
  if (Cause.hasInterruptsOnly(exit.cause)) return Number(process.exitCode ?? 130);
  const error = Cause.squash(exit.cause);
  const failure = error instanceof CliError.ShowHelp ? usageFailure(error) : toFailure(error);
  if (failure !== null) note(`moorline: ${failure.message.replaceAll(/\s*\n\s*/g, " ")}`);
  return failure?.exitCode ?? 0;
}

/** Runs one command, and ends the process. */
export function runProgram(args: readonly string[]): void {
  // A reader that has seen enough, such as `head`, is no failure, and must not bring a supervisor down.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  NodeRuntime.runMain(Effect.provide(Command.runWith(moorline, { version })(args), services), {
    disableErrorReporting: true,
    teardown: (exit) => process.exit(conclude(exit)),
  });
}
