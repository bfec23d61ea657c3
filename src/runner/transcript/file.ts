import { fstatSync, readSync } from "node:fs";
import { limits, transcriptLimits } from "../../limits.ts";
import { readLog } from "../log.ts";
import type { TranscriptEntry, TranscriptEvent } from "./events.ts";

/** A transcript is a file of JSON lines beside its log. */
export function transcriptPath(logPath: string): string {
  return `${logPath.replace(/\.log$/, "")}.jsonl`;
}

export function lineOf(entry: TranscriptEntry, at: number): string {
  return `${JSON.stringify({ at: new Date(at).toISOString(), ...entry })}\n`;
}

/** The event on a line, or none if the line was cut short by a crash or a full disk. */
export function eventsOn(line: string): TranscriptEvent[] {
  try {
    const event = JSON.parse(line) as TranscriptEvent;
    return line.startsWith('{"at":') && typeof event.type === "string" ? [event] : [];
  } catch {
    return [];
  }
}

/** The last bytes of an open file. */
export function tailOf(descriptor: number, bytesMax: number): string {
  const { size } = fstatSync(descriptor);
  const tail = Buffer.alloc(Math.min(size, bytesMax));
  return tail.toString("utf8", 0, readSync(descriptor, tail, 0, tail.length, size - tail.length));
}

interface Stretch {
  readonly events: readonly TranscriptEvent[];
  readonly nextOffset: number;
  /** How far the file was looked at, which is past `nextOffset` while a line is unfinished. */
  readonly seenOffset: number;
}

/** Reads a page of whole lines, or one line that is longer than a page. A missing transcript is empty. */
export async function readTranscript(path: string, offset: number): Promise<Stretch> {
  let read = await readLog(path, { offset, limitBytes: limits.logPageBytesMax });
  if (read.text !== "" && !read.text.includes("\n")) {
    read = await readLog(path, { offset, limitBytes: transcriptLimits.eventBytesMax });
  }
  const lines = read.text.split("\n");
  const unfinished = Buffer.byteLength(lines.pop() ?? "");
  // No event is that long, so the line is damage, and is passed over.
  const isEndless = lines.length === 0 && unfinished > transcriptLimits.eventBytesMax - limits.logPageBytesMax;
  const nextOffset = isEndless ? read.nextOffset : lines.length === 0 ? offset : read.nextOffset - unfinished;
  return { events: lines.flatMap(eventsOn), nextOffset, seenOffset: read.nextOffset };
}
