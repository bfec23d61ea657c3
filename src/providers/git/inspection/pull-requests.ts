import { limits } from "../../../limits.ts";
import type { Listing } from "../remote.ts";
import { type Git, lines, split } from "../run.ts";

/** The ref under which a forge keeps a pull request's last commit, even once its branch is deleted. */
export const pullRequest: RegExp = /^refs\/(?:pull|merge-requests)\/(\d+)\/head$/;

/** Those of `tips` that descend from `commit`, the newest first. One that is missing counts for nothing. */
export async function after(git: Git, commit: string, tips: readonly string[]): Promise<string[]> {
  const wanted = new Set(tips);
  const input = lines([...wanted, `^${commit}`]);
  const later = await git(["rev-list", "--ignore-missing", "--ancestry-path", "--stdin"], { input });
  return split(later).filter((id) => wanted.has(id));
}

/** A forge may have very many, and ours is likely to be new. So the newest come first, in batches that grow. */
export function* pullRequestBatches({ refs }: Listing): Generator<Set<string>> {
  const numberOf = (ref: string) => Number(pullRequest.exec(ref)?.[1]);
  const newest = [...refs.keys()]
    .filter((ref) => pullRequest.test(ref))
    .sort((a, b) => numberOf(b) - numberOf(a))
    .slice(0, limits.pullRequestsSearchedMax);
  for (let size = 16; newest.length > 0; size *= 4) yield new Set(newest.splice(0, size));
}
