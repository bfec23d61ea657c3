import { text as readText } from "node:stream/consumers";
import * as Command from "effect/cli/Command";
import { plural } from "../../api/plural.ts";
import type { Summary } from "../../kinds/core/view.ts";
import { cliLimits } from "../../limits.ts";
import { failure } from "../failure.ts";
import { argument, asWord, integer, kind, optional, target, taskId, text, toggle } from "../flags.ts";
import { logOf, transcriptOf } from "../following.ts";
import { handler, type Invocation } from "../invocation.ts";
import { kindMeant } from "../kinds.ts";
import { pointed, renderExplanation, renderKinds, renderList, renderStatus } from "../render.ts";
import { note, withProgress, write } from "../terminal.ts";
import { inertJson, inertLines } from "../text.ts";

export const status = Command.make(
  "status",
  {},
  handler(async (_, cli) => {
    const found = await cli.client.get("status", {});
    const point = (one: Summary) => pointed(cli, one);
    const shown = { ...found, stuck: found.stuck.map(point), idle: found.idle.map(point) };
    await cli.print(shown, ...renderStatus(cli, shown));
  }),
).pipe(Command.withDescription("Count everything by kind and status, and say what is stuck"));

export const kinds = Command.make(
  "kinds",
  {},
  handler(async (_, cli) => {
    const found = await cli.client.get("kinds", {});
    await cli.print(found, ...renderKinds(found));
  }),
).pipe(Command.withDescription("List the kinds of thing that the supervisor knows, with their statuses"));

export const explain = Command.make(
  "explain",
  target,
  handler(async (typed, cli) => {
    const ref = { ...typed, kind: await kindMeant(cli, typed.kind) };
    const found = pointed(cli, await cli.client.explain(ref.kind, ref.id));
    const journal = cli.json ? null : await cli.client.get("journal", { ...ref, limit: cliLimits.journalEntriesShown });
    await cli.print(found, ...renderExplanation(found, journal?.items ?? []));
  }),
).pipe(Command.withDescription("Say where one thing stands, what it waits for, and what moves it on"));

export const list = Command.make(
  "list",
  {
    kind,
    status: optional(text("status", "STATUS", "Only those with this status")),
    task: optional(taskId),
    prefix: optional(text("prefix", "TEXT", "Only ids that begin with this")),
    stuck: toggle("stuck", "Only those that are stuck"),
    limit: integer("limit", "How many to show (default: 50)"),
    cursor: optional(text("cursor", "CURSOR", "Where the last page ended")),
  },
  handler(async ({ task, status: typed, ...query }, cli) => {
    const meant = await kindMeant(cli, query.kind);
    const page = await cli.client.get("list", { ...query, kind: meant, taskId: task, status: typed && asWord(typed) });
    const items = page.items.map((item) => pointed(cli, item));
    await cli.print({ ...page, items }, ...(items.length === 0 ? [`No ${plural(meant)}.`] : renderList(items)));
    if (page.nextCursor !== null && !cli.json) note(`For more, add: --cursor ${page.nextCursor}`);
  }),
).pipe(Command.withDescription("List things of one kind, the newest first"));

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

export async function showLog({ client }: Invocation, id: string, follow: boolean): Promise<void> {
  for await (const part of logOf(client, id, follow)) if (!(await write(inertLines(part)))) return;
}

async function printLog(cli: Invocation, id: string, follow: boolean): Promise<void> {
  await cli.print({ runId: id, text: await readText(logOf(cli.client, id, follow)) });
}

export const logs = Command.make(
  "logs",
  following,
  handler(async ({ id, follow }, cli) =>
    withProgress(`Waiting for ${id}`, (cli.json ? printLog : showLog)(cli, await runMeant(cli, id), follow)),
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
