import { limits } from "../../../limits.ts";
import type { Inspection, PullRequest, Risk } from "../../../machines/workspace/storage.ts";
import { commitOf, isHeld, type Repository } from "../repository.ts";
import type { Scratch } from "../scratch.ts";
import type { Remotes } from "./remotes.ts";
import { risk } from "./risk.ts";
import { isSquashedInto } from "./squash.ts";

/** What a checkout's commits are measured against. */
export interface Base {
  /** The branch or tag to look for on the remotes; null for their default branches. */
  readonly remote: string | null;
  /** The local refs that stand for it in a repository with no remote. */
  readonly local: readonly string[];
  /** A commit of the base that the checkout began from. Nothing up to it is the checkout's own work. */
  readonly start: string | null;
  readonly pullRequest?: PullRequest | undefined;
}

/** Where HEAD's commits have got to, and the risk if that is nowhere. */
export type Delivery = Pick<Inspection, "mergedIntoBase" | "remotelyRecoverable"> & { readonly risks: Risk[] };

/** Finds out whether HEAD is merged, and whether it is pushed. */
export async function deliveryOf(
  repository: Repository,
  { git }: Scratch,
  remotes: Remotes,
  base: Base,
): Promise<Delivery> {
  const { head } = repository;
  const unknown = () => Array.from(remotes.unreachable, (name) => risk("unknown", `the remote ${name}`));
  if (head === null) return { mergedIntoBase: true, remotelyRecoverable: false, risks: [] };
  if (!remotes.anyReached && remotes.unreachable.size > 0) {
    return { mergedIntoBase: null, remotelyRecoverable: null, risks: unknown() };
  }

  const tips = remotes.anyReached ? await remotes.bases(base.remote) : await localTips(repository, base.local);
  let merged =
    base.pullRequest?.headSha === head || (await isHeld(git, head, base.start ? [base.start, ...tips] : tips));
  for (const tip of new Set(tips)) merged ||= await isSquashedInto(git, head, tip);
  const pushed = (await remotes.lacking([head])).length === 0;
  if (pushed && !merged) {
    // Someone may have added to the pull request before it was squashed.
    for (const later of (await remotes.continuations(head)).slice(0, limits.continuationsMax)) {
      for (const tip of new Set(tips)) merged ||= await isSquashedInto(git, later, tip);
    }
  }

  const certain = remotes.unreachable.size === 0;
  const no = certain ? false : null;
  return {
    mergedIntoBase: merged || no,
    remotelyRecoverable: pushed || no,
    risks: merged || pushed ? [] : certain ? [risk("unpushed_commit", head)] : unknown(),
  };
}

/** The commits that those of `names` which exist point to. */
async function localTips({ git }: Repository, names: readonly string[]): Promise<string[]> {
  return (await Promise.all(names.map((name) => commitOf(git, name)))).filter((tip) => tip !== null);
}
