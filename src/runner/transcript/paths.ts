import { dig } from "../dialects.ts";
import type { TranscriptEntry } from "./events.ts";

/** An entry whose title and files are named from the working directory. What a tool wrote or printed is untouched. */
export function seenFrom(cwd: string, entry: TranscriptEntry): TranscriptEntry {
  const short = (text: string) => (text.startsWith(`${cwd}/`) ? text.slice(cwd.length + 1) : text);
  if (entry.type === "permission") return { ...entry, title: short(entry.title) };
  if (entry.type !== "tool_call") return entry;
  const { title, input, diff } = entry;
  return {
    ...entry,
    title: short(title),
    input: dig(input, "cwd") === cwd ? { ...(input as object), cwd: null } : input,
    diff: diff?.map((change) => ({ ...change, path: short(change.path) })),
  };
}
