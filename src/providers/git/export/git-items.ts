import { basename, dirname, join, resolve } from "node:path";
import { exists, isVacant, isWithin, namesIn, textOf } from "../../../disk.ts";
import { exportLimits } from "../../../limits.ts";
import { ourLock } from "../inspection/git-dir.ts";
import { risk } from "../inspection/risk.ts";
import { gitAt, type Repository } from "../repository.ts";
import { lines, split } from "../run.ts";
import { collect } from "./bytes.ts";
import type { Findings } from "./findings.ts";
import { type Item, named, under } from "./format.ts";
import { lfsObject } from "./lfs.ts";
import { gitlinkMode, readIndex } from "./staging.ts";
import { contentsOf, listItems, Unsavable } from "./walk.ts";

/** What the manifest and the pack stand for, what a new checkout has of its own, and caches. */
const leftOut = {
  own: /^(HEAD|commondir|gitdir|index|sharedindex\.\w+|refs|FETCH_HEAD|fsmonitor--daemon.*)$/,
  common:
    /^(HEAD|objects|refs|packed-refs|shallow|FETCH_HEAD|moorline-lock|logs\/refs\/remotes\/origin|lfs\/(tmp|incomplete|cache)|hooks\/.*\.sample)$/,
};

/** A lock of git's would only stop the next run. */
const isLock = (path: string) =>
  /^((modules|worktrees)\/.*\/)?(index|HEAD|config|packed-refs|\w+_HEAD)\.lock$/.test(path);

/** The files of both git directories: reflogs, paused commands, settings, hooks, LFS objects and submodules. */
export async function gitItems(repository: Repository, found: Findings, givenLfs: readonly string[]): Promise<Item[]> {
  const { gitDir, commonDir, signal } = repository;
  if (await exists(join(commonDir, "reftable"))) throw new Unsavable([risk("local_data", "the reflogs in a reftable")]);
  const modules = new Set(found.submodules.map(({ module }) => module));
  const given = new Set(givenLfs);
  const ours = (await textOf(join(gitDir, "locked")))?.startsWith(ourLock) ? "locked" : null;
  const own = await listItems({
    area: "own",
    root: gitDir,
    signal,
    isLeftOut: (path) => leftOut.own.test(path) || isLock(path) || modules.has(path) || path === ours,
  });
  const common = await listItems({
    area: "common",
    root: commonDir,
    signal,
    isLeftOut: (path) =>
      leftOut.common.test(path) ||
      isLock(path) ||
      path === `worktrees/${named(basename(gitDir))}` ||
      given.has(lfsObject.exec(path)?.[1] ?? ""),
  });
  return [...own, ...common];
}

/**
 * The objects that those files name. Git keeps the state of a rebase and its like in many forms, so any word that is
 * the name of an object counts.
 */
export async function rememberedBy(repository: Repository, items: readonly Item[]): Promise<string[]> {
  const { git, gitDir, commonDir } = repository;
  const words = new Set<string>();
  let logBytes = 0;
  for (const item of items) {
    if (item.kind !== "file" || /^(worktrees\/[^/]+\/)?(modules\/|lfs\/|hooks\/|index$)/.test(item.path)) continue;
    const isLog = /^(worktrees\/[^/]+\/)?logs\//.test(item.path);
    if (isLog) logBytes += item.size;
    if (logBytes > exportLimits.gitStateBytesMax) throw new Unsavable([risk("local_data", "the reflogs")]);
    if (item.size > exportLimits.gitStateBytesMax) continue;
    const file = under(item.area === "own" ? gitDir : commonDir, item.path);
    const text = (await collect(contentsOf(file, item.size))).toString("latin1");
    for (const [word] of text.matchAll(isLog ? /\b[\da-f]{40,64}\b/g : /\b[\da-f]{4,64}\b/g)) words.add(word);
  }
  const found = split(await git(["cat-file", "--batch-check=%(objectname)"], { input: lines(words) }));
  return [...new Set(found.filter((line) => !line.includes(" ")))];
}

/** What other worktrees of the repository have staged. It throws for one whose files lie outside the checkout. */
export async function stagedElsewhere({ gitDir, commonDir, signal }: Repository, top: string): Promise<string[]> {
  const ids = new Set<string>();
  for (const name of await namesIn(join(commonDir, "worktrees"))) {
    const other = join(commonDir, "worktrees", name);
    const link = other === gitDir ? null : await textOf(join(other, "gitdir"));
    if (link === null) continue;
    const place = dirname(resolve(other, link.trimEnd()));
    if (!isWithin(place, top) && !(await isVacant(place))) throw new Unsavable([risk("nested_repository", place)]);
    const stages = [...(await readIndex(gitAt(other, signal))).values()].flat();
    for (const { mode, id, flags } of stages) if (mode !== gitlinkMode && !flags.includes("intent_to_add")) ids.add(id);
  }
  return [...ids];
}
