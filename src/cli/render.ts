import { withFlags, withFlagsInText } from "../api/command-line.ts";
import type { KindInfo } from "../api/kinds.ts";
import type { JournalEntry } from "../api/views.ts";
import type { OwnExplanation } from "../kinds/core/own.ts";
import type { Item, Summary } from "../kinds/core/view.ts";
import type { Explanation } from "../kinds/index.ts";
import { quote } from "../shell.ts";
import { type Invocation, programName } from "./invocation.ts";
import { inert, span, table } from "./text.ts";

const programFor = (cli: Invocation) => (cli.json ? "moorline" : programName());

/** Makes the commands that a sentence quotes reach the supervisor and tenant that it came from. */
export function pointedReason(cli: Invocation, reason: string): string {
  return withFlagsInText(reason, cli.flags, programFor(cli));
}

/** The same for the commands in a wait, and in a problem. */
export function pointed<S extends Summary & Partial<Item>>(cli: Invocation, summary: S): S {
  const { wait, problem } = summary;
  const fix = wait?.fix ? withFlags(wait.fix, cli.flags, programFor(cli)) : null;
  return {
    ...summary,
    ...(problem && { problem: pointedReason(cli, problem) }),
    wait: wait && { ...wait, reason: pointedReason(cli, wait.reason), fix },
  };
}

export function waitRows({ wait }: Pick<Summary, "wait">): string[][] {
  if (wait === null) return [];
  // Reckoned on the database's clock, which may not be this machine's.
  const untilMs = Date.parse(wait.nextAt ?? "") - (Date.parse(wait.since) + wait.ageMs);
  return [
    [wait.stuck ? "stuck" : wait.idle ? "idle" : "waiting", wait.reason],
    ["for", span(wait.ageMs)],
    ["next", wait.nextAt === null ? "nothing is scheduled" : `in ${span(untilMs)}, at ${wait.nextAt}`],
    ...(wait.fix === null ? [] : [[wait.stuck ? "fix" : "to end it", wait.fix]]),
  ];
}

const isSaid = (value: unknown) => value !== null && value !== undefined && !(Array.isArray(value) && !value.length);
const inWords = (name: string) => name.replace(/Ms$/, "").replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);

function phrase(value: unknown, name = ""): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number" && name.endsWith("Ms")) return span(value);
  if (Array.isArray(value)) return value.map((item) => phrase(item)).join("; ");
  if (typeof value !== "object" || value === null) return String(value);
  const said = Object.entries(value).filter(([, member]) => isSaid(member));
  return said.map(([key, member]) => `${inWords(key)}: ${phrase(member, key)}`).join(", ");
}

function linesOf(name: string, value: unknown): string[] {
  if (Array.isArray(value))
    return name === "command" ? [value.map(quote).join(" ")] : value.map((item) => phrase(item));
  if (typeof value !== "object" || value === null) return [phrase(value, name)];
  return Object.entries(value).flatMap(([key, member]) => phrase({ [key]: member }) || []);
}

/** Rows for each field that has something to say: one, or one for each of its parts. */
function fieldRows(fields: object): string[][] {
  return Object.entries(fields)
    .filter(([, value]) => isSaid(value) && value !== false)
    .flatMap(([name, value]) => linesOf(name, value).map((line, index) => [index === 0 ? inWords(name) : "", line]));
}

/** The host's context is shown as it is stored: its names, nulls and falses all mean what the host says they do. */
function contextLines(context: unknown): string[] {
  if (context === undefined) return [];
  return [
    "",
    "Its context:",
    ...JSON.stringify(context, null, 2)
      .split("\n")
      .map((line) => `  ${inert(line)}`),
  ];
}

export function renderExplanation(found: Explanation | OwnExplanation, journal: readonly JournalEntry[]): string[] {
  const { kind, id, status, wait, since: _, actions, context, ...fields } = { context: undefined, ...found };
  const history = journal.toReversed().map(({ at, event, state }) => [at, event, `→ ${state}`]);
  return [
    `${kind} ${id}: ${status}`,
    ...(wait === null ? [] : ["", ...table(waitRows(found), "  ")]),
    "",
    ...table(fieldRows({ ...fields, accepts: actions.join(", ") || null }), "  "),
    ...contextLines(context),
    ...(history.length === 0 ? [] : ["", "Latest in its journal:", ...table(history, "  ")]),
  ];
}

export function renderKinds(kinds: readonly KindInfo[]): string[] {
  return table([["KIND", "STATUSES"], ...kinds.map(({ name, statuses }) => [name, statuses.join(", ")])]);
}
