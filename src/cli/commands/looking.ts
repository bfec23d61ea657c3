import * as Command from "effect/cli/Command";
import { plural } from "../../api/plural.ts";
import type { Item } from "../../kinds/core/view.ts";
import { cliLimits } from "../../limits.ts";
import { argument, asWord, integer, kind, optional, target, taskId, text, toggle } from "../flags.ts";
import { handler } from "../invocation.ts";
import { kindMeant } from "../kinds.ts";
import { renderList, renderStatus } from "../lists.ts";
import { pointed, renderExplanation, renderKinds } from "../render.ts";
import { note } from "../terminal.ts";

export const status = Command.make(
  "status",
  {},
  handler(async (_, cli) => {
    const found = await cli.client.get("status", {});
    // A supervisor of an earlier release lacks some of the lists.
    const point = <One extends Item>(some: readonly One[] = []) => some.map((one) => pointed(cli, one));
    const shown = { ...found, stuck: point(found.stuck), idle: point(found.idle), approvals: point(found.approvals) };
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

export const search = Command.make(
  "search",
  { text: argument("text", "An id, or its beginning") },
  handler(async (input, cli) => {
    const found = await cli.client.get("search", input);
    const items = found.items.map((item) => pointed(cli, item));
    const lines = items.length === 0 ? ["No id begins with that."] : renderList(items, { withKinds: true });
    await cli.print({ ...found, items }, ...lines);
    if (found.more && !cli.json) note("There are more: give more of the id.");
  }),
).pipe(Command.withDescription("Find things of any kind by their id, or its beginning"));
