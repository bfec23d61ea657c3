import * as Schema from "effect/Schema";
import { excessInMessage } from "../../json.ts";
import { limits, transcriptLimits } from "../../limits.ts";
import { type Bytes, readLog } from "../log.ts";
import { TranscriptEvent } from "./events.ts";

const isEvent = Schema.is(TranscriptEvent);

/** The event on a line, or none if the line was cut short by a crash or a full disk, or was forged in a sandbox. */
export function eventsOn(line: string): TranscriptEvent[] {
  try {
    const event: unknown = excessInMessage(line) === null && JSON.parse(line);
    return isEvent(event) ? [event] : [];
  } catch {
    return [];
  }
}

interface Stretch {
  readonly events: readonly TranscriptEvent[];
  readonly nextOffset: number;
  /** How far the file was looked at, which is past `nextOffset` while a line is unfinished. */
  readonly seenOffset: number;
}

/** Reads a page of whole lines, or one line that is longer than a page. A missing transcript is empty. */
export async function readTranscript(from: Bytes, offset: number): Promise<Stretch> {
  let read = await readLog(from, { offset, limitBytes: limits.logPageBytesMax });
  if (read.text !== "" && !read.text.includes("\n")) {
    read = await readLog(from, { offset, limitBytes: transcriptLimits.eventBytesMax });
  }
  const lines = read.text.split("\n");
  const unfinished = Buffer.byteLength(lines.pop() ?? "");
  // No event is that long, so the line is damage, and is passed over.
  const isEndless = lines.length === 0 && unfinished > transcriptLimits.eventBytesMax - limits.logPageBytesMax;
  const nextOffset = isEndless ? read.nextOffset : lines.length === 0 ? offset : read.nextOffset - unfinished;
  return { events: lines.flatMap(eventsOn), nextOffset, seenOffset: read.nextOffset };
}
