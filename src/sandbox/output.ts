import { rm } from "node:fs/promises";
import { fileGrown, readBytes } from "../runner/log.ts";

/** The files to which runners append logs and transcripts. */
export interface Output {
  /** Up to `bytesMax` bytes, which may end inside a character. A missing file is empty. */
  read(path: string, offset: number, bytesMax: number, signal: AbortSignal): Promise<Uint8Array>;
  /** Waits, without polling, until the file is longer than `offset`. It need not exist yet, nor its directory. */
  grown(path: string, offset: number, signal: AbortSignal): Promise<void>;
  /** Removes the file, if it is there. */
  remove(path: string): Promise<void>;
}

/** What a porter does with them. The bytes that `read` finds are its output. */
export interface OutputCalls {
  "output.read": { params: { path: string; offset: number; bytesMax: number }; result: null };
  "output.grown": { params: { path: string; offset: number }; result: null };
  "output.remove": { params: { path: string }; result: null };
}

/** The files of this machine. */
export const localOutput: Output = {
  read: (path, offset, bytesMax) => readBytes(path, offset, bytesMax),
  grown: (path, offset, signal) => fileGrown(path, offset, signal),
  remove: (path) => rm(path, { force: true }),
};
