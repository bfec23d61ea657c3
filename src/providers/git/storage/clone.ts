import { rename, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { deleteTree, exists, makeDirectory } from "../../../disk.ts";
import { digest } from "../../../machines/core/digest.ts";
import { remoteFailure } from "../failure.ts";
import { fetchRemote, type Listing, listRemote } from "../remote.ts";
import { listRefs, openRepository } from "../repository.ts";
import { lines, runGit, withOptions } from "../run.ts";
import { withScratch } from "../scratch.ts";
import { disarm } from "./disarm.ts";
import { type Term, withLock } from "./lock.ts";

const tracking = "+refs/heads/*:refs/remotes/origin/*";

/** Where a tenant's private bare clone of `url` is kept. */
export function clonePath(directory: string, tenant: string, url: string): string {
  return join(directory, "clones", `${digest([tenant, url]).slice(0, 20)}.git`);
}

/** Makes or updates that clone, and gives its path. */
export async function syncClone(directory: string, tenant: string, url: string, term: Term): Promise<string> {
  const path = clonePath(directory, tenant, url);
  const reachedBefore = await exists(path);
  const listing = await listRemote(withOptions(runGit, { signal: term.signal }), url).catch((error: unknown) => {
    throw remoteFailure(error, reachedBefore);
  });
  return withLock(join(directory, "locks", basename(path)), term, async () => {
    if (!(await exists(path))) await initialise(path, url, listing, term.signal);
    await update(path, url, listing, term.signal);
    return path;
  });
}

async function initialise(path: string, url: string, { refs }: Listing, signal: AbortSignal): Promise<void> {
  const draft = `${path}.new`;
  const format = [...refs.values()].some((id) => id.length === 64) ? "sha256" : "sha1";
  await deleteTree(draft);
  await makeDirectory(draft);
  const git = withOptions(runGit, { signal, env: { GIT_DIR: draft } });
  await git(["init", "--quiet", "--bare", `--object-format=${format}`]);
  await git(["config", "core.logAllRefUpdates", "true"]);
  await git(["remote", "add", "--", "origin", url]);
  await rename(draft, path);
}

/** Agents can write the clone's configuration, so a scratch does the fetching, straight into the clone's objects. */
async function update(path: string, url: string, { defaultRef }: Listing, signal: AbortSignal): Promise<void> {
  const clone = await openRepository(path, signal);
  const before = new Map([...clone.refs].filter(([ref]) => /^refs\/remotes\/origin\/(?!HEAD$)/.test(ref)));
  const after = await withScratch(clone, async (scratch) => {
    const git = withOptions(scratch.git, { env: { GIT_OBJECT_DIRECTORY: join(path, "objects") } });
    await writeFile(join(scratch.path, "packed-refs"), lines(Array.from(before, ([ref, id]) => `${id} ${ref}`)));
    await fetchRemote(git, url, [tracking, "+refs/tags/*:refs/tags/*"]).catch((error: unknown) => {
      throw remoteFailure(error, true);
    });
    return (await listRefs(git)).refs;
  });

  const deletions = [...before.keys()].filter((ref) => !after.has(ref)).map((ref) => `delete ${ref}`);
  const updates = [...after]
    .filter(([ref, id]) => clone.refs.get(ref) !== id)
    .map(([ref, id]) => `update ${ref} ${id}`);
  const writer = await disarm(clone.git);
  // Apart, since one transaction cannot replace the branch `a` with `a/b`.
  for (const commands of [deletions, updates]) {
    if (commands.length > 0) await writer(["update-ref", "--no-deref", "--stdin"], { input: lines(commands) });
  }
  if (defaultRef === undefined) return;
  await writer(["symbolic-ref", "refs/remotes/origin/HEAD", defaultRef.replace("heads", "remotes/origin")]);
}
