import type { Stats } from "node:fs";
import { constants, lstat, open, readdir, readlink } from "node:fs/promises";
import { exportLimits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { hasCode } from "../../../process/errors.ts";
import { risk } from "../inspection/risk.ts";
import { type Area, type Item, named, shown, under } from "./format.ts";

/** The checkout holds something that an export cannot. */
export class Unsavable extends Error {
  override readonly name = "Unsavable";
  readonly risks: Risk[];

  constructor(risks: Risk[], options?: ErrorOptions) {
    super("the checkout cannot be saved", options);
    this.risks = risks;
  }
}

/** One area to list. */
export interface Walk {
  readonly area: Area;
  readonly root: string;
  readonly signal: AbortSignal | undefined;
  /** Is asked of a directory before it is entered. */
  isLeftOut(path: string): boolean | Promise<boolean>;
  /** Gives what to save in place of an item, if anything. */
  readonly refine?: (item: Item) => Promise<Item | null>;
}

/** All that is under a directory, parents first. It follows no link, and throws for what it cannot read or describe. */
export async function listItems(walk: Walk): Promise<Item[]> {
  const { area, root, signal, refine = async (item) => item } = walk;
  const items: Item[] = [];
  const risks: Risk[] = [];
  const failed = (path: string) => (error: unknown) => {
    signal?.throwIfAborted();
    if (!hasCode(error, "ENOENT"))
      risks.push(risk("local_data", shown(area === "tree" ? path : `${named(root)}/${path}`)));
    return null;
  };

  async function look(path: string): Promise<Item | null> {
    if (await walk.isLeftOut(path)) return null;
    return refine(await describe({ area, path }, under(root, path), await lstat(under(root, path))));
  }

  async function visit(directory: string): Promise<void> {
    const names = (await readdir(under(root, directory), "latin1").catch(failed(directory)))?.sort() ?? [];
    for (let at = 0; at < names.length; at += exportLimits.filesReadAtOnceMax) {
      signal?.throwIfAborted();
      const paths = names.slice(at, at + exportLimits.filesReadAtOnceMax).map((name) => directory + name);
      for (const item of await Promise.all(paths.map((path) => look(path).catch(failed(path))))) {
        if (item !== null) items.push(item);
        if (item?.kind === "directory") await visit(`${item.path}/`);
      }
    }
  }

  await visit("");
  if (risks.length > 0) throw new Unsavable(risks);
  return items;
}

async function describe(place: Pick<Item, "area" | "path">, file: Buffer, stats: Stats): Promise<Item> {
  const mode = stats.mode & 0o7777;
  if (stats.isDirectory()) return { kind: "directory", ...place, mode };
  if (stats.isFIFO() || stats.isSocket()) return { kind: stats.isFIFO() ? "pipe" : "socket", ...place, mode };
  const standing = "changed";
  if (stats.isSymbolicLink()) return { kind: "link", ...place, target: await readlink(file, "latin1"), standing };
  if (!stats.isFile()) throw new Error("a device cannot be saved");
  const modifiedMs = Math.max(0, Math.round(stats.mtimeMs));
  return { kind: "file", ...place, mode, size: stats.size, modifiedMs, standing };
}

/** The first `size` bytes of a file. It throws if there are fewer, as when the file was cut since it was listed. */
export async function* contentsOf(path: Buffer, size: number): AsyncGenerator<Buffer> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    for (let left = size; left > 0; ) {
      const buffer = Buffer.allocUnsafe(Math.min(left, pieceBytes));
      // Node 20.9 reads nothing unless it is told the length.
      const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
      if (bytesRead === 0) throw new Error("the file has become shorter");
      left -= bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

const pieceBytes = 256 * 1024;
