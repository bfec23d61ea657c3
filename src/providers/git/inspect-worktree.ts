import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { exists } from "../../disk.ts";
import { describeRisk } from "../../machines/workspace/risks.ts";
import type { Risk } from "../../machines/workspace/storage.ts";
import { assess } from "./inspection/assess.ts";
import { visitedCommits } from "./inspection/commits.ts";
import { sameAsPrimary } from "./inspection/copies.ts";
import type { Base } from "./inspection/delivery.ts";
import { ancestors } from "./inspection/processes.ts";
import { risk } from "./inspection/risk.ts";
import { gitAt, gitDirOf, isHeld, openRepository, type Repository } from "./repository.ts";
import { nullIfNo } from "./run.ts";

/** How to judge a worktree. */
interface InspectOptions {
  /** Globs of ignored paths that can be made again, besides the defaults. */
  readonly disposable?: readonly string[] | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Whether a worktree can go, and if not, why. */
interface Verdict {
  readonly safeToRemove: boolean;
  readonly reasons: { readonly code: string; readonly detail: string }[];
}

/** Says what removing any git worktree would lose, and changes nothing. Throws if `path` is not the top of one. */
export async function inspectWorktree(path: string, options: InspectOptions = {}): Promise<Verdict> {
  const top = await realpath(path).catch(() => null);
  if (top === null || !(await exists(join(top, ".git")))) {
    throw new Error(`${JSON.stringify(path)} is not a git worktree: give the top directory of one`);
  }
  const risks = await risksOf(top, options).catch(() => [risk("unknown")]);
  options.signal?.throwIfAborted();
  return {
    safeToRemove: risks.length === 0,
    reasons: risks.map((found) => ({ code: found.code, detail: describeRisk(found, { acceptPushed: true }) })),
  };
}

async function risksOf(top: string, { disposable = [], signal }: InspectOptions): Promise<Risk[]> {
  const gitDir = await gitDirOf(top, signal);
  if (gitDir === null) return [risk("unknown", "the worktree's repository")];
  const repository = await openRepository(gitDir, signal);
  const base = await presumedBase(repository);
  const isCopy = sameAsPrimary(repository, top);
  // Whoever asks from inside the worktree knows that their own shell is there.
  return (await assess(repository, { top, disposable, isCopy, base, bystanders: ancestors() })).risks;
}

/** Nobody told us the base, so take the usual ones, and the commit that the worktree began at if it is on them. */
async function presumedBase(repository: Repository): Promise<Base> {
  const { git, commonDir, signal, branch, refs } = repository;
  const primary = await nullIfNo(gitAt(commonDir, signal)(["symbolic-ref", "--quiet", "HEAD"]));
  const local = [...refs.keys()].filter((ref) => [primary, "refs/heads/main", "refs/heads/master"].includes(ref));
  const others = local.filter((ref) => ref !== `refs/heads/${branch}`).flatMap((ref) => refs.get(ref) ?? []);
  const [first] = await visitedCommits(repository);
  const onBase = first !== undefined && (await isHeld(git, first, others));
  return { remote: null, local, start: onBase ? first : null };
}
