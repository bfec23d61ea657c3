import { createHash } from "node:crypto";
import { basename, dirname, join, relative, resolve } from "node:path";
import {
  deleteFile,
  deleteTree,
  isWithin,
  makeDirectory,
  namesIn,
  realPathOf,
  textOf,
  writeDurably,
} from "../../../disk.ts";
import { WorkspaceError } from "../../provider.ts";
import { remoteFailure } from "../failure.ts";
import { gitAt, openRepository } from "../repository.ts";
import { type Git, GitError, withOptions } from "../run.ts";
import { disarm } from "../storage/disarm.ts";
import { relinkSubmodules } from "../storage/submodules.ts";
import { streamGit } from "./bytes.ts";
import { type Bytes, type Manifest, shown } from "./format.ts";
import { lfsObject, pointerTo } from "./lfs.ts";
import { unpack } from "./unpack.ts";
import { emptyDirectory, writerIn } from "./writer.ts";

/** A new worktree, of a clone that serves it alone. */
interface Target {
  readonly top: string;
  readonly gitDir: string;
  readonly url: string;
}

/** What a restore leaves to be known. */
export interface Restored {
  /** The refs and LFS objects that came with the export, and so may be on no server. */
  readonly refs: ReadonlySet<string>;
  readonly lfsObjects: ReadonlySet<string>;
  readonly notes: readonly string[];
}

/** Makes a new checkout into the one that was saved, with its settings and hooks. So it is only for a sandbox. */
export async function restore(bytes: Bytes, { top, gitDir, url }: Target, signal: AbortSignal): Promise<Restored> {
  const { commonDir } = await openRepository(gitDir, signal);
  const git = gitAt(gitDir, signal, top);
  const writers = {
    tree: writerIn(top),
    own: writerIn(gitDir, { replace: true }),
    common: writerIn(commonDir, { replace: true }),
  };
  const lfsObjects = new Set<string>();
  const sockets: string[] = [];
  let hasModules = false;

  const manifest = await unpack(bytes, {
    git,
    gitDir,
    url,
    async begin() {
      await emptyDirectory(top, ".git");
      for (const stale of [join(gitDir, "logs"), join(commonDir, "logs")]) await deleteTree(stale);
      await deleteFile(join(gitDir, "ORIG_HEAD"));
    },
    async put(item, body) {
      // The repositories of submodules are used again, unless the export has some of its own.
      if (item.area === "own" && item.path.startsWith("modules/") && !hasModules) {
        hasModules = true;
        await makeDirectory(join(gitDir, "modules"));
        await emptyDirectory(join(gitDir, "modules"));
      }
      const object = item.area === "common" ? lfsObject.exec(item.path)?.[1] : undefined;
      if (object !== undefined) lfsObjects.add(object);
      if (item.kind === "socket") sockets.push(item.path);
      await writers[item.area].put(item, body);
    },
    lfsObject: async (id, size, path) => smudged(git, id, size, path),
  });

  const { places } = manifest;
  await relinkSubmodules({ path: places.tree, gitDir: places.own }, { path: top, gitDir }, signal);
  await relinkWorktrees(commonDir, { top, gitDir }, places.tree);
  const writer = await disarm(git);
  await fillSubmodules(writer, manifest);
  for (const each of Object.values(writers)) await each.finish();
  // Some of git's commands take a file with no cached time for an edit.
  await writer(["update-index", "-q", "--unmerged", "--ignore-missing", "--refresh"]).catch(() =>
    signal.throwIfAborted(),
  );
  const notes = sockets.length === 0 ? [] : [`Sockets hold no data, so ${sockets.length} were not made again.`];
  return { refs: new Set(manifest.refs.map(({ name }) => shown(name))), lfsObjects, notes };
}

/** LFS takes the object from its store, or else from its server. */
async function* smudged(git: Git, id: string, size: number, path: string): Bytes {
  const hash = createHash("sha256");
  const lfs = withOptions(git, { network: true });
  try {
    for await (const piece of streamGit(lfs, ["lfs", "smudge", "--", shown(path)], pointerTo(id, size))) {
      hash.update(piece);
      yield piece;
    }
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
  }
  if (hash.digest("hex") !== id) throw new WorkspaceError("filter_failed", `the LFS object ${id} cannot be had`);
}

async function fillSubmodules(git: Git, { submodules }: Manifest): Promise<void> {
  if (submodules.length === 0) return;
  const update = ["submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--force", "--"];
  await git([...update, ...submodules.map(shown)], { network: true }).catch((error: unknown) => {
    throw remoteFailure(error, true);
  });
}

/** Worktrees inside the checkout, and their git directories, name each other by where they were. */
export async function relinkWorktrees(
  commonDir: string,
  { top, gitDir }: Pick<Target, "top" | "gitDir">,
  was: string,
): Promise<void> {
  for (const name of await namesIn(join(commonDir, "worktrees"))) {
    const other = join(commonDir, "worktrees", name);
    const named = name === basename(gitDir) ? null : await textOf(join(other, "gitdir"));
    const before = named === null ? null : dirname(resolve(other, named.trimEnd()));
    if (before === null || !isWithin(before, was)) continue;
    const place = join(top, relative(was, before));
    if ((await realPathOf(place)) !== place || (await textOf(join(place, ".git"))) === null) continue;
    await writeDurably(join(place, ".git"), `gitdir: ${other}\n`);
    await writeDurably(join(other, "gitdir"), `${join(place, ".git")}\n`);
  }
}
