import type { Piece, TranscriptEntry } from "./events.ts";
import { callLines } from "./readable-call.ts";

const deciders = { policy: "by the run's policy", person: "by a person", timeout: "because nobody answered in time" };

const resumes = {
  interruption: "The run was interrupted, and its agent has taken the session up again.",
  earlier_run: "The agent continues the session of an earlier run.",
};

const boxes = { pending: "[ ]", in_progress: "[>]", completed: "[x]" };

/** The type of the entry that has left a log's last line open, or `unknown`. Null at the start of a line. */
export type OpenLine = TranscriptEntry["type"] | "unknown" | null;

/** What an entry adds to a log. */
export function readable(entry: TranscriptEntry, open: OpenLine): string {
  const continues = open === entry.type;
  const text = "text" in entry && entry.type !== "note" ? words(entry, continues) : `${linesOf(entry).join("\n")}\n`;
  return open === null || continues ? text : `\n${text}`;
}

/** A line in Moorline's own voice. */
export function remark(text: string): string {
  return `[moorline] ${text}`;
}

/** Tags each line that begins in a piece of text. */
export function tagLines(tag: string, text: string, continues: boolean): string {
  const tagged = (line: string, index: number) =>
    line === "" || (index === 0 && continues) ? line : `[${tag}] ${line}`;
  return text.split("\n").map(tagged).join("\n");
}

function words({ type, text }: Piece, continues: boolean): string {
  return type === "thought" ? tagLines("thought", text, continues) : text;
}

function linesOf(entry: Exclude<TranscriptEntry, Piece>): string[] {
  switch (entry.type) {
    case "note":
      return [remark(entry.text)];
    case "resume":
      return [remark(resumes[entry.from])];
    case "permission": {
      const { decision, by, title, tool } = entry;
      return [remark(`${decision === "allowed" ? "Allowed" : "Denied"} ${deciders[by]}: ${title} (${tool})`)];
    }
    case "plan":
      if (entry.steps.length === 0) return ["[plan] Nothing is planned."];
      return ["[plan]", ...entry.steps.map(({ status, text }) => `  ${boxes[status]} ${text.replaceAll("\n", " ")}`)];
    case "tool_call":
      return callLines(entry);
  }
}
