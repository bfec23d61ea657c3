import { basename, join, resolve } from "node:path";
import { namesIn, realPathOf, statOf } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { isUrl } from "../remote.ts";
import type { Repository } from "../repository.ts";
import { nullIfNo, withOptions } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import { type Fate, outlasts, survivorOf } from "./fate.ts";

/** A file that LFS keeps beside a repository. `id` is its SHA-256. */
interface LfsObject {
  readonly id: string;
  readonly size: number;
}

/** What git stores in an object's place. */
export function pointerTo({ id, size }: LfsObject): string {
  return `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize ${size}\n`;
}

/** The directories of a repository's LFS objects: all, or only those that would, or would not, outlast the worktree. */
export async function lfsStoresOf(
  { git, commonDir }: Repository,
  fate: Fate,
  which: "all" | "lasting" | "doomed",
): Promise<string[]> {
  const named = await nullIfNo(git(["config", "lfs.storage"]));
  const stores = new Set<string>();
  for (const storage of ["lfs", ...(named ? [named] : [])]) {
    const store = await realPathOf(resolve(commonDir, storage, "objects"));
    if (store !== null && (which === "all" || (await outlasts(fate, store)) === (which === "lasting")))
      stores.add(store);
  }
  return [...stores];
}

/** Whether one of `stores` has the object. */
export async function isInStore(stores: readonly string[], { id, size }: LfsObject): Promise<boolean> {
  for (const store of stores) {
    const stats = await statOf(join(store, id.slice(0, 2), id.slice(2, 4), id));
    if (stats?.isFile() && stats.size === size) return true;
  }
  return false;
}

async function* objectsIn(path: string): AsyncGenerator<LfsObject> {
  const stats = await statOf(path);
  if (stats?.isDirectory()) for (const name of await namesIn(path)) yield* objectsIn(join(path, name));
  else if (stats !== null) yield { id: basename(path), size: stats.size };
}

/** For a repository that goes whole: an LFS object that only it has. A pushed pointer says nothing of its object. */
export async function loneLfsObject(
  repository: Repository,
  scratch: Scratch,
  fate: Fate,
  urls: readonly string[],
): Promise<string | null> {
  const own = await lfsStoresOf(repository, fate, "doomed");
  if (own.length === 0) return null;
  const survivor = await survivorOf(repository, fate);
  const stores = survivor === null ? [] : await lfsStoresOf(survivor, fate, "lasting");
  for (const path of urls.filter((url) => !isUrl(url))) {
    for (const store of [join(path, "lfs/objects"), join(path, ".git/lfs/objects")]) {
      if (await outlasts(fate, store)) stores.push(store);
    }
  }
  const lacking = async (objects: AsyncIterable<LfsObject> | Iterable<LfsObject>) => {
    const left: LfsObject[] = [];
    for await (const object of objects) if (!(await isInStore(stores, object))) left.push(object);
    return left;
  };

  let left = (await Promise.all(own.map((store) => lacking(objectsIn(store))))).flat();
  if (left.length === 0) return null;
  const declared = await nullIfNo(repository.git(["config", "--blob", "HEAD:.lfsconfig", "lfs.url"]));
  const servers = [
    ...(declared !== null && /^https?:\/\//.test(declared)
      ? [{ "remote.origin.url": declared, "lfs.url": declared }]
      : []),
    ...urls.filter((url) => isUrl(url) && !/^-|::/.test(url)).map((url) => ({ "remote.origin.url": url })),
  ];
  for (const server of servers) {
    if (left.length === 0) break;
    stores.push(await download(repository, scratch, server, left));
    left = await lacking(left);
  }
  return left[0]?.id ?? null;
}

/**
 * Downloads what the server that these settings name has of `objects`, and gives the store that they went to. LFS would also take
 * them from a repository whose objects are borrowed, so this has an empty one of its own.
 */
async function download(
  { signal }: Repository,
  scratch: Scratch,
  server: Record<string, string>,
  objects: readonly LfsObject[],
) {
  const gitDir = join(scratch.path, "lfs.git");
  const git = withOptions(scratch.git, {
    env: { GIT_DIR: gitDir },
    signal: AbortSignal.any([AbortSignal.timeout(delays.gitRemoteMs), ...(signal ? [signal] : [])]),
    config: { ...server, "lfs.storage": join(gitDir, "lfs"), "lfs.transfer.maxretries": "1" },
  });
  const pointers = objects
    .filter(({ id }) => /^[\da-f]{64}$/.test(id))
    .map((object) => `M 100644 inline ${object.id}\ndata ${pointerTo(object).length}\n${pointerTo(object)}`);
  const input = `commit refs/heads/wanted\ncommitter moorline <> 0 +0000\ndata 0\n${pointers.join("")}`;
  await git(["init", "--quiet", "--bare", "--template="]);
  await git(["fast-import", "--quiet", "--force"], { input });
  const fetch = ["lfs", "fetch", "--include=", "--exclude=", "origin", "refs/heads/wanted"];
  // Whatever stops it, an object that did not come has no known copy.
  await git(fetch, { network: true }).catch(() => signal?.throwIfAborted());
  return join(gitDir, "lfs/objects");
}
