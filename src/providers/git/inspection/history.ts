import { join } from "node:path";
import { exists, namesIn } from "../../../disk.ts";
import type { InnerRisk, Risk } from "../../../machines/workspace/storage.ts";
import { notHeld, openRepository, type Repository, reflogCommits, typesOf } from "../repository.ts";
import { withScratch } from "../scratch.ts";
import { visitedCommits } from "./commits.ts";
import { type Fate, survivorOf } from "./fate.ts";
import { unfinishedRisks } from "./git-dir.ts";
import { loneLfsObject } from "./lfs.ts";
import { askRemotes, remoteUrls } from "./remotes.ts";
import { risk, submoduleRisk } from "./risk.ts";
import { findRepositories } from "./search.ts";

/** What is at risk in the repositories that git keeps for submodules, whether or not they are still checked out. */
export async function moduleRisks({ gitDir, signal }: Repository, fate: Fate): Promise<Risk[]> {
  const modules = join(gitDir, "modules");
  if (!(await exists(modules))) return [];
  const risks: Risk[] = [];
  for (const { path } of await findRepositories(modules, new Set(), signal)) {
    const [first] = await historyRisks(await openRepository(join(modules, path), signal), fate);
    if (first?.code === "unknown") risks.push(risk("unknown", `the remote of the submodule ${path}`));
    else if (first !== undefined) risks.push(submoduleRisk(path, first));
  }
  return risks;
}

/** What is at risk in a git directory that goes whole. */
export async function historyRisks(repository: Repository, fate: Fate): Promise<InnerRisk[]> {
  const risks = [...(await unfinishedRisks(repository)), ...(await moduleRisks(repository, fate))];
  // Other worktrees would lose their repository.
  const worktrees = join(repository.gitDir, "worktrees");
  if ((await namesIn(worktrees)).length > 0) risks.push(risk("local_data", worktrees));
  if (risks.length > 0) return risks;

  return withScratch(repository, async (scratch): Promise<InnerRisk[]> => {
    const urls = await remoteUrls(repository, fate.doomed);
    const { commits, tags } = await ownHistory(repository, await survivorOf(repository, fate));
    if (commits.length > 0 || tags.length > 0) {
      const remotes = await askRemotes(repository, scratch, urls);
      const [tag] = tags.find(([, id]) => !remotes.tips.has(id)) ?? [];
      const [commit] = tag === undefined ? await remotes.lacking(commits) : [];
      if ((tag ?? commit) !== undefined && remotes.unreachable.size > 0) return [risk("unknown")];
      if (tag !== undefined) return [risk("unpushed_tag", tag)];
      if (commit !== undefined) return [risk("unpushed_commit", commit)];
    }
    const object = await loneLfsObject(repository, scratch, fate, [...urls.values()]);
    return object === null ? [] : [risk("lfs_object", object)];
  });
}

const ownRefs = ({ refs }: Repository) => [...refs].filter(([name]) => !/^refs\/(remotes|prefetch)\//.test(name));

/** Every branch, tag, stash and remembered commit that `survivor` lacks. `tags` are the refs to anything but a commit. */
async function ownHistory(repository: Repository, survivor: Repository | null) {
  const { git, head } = repository;
  const own = new Map(ownRefs(repository));
  const types = await typesOf(git, own.values());
  const holders = survivor === null ? [] : [...ownRefs(survivor).map(([, id]) => id), survivor.head ?? []].flat();
  const tags = [...own].filter(([, id]) => types.get(id) !== "commit" && !holders.includes(id));
  const commits = new Set([
    ...(head ? [head] : []),
    ...own.values(),
    ...(await visitedCommits(repository)),
    ...(await reflogCommits(git, own.keys())),
  ]);
  if (survivor === null) return { tags, commits: [...commits] };
  // To `notHeld`, a commit that the survivor has never seen would count for nothing.
  const there = await typesOf(survivor.git, commits);
  const loose = new Set(await notHeld(survivor.git, [...commits], holders));
  return { tags, commits: [...commits].filter((commit) => loose.has(commit) || there.get(commit) === "missing") };
}
