import { text as readText } from "node:stream/consumers";
import * as Command from "effect/cli/Command";
import { failure } from "../failure.ts";
import { argument, integer, toggle } from "../flags.ts";
import { logOf, transcriptOf } from "../following.ts";
import { handler, type Invocation } from "../invocation.ts";
import { withProgress, write } from "../terminal.ts";
import { inertJson, inertLines } from "../text.ts";

const following = {
  id: argument("run", "A run's id, or a task's"),
  follow: toggle("follow", "Go on until the run ends"),
};

/** The run of that id. For a task, it is the one that has the task, or else its latest. */
async function runMeant(cli: Invocation, id: string): Promise<string> {
  if ((await cli.client.find("run", id)) !== null) return id;
  const task = await cli.client.find("task", id);
  if (task === null) throw failure(`there is no run ${id}, and no such task; see ${cli.command("list runs")}`);
  const runId = task.ownerRunId ?? task.runs.at(-1)?.id;
  if (runId === undefined) throw failure(`task ${id} has had no run; start one with run --task`);
  return runId;
}

export async function showLog({ client }: Invocation, id: string, follow: boolean, last?: number): Promise<void> {
  for await (const part of logOf(client, id, follow, last)) if (!(await write(inertLines(part)))) return;
}

async function printLog(cli: Invocation, id: string, follow: boolean, last?: number): Promise<void> {
  await cli.print({ runId: id, text: await readText(logOf(cli.client, id, follow, last)) });
}

export const logs = Command.make(
  "logs",
  { ...following, last: integer("last", "Begin this many bytes before its end") },
  handler(async ({ id, follow, last }, cli) =>
    withProgress(`Waiting for ${id}`, (cli.json ? printLog : showLog)(cli, await runMeant(cli, id), follow, last)),
  ),
).pipe(Command.withDescription("Print the log of a run, or of a task's present or latest run"));

async function printTranscript(cli: Invocation, id: string, follow: boolean): Promise<void> {
  const events = [];
  for await (const event of transcriptOf(cli.client, id, follow)) {
    if (cli.json) events.push(event);
    else if (!(await write(`${inertJson(event)}\n`))) return;
  }
  if (cli.json) await cli.print({ runId: id, events });
}

export const transcript = Command.make(
  "transcript",
  following,
  handler(async ({ id, follow }, cli) =>
    withProgress(`Waiting for ${id}`, printTranscript(cli, await runMeant(cli, id), follow)),
  ),
).pipe(Command.withDescription("Print a run's events as JSON, one to a line"));
