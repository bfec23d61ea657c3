import { transcriptLimits } from "../../limits.ts";
import type { EntryOf, FileChange, Piece, TranscriptEntry } from "./events.ts";
import type { Mask } from "./mask.ts";

const { titleCharsMax, textCharsMax, itemsMax, diffCharsMax, contextLines } = transcriptLimits;

export function isPiece(entry: TranscriptEntry): entry is Piece {
  return entry.type === "message" || entry.type === "thought" || entry.type === "output";
}

/** The start of a text, in whole characters. */
export function head(text: string, charsMax: number): string {
  return text.length <= charsMax ? text : text.slice(0, charsMax).replace(/[\ud800-\udbff]$/, "");
}

/** The same text in pieces that each fit an event. */
export function split(piece: Piece): Piece[] {
  const pieces: Piece[] = [];
  for (let at = 0; at < piece.text.length; ) {
    const text = head(piece.text.slice(at), textCharsMax);
    pieces.push({ ...piece, text });
    at += text.length;
  }
  return pieces;
}

/** Masks an entry, and only then cuts it to size, so that no cut leaves half a secret. */
export function bounded<Entry extends Exclude<TranscriptEntry, Piece>>(entry: Entry, mask: Mask): Entry;
export function bounded(entry: Exclude<TranscriptEntry, Piece>, mask: Mask): TranscriptEntry {
  const cutter = new Cutter(mask);
  switch (entry.type) {
    case "resume":
      return entry;
    case "note":
      return { ...entry, text: cutter.line(entry.text) };
    case "permission": {
      const call = entry.toolCallId === undefined ? {} : { toolCallId: cutter.line(entry.toolCallId) };
      return { ...entry, title: cutter.line(entry.title), tool: cutter.line(entry.tool), ...call };
    }
    case "plan": {
      const steps = cutter.some(entry.steps).map((step) => ({ ...step, text: cutter.line(step.text) }));
      return { ...entry, steps, ...cutter.mark };
    }
    case "tool_call":
      return { ...entry, ...cutter.call(entry), ...cutter.mark };
  }
}

class Cutter {
  readonly #mask: Mask;
  mark: { truncated?: true } = {};

  constructor(mask: Mask) {
    this.#mask = mask;
  }

  line(text: string): string {
    return this.#head(this.#mask.text(text), titleCharsMax);
  }

  some<Item>(items: readonly Item[]): readonly Item[] {
    return items.length <= itemsMax ? items : this.#cut(items.slice(0, itemsMax));
  }

  call({ id, title, tool, input, output, diff }: EntryOf<"tool_call">): Partial<EntryOf<"tool_call">> {
    const changes = this.some(diff ?? []);
    return {
      id: this.line(id),
      title: this.line(title),
      tool: this.line(tool),
      input: input === undefined ? undefined : this.#input(this.#mask.json(input)),
      output: output && this.#ends(this.#mask.text(output)),
      diff: diff && changes.map((change) => this.#change(change, Math.floor(diffCharsMax / changes.length / 2))),
    };
  }

  /** What makes an input long is usually a file's content, beside which its other fields are worth keeping. */
  #input(input: unknown): unknown {
    if (JSON.stringify(input).length <= textCharsMax) return input;
    const json = JSON.stringify(input, (_, value: unknown) =>
      typeof value === "string" ? head(value, titleCharsMax) : value,
    );
    return this.#cut(json.length <= textCharsMax ? (JSON.parse(json) as unknown) : undefined);
  }

  /** How a command's output ends matters as much as how it begins. */
  #ends(text: string): string {
    if (text.length <= textCharsMax) return text;
    const half = textCharsMax / 2 - 2;
    return this.#cut(`${head(text, half)}\n…\n${text.slice(-half).toWellFormed()}`);
  }

  /** Some agents send a whole file before and after, so the lines that are the same at both ends go first. */
  #change(change: FileChange, charsMax: number): FileChange {
    const path = this.line(change.path);
    const [oldText, newText] = [change.oldText && this.#mask.text(change.oldText), this.#mask.text(change.newText)];
    if (Math.max(oldText?.length ?? 0, newText.length) <= charsMax) return { path, oldText, newText };
    const [before, after] = changedLines(oldText ?? "", newText);
    const cut = (lines: string[]) => head(lines.join("\n"), charsMax);
    return this.#cut({ path, oldText: oldText && cut(before), newText: cut(after) });
  }

  #head(text: string, charsMax: number): string {
    return text.length <= charsMax ? text : this.#cut(head(text, charsMax));
  }

  #cut<Rest>(rest: Rest): Rest {
    this.mark = { truncated: true };
    return rest;
  }
}

/** The lines of two texts from just before their first difference to just after their last. */
export function changedLines(oldText: string, newText: string): [before: string[], after: string[]] {
  const linesOf = (text: string) => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));
  const [before, after] = [linesOf(oldText), linesOf(newText)];
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const middle = (lines: string[]) => lines.slice(Math.max(0, start - contextLines), lines.length - end + contextLines);
  return [middle(before), middle(after)];
}
