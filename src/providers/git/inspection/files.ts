import { join } from "node:path";
import { statOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import type { Repository } from "../repository.ts";
import { cut, type Git, nullIfNo, split, withOptions } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import { enclosing } from "./disposable.ts";
import { risk } from "./risk.ts";
import { isStored } from "./stored.ts";

/** A checkout's files, against an index of ours. */
interface Files {
  readonly submodules: readonly string[];
  /** `risks` are edits, and untracked and ignored files that are not disposable. `clean` are the other tracked files. */
  compare(): Promise<{ risks: Risk[]; clean: string[] }>;
  /** The outermost disposable paths. */
  disposable(): Promise<Set<string>>;
}

const gitlinkMode = "160000";

/**
 * Copies the index without its flags and cached file times, which are all ways to make git overlook an edit. So
 * every tracked file is read.
 */
export async function readFiles(
  repository: Repository,
  scratch: Scratch,
  top: string,
  patterns: readonly string[],
): Promise<Files> {
  const config = await statusConfig(repository, top);
  const git = withOptions(scratch.git, { cwd: top, env: { GIT_WORK_TREE: top }, config });
  const entries = split(await repository.git(["ls-files", "--stage", "-v", "-z"], { encoding: "latin1" }), "\0");
  const input = entries.map((entry) => `${entry.slice(2)}\0`).join("");
  await git(["update-index", "-z", "--index-info"], { input, encoding: "latin1" });

  const pathOf = (entry: string) => Buffer.from(cut(entry, "\t")[1], "latin1").toString();
  const flags = new Map(entries.filter((entry) => /^[a-zS]/.test(entry)).map((entry) => [pathOf(entry), entry[0]]));
  const others = async (...options: string[]) =>
    split(await git(["ls-files", "--others", "-z", ...options, ...patterns.map((it) => `--exclude=${it}`)]), "\0");

  return {
    submodules: [...new Set(entries.filter((entry) => entry.startsWith(gitlinkMode, 2)).map(pathOf))],
    disposable: async () => new Set(patterns.length === 0 ? [] : await others("--ignored", "--directory")),
    async compare() {
      const [status, indispensable] = await Promise.all([statusOf(git), others()]);
      const edits = await editRisks(repository, top, status.changed, flags);
      const changed = new Set(status.changed.map(({ path }) => path));
      const tracked = entries.filter((entry) => !entry.startsWith(gitlinkMode, 2)).map(pathOf);
      return {
        risks: [...edits, ...strayRisks(status, indispensable)],
        clean: tracked.filter((path) => !changed.has(path)),
      };
    },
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

interface Status {
  readonly changed: Change[];
  readonly untracked: Set<string>;
  readonly ignored: Set<string>;
}

async function statusOf(git: Git): Promise<Status> {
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

/** `flags` has `S` or `s` for a path marked skip-worktree, and another letter for assume-unchanged. */
async function editRisks(
  repository: Repository,
  top: string,
  changed: readonly Change[],
  flags: ReadonlyMap<string, string | undefined>,
): Promise<Risk[]> {
  // With the directory gone, only what was staged is left to lose.
  const present = (await statOf(join(top, ".git"))) !== null;
  const risks: Risk[] = [];
  for (const { path, state, blob } of changed) {
    if (risks.length >= limits.risksListedMax) break;
    if (state === ".D" && (!present || flags.get(path)?.toUpperCase() === "S")) continue;
    if (state === ".M" && blob && (await isStored(repository, join(top, path), blob))) continue;
    risks.push(risk(state.startsWith(".") && flags.has(path) ? "hidden_edit" : "dirty", path));
  }
  return risks;
}

/** An ignored directory is named once, unless a single file is all that matters in it. */
function strayRisks({ untracked, ignored }: Status, indispensable: readonly string[]): Risk[] {
  const named = new Map<string, string>();
  for (const path of indispensable) {
    if (untracked.has(path)) continue;
    const root = enclosing(ignored, path) ?? path;
    named.set(root, named.has(root) ? root : path);
  }
  return [
    ...Array.from(untracked, (path) => risk("untracked", path)),
    ...Array.from(named.values(), (path) => risk("ignored_file", path)),
  ];
}
