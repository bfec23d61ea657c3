import { closeSync, fstatSync, ftruncateSync, openSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { runnerLimits, transcriptLimits } from "../../limits.ts";
import { makeDirectory } from "../state/files.ts";
import { bounded, isPiece, split } from "./bounds.ts";
import type { TranscriptEntry } from "./events.ts";
import { eventsOn, lineOf, tailOf, transcriptPath } from "./file.ts";
import { Mask } from "./mask.ts";
import { type OpenLine, readable } from "./readable.ts";

/** Only a run with a command can be given secrets. */
const noSecrets = new Mask([]);

/**
 * Adds a host's entries to a transcript and its log, all or none. False if either has no room for them, and throws the
 * disk's error. It does not yield, so two calls are never mixed.
 */
export function appendEntries(logPath: string, given: readonly TranscriptEntry[], at: number): boolean {
  const entries = given.flatMap<TranscriptEntry>((entry) =>
    isPiece(entry) ? split(entry) : bounded(entry, noSecrets),
  );
  makeDirectory(dirname(logPath));
  return withFile(logPath, (log) =>
    withFile(transcriptPath(logPath), (transcript) => {
      let open = openLine(log, transcript);
      let text = "";
      for (const entry of entries) {
        const added = readable(entry, open);
        open = added.endsWith("\n") ? null : entry.type;
        text += added;
      }
      const lines = (isMidLine(transcript) ? "\n" : "") + entries.map((entry) => lineOf(entry, at)).join("");
      return writeAll([
        { descriptor: transcript, text: lines, bytesMax: transcriptLimits.bytesMax },
        { descriptor: log, text, bytesMax: runnerLimits.logBytesMax },
      ]);
    }),
  );
}

function withFile<A>(path: string, use: (descriptor: number) => A): A {
  const descriptor = openSync(path, "a+", 0o600);
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function isMidLine(descriptor: number): boolean {
  return !["", "\n"].includes(tailOf(descriptor, 1));
}

function openLine(log: number, transcript: number): OpenLine {
  if (!isMidLine(log)) return null;
  const last = tailOf(transcript, transcriptLimits.pieceBytesMax).split("\n").at(-2) ?? "";
  return eventsOn(last)[0]?.type ?? "unknown";
}

function writeAll(writes: readonly { descriptor: number; text: string; bytesMax: number }[]): boolean {
  const files = writes.map((write) => ({ ...write, size: fstatSync(write.descriptor).size }));
  if (files.some(({ size, text, bytesMax }) => size + Buffer.byteLength(text) > bytesMax)) return false;
  try {
    for (const { descriptor, text } of files) writeFileSync(descriptor, text);
    return true;
  } catch (error) {
    for (const { descriptor, size } of files) ftruncateSync(descriptor, size);
    throw error;
  }
}
