import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { statOf } from "../../../disk.ts";
import type { Repository } from "../repository.ts";
import { type CryptKey, cryptKeysIn, encryptionOf } from "./crypt.ts";
import { type Fate, survivorOf } from "./fate.ts";
import { isInStore, lfsStoresOf, pointerTo } from "./lfs.ts";

/** What a repository's filters would make its files from. They are looked for only once a file differs. */
export interface Stores {
  readonly objectFormat: string;
  readonly find: () => Promise<{ readonly lfs: readonly string[]; readonly keys: readonly CryptKey[] }>;
}

/** The stores of a worktree, or of a repository inside it. */
export function storesOf(repository: Repository, fate: Fate): Stores {
  async function look() {
    const survivor = await survivorOf(repository, fate);
    const lasting = survivor === null ? [] : await lfsStoresOf(survivor, fate, "lasting");
    // The store of a repository that goes whole is judged with its history.
    const own = survivor === repository ? [] : await lfsStoresOf(repository, fate, "all");
    return { lfs: [...lasting, ...own], keys: survivor === null ? [] : await cryptKeysIn(survivor.commonDir, fate) };
  }
  let found: ReturnType<typeof look> | undefined;
  return { objectFormat: repository.objectFormat, find: () => (found ??= look()) };
}

/**
 * A second look at a file that git, with its filters off, calls modified. Its bytes can be got back if they are the
 * blob's own, if the blob is an LFS pointer to them and a store has them, or if the blob is their encryption by git-crypt.
 */
export async function isStored({ objectFormat, find }: Stores, file: string, blob: string): Promise<boolean> {
  const stats = await statOf(file);
  if (!stats?.isFile()) return false;
  const { size } = stats;
  const blobHash = (bytes: number) => createHash(objectFormat).update(`blob ${bytes}\0`);
  const asBlob = blobHash(size);
  const asLfsObject = createHash("sha256");
  for await (const chunk of createReadStream(file)) {
    asBlob.update(chunk);
    asLfsObject.update(chunk);
  }
  if (asBlob.digest("hex") === blob) return true;

  const { lfs, keys } = await find();
  const object = { id: asLfsObject.digest("hex"), size };
  const pointer = pointerTo(object);
  if (blobHash(pointer.length).update(pointer).digest("hex") === blob) return isInStore(lfs, object);

  for (const key of keys) {
    const { header, cipher } = await encryptionOf(file, key);
    const encrypted = blobHash(header.length + size).update(header);
    for await (const chunk of createReadStream(file)) encrypted.update(cipher.update(chunk));
    if (encrypted.digest("hex") === blob) return true;
  }
  return false;
}
