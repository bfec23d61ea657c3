import { execFile } from "node:child_process";
import { chmod, lstat, mkdir, open, readdir, rm, symlink } from "node:fs/promises";
import { promisify } from "node:util";
import { hasCode } from "../../../process/errors.ts";
import { type Bytes, type Item, isRelative, under } from "./format.ts";
import { parentsOf } from "./tree-items.ts";

/** Something else is at the path, or above it. */
export class PathTaken extends Error {
  override readonly name = "PathTaken";
}

/** Makes things under one directory. It follows no link, and so writes nowhere else, whatever paths it is given. */
interface Writer {
  put(item: Item, body: Bytes): Promise<void>;
  file(path: string, mode: number, body: Bytes | Uint8Array, modifiedMs?: number): Promise<void>;
  link(path: string, target: Buffer): Promise<void>;
  /** Gives directories their modes, which may bar writing. */
  finish(): Promise<void>;
}

/** Only with `replace` does a new file take an old one's place. Nothing takes a directory's. */
export function writerIn(root: string, { replace = false, modeMask = 0o7777 } = {}): Writer {
  const directories = new Set<string>();
  const modes: [path: string, mode: number][] = [];

  async function enter(path: string): Promise<void> {
    if (directories.has(path)) return;
    await mkdir(under(root, path)).catch(async (error: unknown) => {
      if (!hasCode(error, "EEXIST") || !(await lstat(under(root, path))).isDirectory()) throw error;
    });
    directories.add(path);
  }

  async function at(path: string, make: (place: Buffer) => Promise<unknown>, clears = replace): Promise<void> {
    if (!isRelative(path)) throw new PathTaken();
    try {
      for (const parent of parentsOf(path)) await enter(parent);
      if (clears) await rm(under(root, path), { force: true });
      await make(under(root, path));
    } catch (cause) {
      throw hasCode(cause, "EEXIST", "EILSEQ", "ENAMETOOLONG") ? new PathTaken("the path is taken", { cause }) : cause;
    }
  }

  const file: Writer["file"] = (path, mode, body, modifiedMs) =>
    at(path, async (place) => {
      const handle = await open(place, "wx", 0o600);
      try {
        for await (const piece of body instanceof Uint8Array ? [body] : body) await handle.writeFile(piece);
        await handle.chmod(mode & modeMask);
        if (modifiedMs !== undefined) await handle.utimes(modifiedMs / 1000, modifiedMs / 1000);
      } finally {
        await handle.close();
      }
    });
  const link: Writer["link"] = (path, target) => at(path, (place) => symlink(target, place));

  return {
    file,
    link,
    async put(item, body) {
      const { path } = item;
      if (item.kind === "file") await file(path, item.mode, body, item.modifiedMs);
      if (item.kind === "link") await link(path, Buffer.from(item.target, "latin1"));
      if (item.kind === "pipe") await at(path, (place) => makePipe(place, item.mode & modeMask));
      if (item.kind !== "directory") return;
      await at(path, () => enter(path), false);
      modes.push([path, item.mode & modeMask]);
    },
    async finish() {
      for (const [path, mode] of modes.reverse()) await chmod(under(root, path), mode);
    },
  };
}

/** Deletes all that is in a directory, but for the name `spared`. */
export async function emptyDirectory(root: string, spared?: string): Promise<void> {
  for (const name of await readdir(root, "latin1"))
    if (name !== spared) await rm(under(root, name), { recursive: true });
}

/** Node cannot make one, nor pass a name that is not UTF-8 as an argument. */
async function makePipe(place: Buffer, mode: number): Promise<void> {
  const made = promisify(execFile)("xargs", ["-0", "mkfifo", "-m", (mode & 0o777).toString(8)]);
  made.child.stdin?.on("error", () => {}).end(place);
  await made;
}
