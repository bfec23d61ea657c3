import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { statOf } from "../../../disk.ts";
import type { Repository } from "../repository.ts";

/**
 * A second look at a file that git, with its filters off, calls modified. Its bytes can be got back if they are the
 * blob's own, or if the blob is an LFS pointer to them and the repository's LFS store has them.
 */
export async function isStored({ objectFormat, commonDir }: Repository, file: string, blob: string): Promise<boolean> {
  const stats = await statOf(file);
  if (!stats?.isFile()) return false;
  const blobHash = (size: number) => createHash(objectFormat).update(`blob ${size}\0`);
  const asBlob = blobHash(stats.size);
  const asLfsObject = createHash("sha256");
  for await (const chunk of createReadStream(file)) {
    asBlob.update(chunk);
    asLfsObject.update(chunk);
  }
  if (asBlob.digest("hex") === blob) return true;

  const id = asLfsObject.digest("hex");
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize ${stats.size}\n`;
  if (blobHash(pointer.length).update(pointer).digest("hex") !== blob) return false;
  return (await statOf(join(commonDir, "lfs/objects", id.slice(0, 2), id.slice(2, 4), id)))?.size === stats.size;
}
