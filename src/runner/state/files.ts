import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname } from "node:path";
import { hasCode } from "../../process/errors.ts";

/** A file's text, or null when there is no such file. */
export function readText(path: string): string | null {
  return unlessMissing(() => fs.readFileSync(path, "utf8"), null);
}

/** The names in a directory. A missing one has none. */
export function list(directory: string): string[] {
  return unlessMissing(() => fs.readdirSync(directory), []);
}

/** Writes a private file. After any crash it holds the old text or the new, whole. */
export function replace(path: string, text: string): void {
  publish(path, text, fs.renameSync);
}

/** Like `replace`, but leaves an existing file alone. Of any number of racing callers, one gets true. */
export function createOnce(path: string, text: string): boolean {
  if (fs.existsSync(path)) return false;
  try {
    publish(path, text, fs.linkSync);
    return true;
  } catch (error) {
    if (hasCode(error, "EEXIST")) return false;
    throw error;
  }
}

/** Makes a private directory and its parents. Node's own `recursive` reports a read-only disk as ENOENT. */
export function makeDirectory(path: string): void {
  if (fs.existsSync(path)) return;
  makeDirectory(dirname(path));
  try {
    fs.mkdirSync(path, { mode: 0o700 });
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  }
}

/** Makes a file's bytes durable, or a directory's names. Node 20.9 passes over the `flush` option of a write. */
export function sync(path: string): void {
  const descriptor = fs.openSync(path, "r");
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function publish(path: string, text: string, move: (from: string, to: string) => void): void {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(draft, text, { mode: 0o600 });
    sync(draft);
    move(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  sync(dirname(path));
}

function unlessMissing<A>(read: () => A, fallback: A): A {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR")) return fallback;
    throw error;
  }
}
