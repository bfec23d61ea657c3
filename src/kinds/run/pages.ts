import { limits } from "../../limits.ts";
import { type Bytes, readLog } from "../../runner/log.ts";
import type { TranscriptEvent } from "../../runner/transcript/events.ts";
import { readTranscript } from "../../runner/transcript/reading.ts";
import type { OutputName } from "./output.ts";

/** A stretch of a run's log. `ended` means that there will be no more. */
export interface LogPage {
  readonly text: string;
  /** Where the text begins, in bytes. */
  readonly offset: number;
  readonly nextOffset: number;
  readonly ended: boolean;
}

/** A stretch of a run's transcript. `ended` means that there will be no more. */
export interface TranscriptPage {
  readonly events: readonly TranscriptEvent[];
  /** Where the page begins. Unless it is "0", there are earlier events. */
  readonly cursor: string;
  readonly nextCursor: string;
  readonly ended: boolean;
}

/** How one of a run's two streams is read. `over` must have been true before the read, or the end could be missed. */
export interface Form<Page> {
  readonly name: OutputName;
  readonly read: (from: Bytes, offset: number, over: boolean) => Promise<{ page: Page; next: number; seen: number }>;
}

export const asText: Form<LogPage> = {
  name: "log",
  async read(from, offset, over) {
    const stretch = await readLog(from, { offset, limitBytes: limits.logPageBytesMax });
    const next = stretch.nextOffset;
    return { page: { ...stretch, ended: over && next === offset }, next, seen: next };
  },
};

export const asEvents: Form<TranscriptPage> = {
  name: "transcript",
  async read(from, offset, over) {
    const { events, nextOffset: next, seenOffset } = await readTranscript(from, offset);
    const page = { events, cursor: String(offset), nextCursor: String(next), ended: over && next === offset };
    return { page, next, seen: next === offset ? seenOffset : next };
  },
};
