import { createHash } from "node:crypto";
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { makeDirectory } from "../../../disk.ts";
import { exportLimits } from "../../../limits.ts";
import type { Saved } from "../../../machines/workspace/saved.ts";
import type { ProviderRequest } from "../../provider.ts";
import { withLogin } from "../credential.ts";
import { localFailure } from "../failure.ts";
import { isUrl } from "../remote.ts";
import type { Repository } from "../repository.ts";
import { type Scratch, withScratch } from "../scratch.ts";
import { checkRepository } from "../source.ts";
import { syncClone } from "../storage/clone.ts";
import { within } from "../storage/lock.ts";
import { openingOf, readExport } from "./container.ts";
import { type Bytes, damaged, type Item, type Manifest, type Staged } from "./format.ts";
import { obtainFloor, refused, takePack } from "./objects.ts";
import { applyChange, type Index, indexOfCommit } from "./staging.ts";

/** What a node needs to open an export. */
export interface Opening<Request extends ProviderRequest = ProviderRequest> {
  /** Where this node keeps clones of sources. They are only a cache, which the git provider may share. */
  readonly directory: string;
  /** The repository, the base and what is disposable are taken from here, and never from the export. */
  readonly request: Request;
  readonly read: () => Bytes;
  readonly signal: AbortSignal;
}

/** An export in a scratch bare repository over a clone of its source. None of its names is used as a path. */
export interface Opened {
  readonly url: string;
  readonly clone: Repository;
  readonly scratch: Scratch;
  readonly manifest: Manifest;
  readonly committed: Index;
  readonly staged: readonly Staged[];
  readonly index: Index;
  /** To be read once, to the end. Only then are `staged` and `index` complete, and the export known to be whole. */
  readonly items: AsyncIterable<{ readonly item: Item; readonly body: Bytes }>;
}

/** What a sandbox clones. It never adds a worktree to a repository, even one on a disk that it can see. */
export function urlOf(repository: string): string {
  return isUrl(repository) ? repository : pathToFileURL(resolve(repository)).href;
}

/** Counts and hashes `bytes` as they pass. With `expected`, it throws at their end unless they are those. */
export function measured(
  bytes: Bytes,
  expected?: Pick<Saved, "digest">,
): Bytes & { total(): Pick<Saved, "bytes" | "digest"> } {
  const hash = createHash("sha256");
  let length = 0;
  const total = () => ({ bytes: length, digest: hash.copy().digest("hex") });
  return {
    total,
    async *[Symbol.asyncIterator]() {
      for await (const piece of bytes) {
        length += piece.length;
        if (length > exportLimits.bytesMax) throw damaged("it is past a limit");
        hash.update(piece);
        yield piece;
      }
      if (expected !== undefined && total().digest !== expected.digest) throw damaged("it is not what was saved");
    },
  };
}

/** Lends `use` the export, until the request's deadline. */
export function withOpened<A>(
  { directory, request, read, signal }: Opening,
  use: (opened: Opened) => Promise<A>,
): Promise<A> {
  return withLogin(request, () =>
    within({ deadline: request.deadline, signal }, async (term) => {
      const url = await checkRepository({ repository: urlOf(request.source.repository) });
      await makeDirectory(directory);
      const { repository: clone } = await syncClone(await realpath(directory), request.tenant, url, term);
      return withScratch(clone, (scratch) => open(read(), { url, clone, scratch }, use));
    }),
  ).catch((error: unknown) => {
    throw localFailure(error);
  });
}

async function open<A>(
  bytes: Bytes,
  site: Pick<Opened, "url" | "clone" | "scratch">,
  use: (opened: Opened) => Promise<A>,
) {
  const { git } = site.scratch;
  const parts = readExport(bytes);
  try {
    const { manifest, pack } = await openingOf(parts);
    await obtainFloor(git, site.url, manifest);
    await takePack(git, pack);
    const committed = await indexOfCommit(git, manifest.head).catch(refused("its HEAD"));
    const index = new Map(committed);
    const staged: Staged[] = [];
    async function* items() {
      for await (const { entry, body } of parts) {
        site.clone.signal?.throwIfAborted();
        if ("area" in entry) yield { item: entry, body };
        if (entry.kind !== "staged") continue;
        staged.push(entry);
        applyChange(index, entry);
      }
    }
    return await use({ ...site, manifest, committed, staged, index, items: items() });
  } finally {
    await parts.return(null);
  }
}
