import { join, posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { makeDirectory } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { toPatterns } from "../inspection/disposable.ts";
import { risk } from "../inspection/risk.ts";
import { split } from "../run.ts";
import { type Item, type Stage, shown } from "./format.ts";
import { lfsObject } from "./lfs.ts";
import type { Opened } from "./opened.ts";
import { gitlinkMode, settled, writeIndex } from "./staging.ts";
import { parentsOf } from "./tree-items.ts";

/** What a repository's git directory has that is no work: settings, hooks, reflogs and caches. */
const housekeeping =
  /^(config(\.worktree)?|description|hooks|info|logs|lfs|branches|rr-cache|gc\.\w+|moorline.*)(\/|$)/;

/**
 * What is at risk in an export's index and files. The sandbox's own inspection has the better names, so it is used
 * wherever it has found the same kind of thing.
 */
export async function heldRisks(
  opened: Opened,
  items: readonly Item[],
  disposable: readonly string[],
  isItemized: boolean,
): Promise<Risk[]> {
  const { manifest, staged, committed } = opened;
  const content = (stages: readonly Stage[] = []) =>
    stages.map(({ mode, id, stage, flags }) => [mode, id, stage, flags.includes("intent_to_add")]);
  const edits = staged.filter(({ path, stages }) => !isDeepStrictEqual(content(stages), content(committed.get(path))));
  const found = items.flatMap((item) => (item.area === "tree" ? treeRisk(opened, item) : gitRisk(item)) ?? []);

  const isIgnored = (item: Item) => item.area === "tree" && treeRisk(opened, item)?.code === "ignored_file";
  const ignored = await notDisposable(
    opened,
    items.filter(isIgnored).map(({ path }) => path),
    disposable,
  );
  const stillIgnored = new Set(ignored.flatMap((path) => [path, ...parentsOf(path).map((it) => `${it}/`)]).map(shown));
  const reported = manifest.risks.filter(
    ({ code, subject }) => code !== "ignored_file" || stillIgnored.has(subject ?? ""),
  );
  const derived = [
    ...edits.map(({ path }) => risk("dirty", shown(path))),
    ...found.filter(({ code }) => code !== "ignored_file"),
    ...ignored.map((path) => risk("ignored_file", shown(path))),
  ];
  const codes = new Set(reported.map(({ code }) => code));
  codes.delete("local_data");
  // The sandbox's own list stops at a limit, and a count must go past that.
  for (const [code, some] of Map.groupBy(isItemized ? reported : [], (found) => found.code))
    if (some.length >= limits.risksListedMax) codes.delete(code);
  return [...reported, ...derived.filter(({ code }) => !codes.has(code))];
}

function treeRisk({ index }: Opened, item: Item): Risk | null {
  const { kind, path } = item;
  if (kind === "directory" || kind === "pipe" || kind === "socket") return null;
  const submodule = parentsOf(path).find((parent) => index.get(parent)?.some(({ mode }) => mode === gitlinkMode));
  if (submodule !== undefined) return risk("submodule", shown(submodule));
  const nested = /^(.*?)\/\.git(\/|$)/s.exec(path)?.[1];
  if (nested !== undefined) return risk("nested_repository", shown(nested));
  // A link holds no data, but one to another file of the checkout may have been meant for a commit.
  if (kind === "link" && !index.has(path)) {
    const leadsOut = posix.isAbsolute(item.target) || /^\.\.(\/|$)/.test(posix.join(posix.dirname(path), item.target));
    if (item.standing === "ignored" || leadsOut) return null;
  }
  if (!index.has(path))
    return risk("standing" in item && item.standing === "ignored" ? "ignored_file" : "untracked", shown(path));

  const { mode, flags = [] } = settled(index, path) ?? {};
  if ("standing" in item && item.standing === "clean") return null;
  if (kind === "tracked" && ((item.mode & 0o100) !== 0) === (mode === "100755")) return null;
  if (kind === "absent" && flags.includes("skip_worktree")) return null;
  return risk(flags.length > 0 ? "hidden_edit" : "dirty", shown(path));
}

/** A worktree on a node leaves these behind in its repository. Here they go with the export. */
function gitRisk({ kind, area, path }: Item): Risk | null {
  if (kind !== "file") return null;
  if (area === "own") return path.startsWith("modules/") ? risk("submodule") : null;
  // Git cannot tell whether an LFS server has an object.
  if (lfsObject.test(path)) return risk("local_data", "the LFS objects that it added");
  return housekeeping.test(path)
    ? null
    : risk("local_data", `${shown(path.split("/", 2).join("/"))} in its git directory`);
}

/** What was not disposable when it was saved may be now. Git matches the names in an index, and looks at no file. */
async function notDisposable({ scratch, manifest }: Opened, paths: string[], disposable: readonly string[]) {
  const patterns = toPatterns(disposable).map((pattern) => `--exclude=${pattern}`);
  if (patterns.length === 0 || paths.length === 0) return paths;
  const id = "1".repeat(manifest.objectFormat === "sha256" ? 64 : 40);
  const stages = [{ mode: "100644", id, stage: 0, flags: [] }] as const;
  await writeIndex(scratch.path, manifest.objectFormat, new Map(paths.map((path) => [path, stages])));
  const empty = join(scratch.path, "nothing");
  await makeDirectory(empty);
  const options = { cwd: empty, env: { GIT_WORK_TREE: empty }, encoding: "latin1" } as const;
  const matched = new Set(
    split(await scratch.git(["ls-files", "--cached", "--ignored", "-z", ...patterns], options), "\0"),
  );
  return paths.filter((path) => !matched.has(path));
}
