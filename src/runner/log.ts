import { constants, existsSync, statSync, watch } from "node:fs";
import { open } from "node:fs/promises";
import { dirname } from "node:path";
import { hasCode } from "../process/errors.ts";

const characterBytesMax = 4;

/** Gives up to `length` bytes of a log, from wherever it is kept. */
export type Bytes = (offset: number, length: number) => Promise<Buffer>;

export function inFile(path: string): Bytes {
  return (offset, length) => readBytes(path, offset, length);
}

/**
 * Reads up to `limitBytes` of a log, in whole characters: a limit too small for the next one still gets it. A missing
 * log is empty.
 */
export async function readLog(
  from: Bytes,
  { offset, limitBytes }: { readonly offset: number; readonly limitBytes: number },
): Promise<{ readonly text: string; readonly offset: number; readonly nextOffset: number }> {
  const bytes = await from(offset, Math.max(limitBytes, characterBytesMax));
  let start = 0;
  // An offset that we did not give out may point into a character.
  while (offset > 0 && start < characterBytesMax - 1 && isContinuation(bytes[start])) start++;
  let end = 0;
  for (let limit = limitBytes; end === 0 && limit <= Math.max(limitBytes, characterBytesMax); limit++) {
    end = wholeCharacters(bytes.subarray(0, limit));
  }
  return { text: bytes.toString("utf8", start, end), offset: offset + Math.min(start, end), nextOffset: offset + end };
}

/** Resolves once the log has more to read past `offset`. The log need not exist yet, nor its directory. */
export function logChanged(path: string, offset: number, signal: AbortSignal): Promise<void> {
  // Half a character is not yet something to read.
  const hasText = async () => (await readLog(inFile(path), { offset, limitBytes: 1 })).nextOffset > offset;
  return fileGrown(path, offset, signal, hasText);
}

/** Resolves once a file is longer than `offset`, and `isEnough` agrees. */
export async function fileGrown(
  path: string,
  offset: number,
  signal: AbortSignal,
  isEnough: () => Promise<boolean> = async () => true,
): Promise<void> {
  for (;;) {
    signal.throwIfAborted();
    const watched = nearestExisting(path);
    const changed = Promise.withResolvers<unknown>();
    const watcher = watch(watched, { signal }, changed.resolve)
      .on("error", changed.resolve)
      .on("close", () => changed.resolve(null));
    try {
      // Looking after the watch has begun misses nothing.
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats?.isFile() && stats.size > offset && (await isEnough())) return;
      if (nearestExisting(path) === watched) await changed.promise;
    } finally {
      watcher.close();
    }
  }
}

/** Up to `length` bytes of a file. One that is missing is empty, and so is a pipe that was put in its place. */
export async function readBytes(path: string, offset: number, length: number): Promise<Buffer> {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) =>
    hasCode(error, "ENOENT") ? null : Promise.reject(error),
  );
  if (!file) return Buffer.alloc(0);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) return Buffer.alloc(0);
    const buffer = Buffer.alloc(Math.max(0, Math.min(length, stats.size - offset)));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, offset);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

/** The length of `bytes` without a last character that is cut short. */
function wholeCharacters(bytes: Buffer): number {
  for (let back = 1; back < characterBytesMax; back++) {
    const byte = bytes[bytes.length - back] ?? 0;
    if (isContinuation(byte)) continue;
    const needed = byte >= 0xf8 ? 1 : byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1;
    return needed > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}
