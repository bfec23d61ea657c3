import * as Command from "effect/cli/Command";
import type { MonitorAnswer } from "../../kinds/monitor/commands.ts";
import { RecoveryPolicy } from "../../machines/monitor/protocol.ts";
import { misuse } from "../failure.ts";
import { choice, duration, integer, optional, seen, taskId, text } from "../flags.ts";
import { handler, type Invocation } from "../invocation.ts";

const key = text("key", "KEY", "Repeating a command with the same key changes nothing");

function report(cli: Invocation, task: string, answer: MonitorAnswer): Promise<void> {
  const { monitor: state, replayed } = answer;
  const when = state?.status === "scheduled" ? ` for ${state.nextCheckAt}: ${state.notes}` : ".";
  const said =
    state === null ? `Task ${task} has no monitor.` : `The monitor of task ${task} is ${state.status}${when}`;
  return cli.print(answer, ...(replayed ? ["That key has been used, so nothing changed."] : []), said);
}

const set = Command.make(
  "set",
  {
    task: taskId,
    key,
    at: optional(text("at", "TIME", "When: ISO 8601 with an offset, such as 2030-01-31T09:00:00Z")),
    in: duration("in", "How long from now, such as 90s or 2 days"),
    notes: text("notes", "TEXT", "What the woken agent is told"),
    service: optional(text("service", "NAME", "What is being waited on, such as CI")),
    ref: optional(text("ref", "TEXT", "A URL or id for that")),
    timeoutAt: optional(text("timeout-at", "TIME", "When to give up")),
    maxAttempts: integer("max-attempts", "How many times the task may be woken"),
    recovery: choice("recovery", RecoveryPolicy.literals, "What happens when either is reached"),
  },
  handler(async ({ task, service, ref, recovery, ...rest }, cli) => {
    if ((rest.at === undefined) === (rest.in === undefined)) throw misuse("give either --at TIME or --in DURATION");
    const input = { ...rest, taskId: task, serviceName: service, externalRef: ref, recoveryPolicy: recovery };
    await report(cli, task, await cli.client.post("monitors/set", input));
  }),
).pipe(Command.withDescription("Schedule a task's one wake, replacing any other"));

const clear = Command.make(
  "clear",
  { task: taskId, key: optional(key), seen },
  handler(async ({ task, ...rest }, cli) =>
    report(cli, task, await cli.client.post("monitors/clear", { ...rest, taskId: task })),
  ),
).pipe(Command.withDescription("Call off a task's wake"));

const trigger = Command.make(
  "trigger",
  { task: taskId, seen },
  handler(async ({ task, ...rest }, cli) =>
    report(cli, task, await cli.client.post("monitors/trigger", { ...rest, taskId: task })),
  ),
).pipe(Command.withDescription("Wake a task now"));

export const monitor = Command.make("monitor").pipe(
  Command.withDescription("Set, clear or trigger a task's wake"),
  Command.withSubcommands([set, clear, trigger]),
);
