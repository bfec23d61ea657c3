import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { type Itemized, itemsAmong } from "../../itemized.ts";
import { commitOf, type Repository } from "../repository.ts";
import { cut, lines, split } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import type { Base, Delivery } from "./delivery.ts";
import type { Remotes } from "./remotes.ts";

/** What an assessment has gathered. */
interface Evidence {
  readonly remotes: Remotes;
  readonly base: Base;
  readonly delivery: Delivery;
  readonly local: readonly Risk[];
}

/** A risk names only the newest commit of a line of work. This follows each back to what is safe. */
export async function itemize(repository: Repository, { git }: Scratch, evidence: Evidence): Promise<Itemized> {
  const { remotes, base, delivery, local } = evidence;
  const { head } = repository;
  const { commits: stranded, ...found } = itemsAmong(local);
  const isDelivered = head === null || delivery.mergedIntoBase || delivery.remotelyRecoverable;
  const newest = [...(isDelivered ? [] : [head]), ...stranded.map(({ hash }) => hash)];
  if (newest.length === 0) return { ...found, commits: [] };

  const bases = remotes.anyReached ? [] : await Promise.all(base.local.map((name) => commitOf(repository.git, name)));
  const safe = [...remotes.tips, ...bases, base.start, isDelivered ? head : null].filter((tip) => tip !== null);
  const input = lines([...newest, ...safe.map((tip) => `^${tip}`)]);
  const walk = (...options: string[]) => git(["rev-list", "--ignore-missing", ...options, "--stdin"], { input });
  const commits = split(await walk("--pretty=oneline", "--topo-order", `--max-count=${limits.stakesShownMax}`))
    .map((line) => cut(line, " "))
    .map(([hash, subject]) => ({ hash, subject: subject.slice(0, limits.titleCharsMax).toWellFormed() }));
  return { ...found, commits, moreCommits: Number(await walk("--count")) - commits.length };
}
