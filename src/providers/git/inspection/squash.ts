import { limits } from "../../../limits.ts";
import { type Git, GitError, lines, split } from "../run.ts";

interface Commit {
  readonly id: string;
  readonly tree: string;
  readonly time: number;
  readonly parent: string | undefined;
}

/**
 * Whether `base` took in the work of `head` as new commits, by squash or rebase. We redo the merge at each point
 * where it could have happened, and look for the resulting tree in the base's history. So later changes to the base
 * do not matter, and unlike a patch id, a match is exact to the byte.
 */
export async function isSquashedInto(git: Git, head: string, base: string): Promise<boolean> {
  const [tip, ...earlier] = await commits(git, ["--topo-order"], [head, `^${base}`]);
  if (tip === undefined) return false;
  const touched = await git(["log", "--format=", "--name-only", "--no-renames", "-z", head, `^${base}`, "--"]);
  const paths = new Set(split(touched, "\0").filter((path) => !path.includes("\n")));
  if (paths.size === 0) return false;

  const order = ["--reverse", "--full-history", "--no-merges"];
  const related = await commits(git, order, [base, `^${head}`, "--", ...paths]);
  const candidates = related.slice(0, limits.squashCandidatesMax);
  const merged = await mergedTrees(git, head, new Set(candidates.flatMap(({ parent }) => parent ?? [])));

  // Commits that add up to nothing leave no mark in a tree. Only the time says whether the merge came after them.
  const endsIdle = earlier.some(({ tree }) => tree === tip.tree);
  return candidates.some(({ tree, time }) => merged.has(tree) && (!endsIdle || time > tip.time));
}

async function commits(git: Git, flags: readonly string[], revisions: readonly string[]): Promise<Commit[]> {
  const format = ["--no-commit-header", "--format=%H %T %ct %P"];
  const listed = await git(["rev-list", ...format, ...flags, "--stdin"], { input: lines(revisions) });
  return split(listed).map((line) => {
    const [id = "", tree = "", time, parent] = split(line, " ");
    return { id, tree, time: Number(time), parent };
  });
}

/** The trees that come of merging `head` into each of `points`, where that is clean and changes something. */
async function mergedTrees(git: Git, head: string, points: ReadonlySet<string>): Promise<Set<string>> {
  if (points.size === 0) return new Set();
  const before = await commits(git, ["--no-walk=unsorted"], [...points]);
  const flags = ["--stdin", "--name-only", "--no-messages", "--allow-unrelated-histories"];
  const input = lines(before.map(({ id }) => `${id} ${head}`));
  // A partial clone may lack the blobs, and an old git the command. Then no merge is proven.
  const output = await git(["merge-tree", ...flags], { input }).catch((error: unknown) => {
    if (error instanceof GitError) return "";
    throw error;
  });
  return new Set(
    split(output, "\0\0").flatMap((record, index) => {
      const [clean, tree] = record.split("\0");
      return clean === "1" && tree !== undefined && tree !== before[index]?.tree ? [tree] : [];
    }),
  );
}
