import { fstatSync, readSync } from "node:fs";
import type { TranscriptEntry } from "./events.ts";

/** A transcript is a file of JSON lines beside its log. */
export function transcriptPath(logPath: string): string {
  return `${logPath.replace(/\.log$/, "")}.jsonl`;
}

export function lineOf(entry: TranscriptEntry, at: number): string {
  return `${JSON.stringify({ at: new Date(at).toISOString(), ...entry })}\n`;
}

/** The last bytes of an open file. */
export function tailOf(descriptor: number, bytesMax: number): string {
  const { size } = fstatSync(descriptor);
  const tail = Buffer.alloc(Math.min(size, bytesMax));
  return tail.toString("utf8", 0, readSync(descriptor, tail, 0, tail.length, size - tail.length));
}
