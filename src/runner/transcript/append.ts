import { bounded, isPiece, split } from "./bounds.ts";
import type { TranscriptEntry } from "./events.ts";
import { lineOf } from "./file.ts";
import { Mask } from "./mask.ts";
import { type OpenLine, readable } from "./readable.ts";
import { eventsOn } from "./reading.ts";

/** Only a run with a command can be given secrets. */
const noSecrets = new Mask([]);

interface Texts {
  readonly log: string;
  readonly transcript: string;
}

const isMidLine = (text: string) => text !== "" && !text.endsWith("\n");

/** What a host's entries add to a log and a transcript that end in `tails`. */
export function textsFor(given: readonly TranscriptEntry[], tails: Texts, at: number): Texts {
  const entries = given.flatMap<TranscriptEntry>((entry) =>
    isPiece(entry) ? split(entry) : bounded(entry, noSecrets),
  );
  let open: OpenLine = isMidLine(tails.log)
    ? (eventsOn(tails.transcript.split("\n").at(-2) ?? "")[0]?.type ?? "unknown")
    : null;
  let log = "";
  for (const entry of entries) {
    const added = readable(entry, open);
    open = added.endsWith("\n") ? null : entry.type;
    log += added;
  }
  return {
    log,
    transcript: (isMidLine(tails.transcript) ? "\n" : "") + entries.map((entry) => lineOf(entry, at)).join(""),
  };
}
