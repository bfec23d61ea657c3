import { join, relative } from "node:path";
import { isWithin, textOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { assess } from "../inspection/assess.ts";
import { fateOf } from "../inspection/fate.ts";
import type { Spared } from "../inspection/fingerprint.ts";
import { privateRisks, unfinishedRisks } from "../inspection/git-dir.ts";
import { remoteUrls } from "../inspection/remotes.ts";
import { isUrl } from "../remote.ts";
import { gitDirOf, openRepository, type Repository } from "../repository.ts";
import { named, shown } from "./format.ts";
import type { Original } from "./save.ts";
import { gitlinkMode, type Index, settled } from "./staging.ts";

/** What an inspection makes of a checkout's files, which decides what its export may leave out. */
export interface Findings {
  readonly risks: Risk[];
  readonly spared: Spared;
  /** Those that hold no work, each with its repository's path in the checkout's git directory. */
  readonly submodules: readonly { readonly path: string; readonly module: string }[];
}

/** These change after the export is made, so whoever judges it finds them out afresh. */
function isPassing({ code, subject }: Risk): boolean {
  const codes = ["unpushed_commit", "detached_commit", "worktree_ref", "head_moved", "process"];
  return codes.includes(code) || (code === "unknown" && subject === "the remote origin");
}

/** If the files cannot be inspected, as when no disk has room for a scratch, nothing is spared. */
export async function findingsOf(repository: Repository, original: Original, index: Index): Promise<Findings> {
  const { top, url, disposable } = original;
  const spared: Spared = new Map();
  try {
    const base = { remote: null, local: [], start: repository.head };
    const risks = (
      await assess(repository, { top, url, disposable, base, spared, isCopy: async () => false })
    ).risks.filter((it) => !isPassing(it));
    return { risks, spared, submodules: await idleSubmodules(repository, original, index, risks) };
  } catch {
    repository.signal?.throwIfAborted();
    const risks = [
      ...(await unfinishedRisks(repository)),
      ...(await privateRisks(repository, fateOf(repository, top))),
    ];
    return { risks, spared: new Map(), submodules: [] };
  }
}

/** The submodules that `git submodule update` would bring back as they are, in another sandbox. */
async function idleSubmodules(
  { gitDir, signal }: Repository,
  original: Original,
  index: Index,
  risks: readonly Risk[],
) {
  // A list that may have been cut short clears nothing.
  if (risks.filter(({ code }) => code === "submodule" || code === "dirty").length >= limits.risksListedMax) return [];
  if (risks.some(({ code, subject }) => code === "unknown" || subject === ".gitmodules")) return [];
  const modules = join(gitDir, "modules");
  const idle: { path: string; module: string }[] = [];
  for (const path of index.keys()) {
    const stage = settled(index, path);
    const own = stage?.mode === gitlinkMode ? await gitDirOf(join(original.top, shown(path)), signal) : null;
    if (own === null || !isWithin(own, modules)) continue;
    const names = [shown(path), relative(modules, own)];
    const isAtRisk = risks.some(({ subject }) => names.some((name) => subject?.includes(name)));
    const isAsRecorded = (await textOf(join(own, "HEAD")))?.trim() === stage?.id;
    // A remote that is a path is this sandbox's own, unless sandboxes share a disk with the source.
    const urls = [...(await remoteUrls(await openRepository(own, signal), [])).values()];
    const isElsewhere = urls.every(isUrl) || original.url.startsWith("file://");
    if (isAsRecorded && isElsewhere && !isAtRisk) idle.push({ path, module: named(relative(gitDir, own)) });
  }
  return idle;
}
