import { diff as compare } from "node:util";
import { transcriptLimits } from "../../limits.ts";
import { changedLines, head } from "./bounds.ts";
import type { EntryOf, FileChange } from "./events.ts";

type Call = EntryOf<"tool_call">;

const { shownLinesMax, shownDiffLinesMax, shownLineCharsMax, comparedLinesMax, contextLines } = transcriptLimits;

const tags = { in_progress: "[tool]", completed: "[done]", failed: "[failed]" };

/** A tool call for a person: what was asked as it begins, and an excerpt of what came of it as it ends. */
export function callLines(call: Call): string[] {
  const title = call.title.replace(/\s+/g, " ").trim() || call.tool;
  const details =
    call.status === "in_progress"
      ? excerpt(inputLines(call), shownLinesMax)
      : [...excerpt((call.diff ?? []).flatMap(diffLines), shownDiffLinesMax), ...outputLines(call)];
  return [`${tags[call.status]} ${title}`, ...details.map((line) => `  ${line}`.trimEnd())];
}

/** Leaves out ids, what the title says already, and the text of an edit, which its diff will show. */
function inputLines({ input, title, tool }: Call): string[] {
  return fieldsOf(input)
    .filter(([name, value]) => !/(^|[._])id$|[a-z]Id$/.test(name) && (value.length < 4 || !title.includes(value)))
    .filter(([name]) => tool !== "edit" || /path$/i.test(name))
    .map(fieldLine);
}

function outputLines({ output = "", tool }: Call): string[] {
  const text = (/^\s*(`{3,})\w*\n([^]*)\n\1\s*$/.exec(output)?.[2] ?? output).trimEnd();
  // What a command printed, or a file holds, is shown as it is.
  const fields = tool === "execute" || tool === "read" ? null : parsed(text);
  const lines = fields ? fieldsOf(fields).map(fieldLine) : text === "" ? [] : text.split(/\r?\n/);
  return excerpt(lines, shownLinesMax).map((line) => `| ${line}`);
}

function parsed(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}

type Field = readonly [name: string, value: string];

const fieldLine = ([name, value]: Field) => `${name && `${name}: `}${value.replace(/\s+/g, " ")}`;

/** The values in some JSON, each under its dotted name. A list of plain values is one value. */
function fieldsOf(value: unknown, name = "", depth = 0): Field[] {
  const isPlain = (each: unknown) => ["string", "number", "boolean"].includes(typeof each);
  const items: unknown[] = Array.isArray(value) ? value : [value];
  if (items.every(isPlain)) return items.join("") === "" ? [] : [[name, items.join(" ")]];
  if (typeof value !== "object" || value === null || depth > shownLinesMax) return [];
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, name ? `${name}.${key}` : key, depth + 1));
}

function diffLines({ path, oldText, newText }: FileChange): string[] {
  const [before, after] = changedLines(oldText ?? "", newText);
  const edits =
    before.length > 0 && before.length + after.length <= comparedLinesMax
      ? compare(before, after)
      : [...before.map((line) => [1, line] as const), ...after.map((line) => [-1, line] as const)];
  const isNear = (at: number) =>
    edits.slice(Math.max(0, at - contextLines), at + contextLines + 1).some(([side]) => side !== 0);
  const lines = edits.flatMap(([side, line], at) => {
    if (isNear(at)) return `${side === 0 ? " " : side === 1 ? "-" : "+"} ${line}`;
    return at > 0 && isNear(at - 1) ? "  …" : [];
  });
  return [oldText === null ? `${path} (new)` : path, ...lines];
}

/** The first and the last of too many lines, each of a length that can be read. */
function excerpt(lines: readonly string[], linesMax: number): string[] {
  const half = linesMax / 2;
  const left = lines.length - linesMax;
  const some = left <= 1 ? lines : [...lines.slice(0, half), `… ${left} more lines`, ...lines.slice(-half)];
  return some.map((line) => (line.length > shownLineCharsMax ? `${head(line, shownLineCharsMax)}…` : line));
}
