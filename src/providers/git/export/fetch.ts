import { mkdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { deleteTree, exists, isVacant, makeDirectory, statOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Saved } from "../../../machines/workspace/saved.ts";
import { localFailure, remoteFailure } from "../failure.ts";
import { fetchRemote } from "../remote.ts";
import { gitAt } from "../repository.ts";
import { runGit } from "../run.ts";
import { checkRepository } from "../source.ts";
import { collect } from "./bytes.ts";
import { type Bytes, type Item, type Manifest, shown, under } from "./format.ts";
import { hasDotGit, linkFor, placeOf } from "./laptop.ts";
import { lfsPath } from "./lfs.ts";
import { measured } from "./opened.ts";
import { unpack } from "./unpack.ts";
import { contentsOf } from "./walk.ts";
import { emptyDirectory, PathTaken, writerIn } from "./writer.ts";

/** What to fetch, and where to. */
export interface Fetching {
  readonly saved: Saved;
  readonly read: () => Bytes;
  /** The source's, or any clone that has its base. It is reached with the user's own login, and becomes `origin`. */
  readonly repository: string;
  /** It must be missing or empty. */
  readonly directory: string;
  readonly signal: AbortSignal;
}

/** What a person should know of a fetched checkout. Names in `notes` are quoted, and so safe for a terminal. */
interface Fetched {
  readonly path: string;
  readonly notes: readonly string[];
}

/**
 * Makes a repository with the checkout as it was saved. Whatever the export holds, this writes nothing outside it, and
 * no hook or setting. If it fails, it leaves nothing.
 */
export async function fetchExport({ saved, read, repository, directory, signal }: Fetching): Promise<Fetched> {
  const top = resolve(directory);
  if (!(await isVacant(top))) throw new Error(`${JSON.stringify(top)} is in the way: give a new or empty directory`);
  const url = await checkRepository({ repository });
  const wasThere = await exists(top);
  await makeDirectory(top);
  const gitDir = join(top, ".git");
  // Of two fetches to one place, only one gets past this.
  await mkdir(gitDir);
  try {
    const format = saved.baseCommit.length === 64 ? "sha256" : "sha1";
    await runGit(["init", "--quiet", `--object-format=${format}`, "--", top], { signal });
    const git = gitAt(gitDir, signal, top);
    await git(["remote", "add", "--", "origin", url]);
    await fetchRemote(git, url, ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"]).catch(
      (error: unknown) => {
        throw remoteFailure(error, false);
      },
    );
    return { path: top, notes: await fill(measured(read(), saved), top, url, signal) };
  } catch (error) {
    await (wasThere ? emptyDirectory(top) : deleteTree(top));
    throw localFailure(error);
  }
}

async function fill(bytes: Bytes, top: string, url: string, signal: AbortSignal): Promise<string[]> {
  const gitDir = join(top, ".git");
  const writer = writerIn(top, { modeMask: 0o777 & ~0o022 });
  const notes = new Set<string>();
  const leaveOut = (path: string) => notes.add(`${quoted(path)} was left out: it cannot be made here, or not safely.`);

  async function put(item: Item, body: Bytes, manifest: Manifest): Promise<unknown> {
    signal.throwIfAborted();
    const path = placeOf(item);
    if (path !== null) return writer.put({ ...item, path }, body);
    if (item.area !== "tree") return /^(rebase-\w+|sequencer|BISECT_START)$/.test(item.path) && notes.add(paused);
    const inner = /^(.+?)\/\.git(\/|$)/s.exec(item.path)?.[1];
    if (inner === undefined) return leaveOut(item.path);
    notes.add(`The repository at ${quoted(inner)} has no settings, hooks or index: run git reset in it.`);
    if (item.kind !== "file" || !item.path.endsWith("/.git") || item.size > limits.lineCharsMax) return;
    const link = linkFor(item.path, (await collect(body)).toString("latin1"), manifest);
    return link === null ? leaveOut(item.path) : writer.file(item.path, 0o644, Buffer.from(link, "latin1"));
  }

  const { submodules } = await unpack(bytes, {
    git: gitAt(gitDir, signal, top),
    gitDir,
    url,
    begin: () => deleteTree(join(gitDir, "logs")),
    admits: (path) => !hasDotGit(path),
    async put(item, body, manifest) {
      await put(item, body, manifest).catch((error: unknown) => {
        if (!(error instanceof PathTaken)) throw error;
        leaveOut(item.path);
      });
    },
    async lfsObject(id, size) {
      if ((await statOf(join(gitDir, lfsPath(id))))?.size === size) return contentsOf(under(gitDir, lfsPath(id)), size);
      notes.add("Some files are LFS pointers: run git lfs pull.");
      return null;
    },
  });
  await writer.finish();
  if (submodules.length > 0)
    notes.add("Submodules with no work in them are not checked out: run git submodule update --init.");
  return [...notes];
}

const paused =
  "A rebase, bisection or series of picks was under way. Its commits and files are here, but it cannot be continued.";

function quoted(path: string): string {
  return JSON.stringify(shown(path)).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, "?");
}
