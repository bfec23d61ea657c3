import { join } from "node:path";
import { statOf } from "../../../disk.ts";
import type { Repository } from "../repository.ts";
import { cut, type Git, nullIfNo, split, withOptions } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import { isStored, type Stores } from "./stored.ts";

/** A checkout's files, against an index of ours. */
export interface Files {
  readonly top: string;
  /** Has that index, and the checkout as its work tree. */
  readonly git: Git;
  readonly submodules: readonly string[];
  /** The other paths in the index. */
  readonly tracked: readonly string[];
  /** `S` or `s` for a path marked skip-worktree, and another letter for assume-unchanged. */
  readonly flags: ReadonlyMap<string, string | undefined>;
}

const gitlinkMode = "160000";

/**
 * Copies the index without its flags and cached file times, which are all ways to make git overlook an edit. So
 * every tracked file is read.
 */
export async function readFiles(repository: Repository, scratch: Scratch, top: string): Promise<Files> {
  const config = await statusConfig(repository, top);
  const git = withOptions(scratch.git, { cwd: top, env: { GIT_WORK_TREE: top }, config });
  const entries = split(await repository.git(["ls-files", "--stage", "-v", "-z"], { encoding: "latin1" }), "\0");
  const input = entries.map((entry) => `${entry.slice(2)}\0`).join("");
  await git(["update-index", "-z", "--index-info"], { input, encoding: "latin1" });

  const pathOf = (entry: string) => Buffer.from(cut(entry, "\t")[1], "latin1").toString();
  return {
    top,
    git,
    submodules: [...new Set(entries.filter((entry) => entry.startsWith(gitlinkMode, 2)).map(pathOf))],
    tracked: entries.filter((entry) => !entry.startsWith(gitlinkMode, 2)).map(pathOf),
    flags: new Map(entries.filter((entry) => /^[a-zS]/.test(entry)).map((entry) => [pathOf(entry), entry[0]])),
  };
}

/** Takes over only the settings that say how files were written. What the file system can do, we see for ourselves. */
async function statusConfig({ git, gitDir }: Repository, top: string): Promise<Record<string, string>> {
  const wanted = "^core\\.(autocrlf|eol|symlinks|precomposeunicode|excludesfile)$";
  const [listed, head, lower, upper] = await Promise.all([
    nullIfNo(git(["config", "-z", "--get-regexp", wanted])),
    statOf(join(gitDir, "HEAD")),
    statOf(join(top, ".git")),
    statOf(join(top, ".GIT")),
  ]);
  return {
    ...Object.fromEntries(split(listed ?? "", "\0").map((setting) => cut(setting, "\n"))),
    "core.fileMode": String(((head?.mode ?? 0) & 0o100) === 0),
    "core.ignoreCase": String(upper !== null && upper.ino === lower?.ino),
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "core.sparseCheckout": "false",
    "core.untrackedCache": "false",
  };
}

interface Change {
  readonly path: string;
  /** Two letters, for the index and the file: `.` unchanged, `M` modified, `D` deleted, and so on. */
  readonly state: string;
  /** The blob in the index, unless the file's mode differs too. */
  readonly blob: string | undefined;
}

/** How files differ from HEAD and the index. An ignored directory stands for all that is in it. */
export interface Status {
  readonly changed: Change[];
  readonly untracked: Set<string>;
  readonly ignored: Set<string>;
}

/** Compares every file. */
export async function statusOf({ git }: Files): Promise<Status> {
  // With "dirty", git compares a submodule's commit but starts no git inside it, under the submodule's configuration.
  const options = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty", "--no-renames"];
  const status: Status = { changed: [], untracked: new Set(), ignored: new Set() };
  for (const entry of split(await git(["status", "--porcelain=v2", "-z", ...options]), "\0")) {
    const fields = entry.split(" ");
    const [kind, state = "", , , indexMode, fileMode, , blob] = fields;
    if (kind === "?") status.untracked.add(entry.slice(2));
    else if (kind === "!") status.ignored.add(entry.slice(2));
    else if (kind !== "#") {
      const path = fields.slice(kind === "u" ? 10 : 8).join(" ");
      status.changed.push({ path, state, blob: indexMode === fileMode ? blob : undefined });
    }
  }
  return status;
}

/** The changes that are work: not a file that a sparse checkout leaves out, or one that a filter only dressed up. */
export async function* editsIn({ top, flags }: Files, { changed }: Status, stores: Stores): AsyncGenerator<Change> {
  // With the directory gone, only what was staged is left to lose.
  const present = (await statOf(join(top, ".git"))) !== null;
  for (const change of changed) {
    const { path, state, blob } = change;
    if (state === ".D" && (!present || flags.get(path)?.toUpperCase() === "S")) continue;
    if (state === ".M" && blob && (await isStored(stores, join(top, path), blob))) continue;
    yield change;
  }
}
