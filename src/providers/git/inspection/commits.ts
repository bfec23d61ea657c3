import { join } from "node:path";
import { textOf } from "../../../disk.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { commitOf, notHeld, type Repository, reflogCommits, typesOf } from "../repository.ts";
import { cut, split } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import type { Remotes } from "./remotes.ts";
import { risk } from "./risk.ts";

const perWorktree = /^refs\/(worktree|bisect|rewritten)\//;

/** A step that a rebase took unaided. Its commit only repeats others, which are judged for themselves. */
const replayed = /^(rebase|pull)\b[^:]*\((pick|fixup|squash)\): /;

/** The commits that HEAD has been at, oldest first. */
export async function visitedCommits({ git, gitDir, head }: Repository): Promise<string[]> {
  // Git will not show the log of an unborn HEAD, so read the file. A reftable repository has none.
  const file = await textOf(join(gitDir, "logs/HEAD"));
  const shown = file === null && head !== null ? await git(["log", "-g", "--format=%H%x09%gs", "HEAD", "--"]) : "";
  const entries = [...split(file ?? "").map((line) => cut(line, " ")[1]), ...split(shown).reverse()];
  return entries.filter((entry) => !replayed.test(cut(entry, "\t")[1])).map((entry) => entry.replace(/\s.*/s, ""));
}

/** Commits that only a linked worktree's own HEAD, reflog and refs lead to. Shared refs and reflogs outlive it. */
export async function strandedCommits(repository: Repository, { git }: Scratch, remotes: Remotes): Promise<Risk[]> {
  const { head, branch, refs } = repository;
  const shared = new Map([...refs].filter(([name]) => !perWorktree.test(name)));
  const own = new Map([...refs].filter(([name]) => perWorktree.test(name)));
  const holders = new Set(shared.values());

  const previous = await commitOf(repository.git, "ORIG_HEAD");
  const visited = new Set([
    ...(previous ? [previous] : []),
    ...(await visitedCommits(repository)).reverse(),
    ...(await reflogCommits(repository.git, own.keys())),
  ]);
  let past = await notHeld(git, [...visited], head ? [head, ...holders] : holders);
  if (past.length > 0) past = await notHeld(git, past, await reflogCommits(repository.git, shared.keys()));

  const present = await notHeld(git, [...(head && branch === null ? [head] : []), ...own.values()], holders);
  const lost = new Set(await remotes.lacking([...present, ...past]));
  const types = await typesOf(git, own.values());
  const lostRefs = [...own].filter(([, id]) => lost.has(id) || (types.get(id) !== "commit" && !holders.has(id)));
  for (const [, id] of lostRefs) lost.delete(id);
  return [
    ...Array.from(lost, (commit) => risk("detached_commit", commit)),
    ...lostRefs.map(([name]) => risk("worktree_ref", name)),
  ];
}
