import { plural } from "../api/plural.ts";
import type { Status } from "../api/views.ts";
import type { Item } from "../kinds/core/view.ts";
import { cliLimits } from "../limits.ts";
import { quote } from "../shell.ts";
import type { Invocation } from "./invocation.ts";
import { waitRows } from "./render.ts";
import { shorten, span, table, wrap } from "./text.ts";

const columns = () => Math.max(cliLimits.columns, process.stdout.columns ?? 0);

/** A task is its own, which goes without saying. */
const whose = ({ kind, taskId }: Item) => (kind === "task" ? null : taskId);

/** The lines under a row: why it failed or is stuck, or else what it waits for. */
function remarks({ problem, wait }: Item): string[] {
  const said = wait?.stuck ? `STUCK: ${problem ?? wait.reason}` : (problem ?? wait?.reason ?? "");
  const lines = wrap(said, columns() - 6);
  const most = cliLimits.problemLinesShown;
  return lines.slice(0, most).map((line, at) => `    ${line}${at === most - 1 && lines.length > most ? " …" : ""}`);
}

/** Ids are whole, to be copied, and titles take the room that is left. A column with nothing in it is left out. */
export function renderList(items: readonly Item[], { withKinds = false } = {}): string[] {
  const cells = {
    KIND: ({ kind }: Item) => (withKinds ? kind : ""),
    ID: ({ id }: Item) => id,
    STATUS: ({ status }: Item) => status,
    FOR: ({ since }: Item) => span(Date.now() - Date.parse(since)),
    TASK: (item: Item) => shorten(whose(item) ?? "", cliLimits.taskCharsShown),
  };
  const used = Object.entries(cells).filter(([, cell]) => items.some(cell));
  const starts = table([used.map(([name]) => name), ...items.map((item) => used.map(([, cell]) => cell(item)))]);
  const width = Math.max(...starts.map((start) => start.length)) + 2;
  const room = Math.max(columns() - width, cliLimits.taskCharsShown);
  const line = (at: number, title: string | null) => (starts[at]?.padEnd(width) + shorten(title ?? "", room)).trimEnd();
  return [
    line(0, items.some(({ title }) => title) ? "WHAT" : null),
    ...items.flatMap((item, at) => [line(at + 1, item.title), ...remarks(item)]),
  ];
}

/** One that needs a person. A command is never cut or broken. */
function block(item: Item, said: readonly string[][]): string[] {
  const room = columns() - "  to end it  ".length;
  const task = whose(item);
  const rows = [
    ...(task ? [["task", task]] : []),
    ...(item.title ? [["what", shorten(item.title, room)]] : []),
    ...said.flatMap(([name = "", text = ""]) =>
      name === "stuck" || name === "asks" ? wrap(text, room).map((part, at) => [at ? "" : name, part]) : [[name, text]],
    ),
  ];
  return ["", `${item.kind} ${item.id}: ${item.status}`, ...table(rows, "  ")];
}

function renderApprovals(cli: Invocation, { approvals, moreApprovals, now }: Status): string[] {
  if (approvals.length === 0) return [];
  const blocks = approvals.flatMap((one) => {
    const { id, title, askedAt } = one.approval;
    const answer = (verb: string) => [verb, cli.command(`${verb} ${one.id} ${quote(`--approval=${id}`)}`)];
    const waited = span(Date.parse(now) - Date.parse(askedAt));
    return block(one, [["asks", title], ["for", waited], answer("approve"), answer("deny")]);
  });
  return [`Waiting for approval (${approvals.length}${moreApprovals ? "+" : ""}):`, ...blocks, ""];
}

export function renderStatus(cli: Invocation, status: Status): string[] {
  const { counts, countLimit, moreStuck, idle, moreIdle, approvals, restoring, drained } = status;
  const stuck = status.stuck.filter((one) => !approvals.some(({ kind, id }) => kind === one.kind && id === one.id));
  const counted = Object.entries(counts).flatMap(([kind, byStatus]) => {
    const parts = Object.entries(byStatus).map(([name, n]) => `${n}${n >= countLimit ? "+" : ""} ${name}`);
    return parts.length === 0 ? [] : [[plural(kind), parts.join(", ")]];
  });
  const calm = approvals.length === 0 ? "Nothing is stuck." : "Nothing else is stuck.";
  return [
    ...(drained ? [`This supervisor is drained. To go on: ${cli.command("resume")}`] : []),
    ...(restoring ? [`A restore is declared. When it is over: ${cli.command("settings restoring off")}`] : []),
    ...(counted.length === 0 ? [`Nothing yet. Try: ${cli.command("run --task hello --wait -- echo hello")}`] : []),
    ...table(counted),
    "",
    ...renderApprovals(cli, status),
    stuck.length === 0 && !moreStuck ? calm : `Needs attention (${stuck.length}${moreStuck ? "+" : ""}):`,
    ...stuck.flatMap((one) => block(one, waitRows(one))),
    ...(moreStuck ? ["", `For the rest: ${cli.command("list KIND --stuck")}`] : []),
    ...(idle.length === 0 ? [] : ["", `Idle, with no run and no wake (${idle.length}${moreIdle ? "+" : ""}):`]),
    ...table(
      idle.map(({ kind, id, title }) => [kind, id, shorten(title ?? "", columns() / 2)]),
      "  ",
    ),
  ];
}
