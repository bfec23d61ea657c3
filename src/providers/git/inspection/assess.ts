import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { isVacant } from "../../../disk.ts";
import type { Inspection, Risk } from "../../../machines/workspace/storage.ts";
import type { Itemized } from "../../itemized.ts";
import { commitOf, type Repository } from "../repository.ts";
import { type Scratch, withScratch } from "../scratch.ts";
import { strandedCommits } from "./commits.ts";
import { contentRisks } from "./contents.ts";
import { type Base, type Delivery, deliveryOf } from "./delivery.ts";
import { toPatterns } from "./disposable.ts";
import { fateOf } from "./fate.ts";
import type { Spared } from "./fingerprint.ts";
import { privateRisks, unfinishedRisks } from "./git-dir.ts";
import { moduleRisks } from "./history.ts";
import { itemize } from "./itemize.ts";
import { processRisks } from "./processes.ts";
import { askRemotes, remoteUrls } from "./remotes.ts";
import { risk, summarise } from "./risk.ts";
import type { Leave } from "./strays.ts";

/** What removal would lose. It is safe exactly when there are no risks. */
export type Assessment = Omit<Inspection, "binding" | "head" | "branch" | "risks"> & {
  readonly risks: Risk[];
  readonly itemized?: Itemized;
};

/** The checkout to assess. */
export interface Subject {
  readonly top: string;
  readonly disposable: readonly string[];
  readonly isCopy: Leave["isCopy"];
  readonly base: Base;
  /** The only remote to believe. Without it, those in the repository's configuration are asked. */
  readonly url?: string | undefined;
  /** Is filled with the paths that turn out to hold no work. */
  readonly spared?: Spared;
  /** Processes that may be in the checkout without keeping it. */
  readonly bystanders?: readonly number[];
  /** Every file and commit is counted, where otherwise a few examples will do. */
  readonly isItemized?: boolean;
}

/** Asks of everything in and for a worktree: could every byte be got back after removal? */
export function assess(repository: Repository, subject: Subject): Promise<Assessment> {
  const { top, disposable, isCopy, base, url, spared = new Map(), bystanders, isItemized = false } = subject;
  return withScratch(repository, async (scratch) => {
    const primary = repository.gitDir === repository.commonDir;
    const fate = fateOf(repository, top);
    const remotes = await askRemotes(repository, scratch, await urlsOf(repository, url, fate.doomed));
    const delivery = await deliveryOf(repository, scratch, remotes, base);
    const history = primary
      ? [risk("primary_checkout", top)]
      : [...(await strandedCommits(repository, scratch, remotes)), ...(await moduleRisks(repository, fate))];

    // Remotes can be slow, so files come last: what is written meanwhile is still seen.
    const missing = await isVacant(top);
    const files = missing ? await emptyDirectory(scratch) : top;
    const place = { top: files, patterns: toPatterns(disposable), isCopy, fate, depth: 0, spared, isItemized };
    // Before the files, so that one which writes and exits meanwhile is seen one way or the other.
    const busy = primary ? [] : await processRisks(top, bystanders);
    const contents = await contentRisks(repository, scratch, place);
    const state = [...(await unfinishedRisks(repository)), ...(primary ? [] : await privateRisks(repository, fate))];
    const head = await commitOf(repository.git, "HEAD");
    const moved = head === repository.head ? [] : [risk("head_moved", head)];
    const local = [...(missing ? [risk("missing", top)] : []), ...contents, ...busy, ...state, ...history, ...moved];
    return {
      ...conclude(local, delivery),
      ...(isItemized && { itemized: await itemize(repository, scratch, { remotes, base, delivery, local }) }),
    };
  });
}

/** The assessment when nothing but these risks is known. */
export function undetermined(...risks: Risk[]): Assessment {
  return conclude(risks, { mergedIntoBase: null, remotelyRecoverable: null, risks: [] });
}

/** The assessment of a worktree that someone has already deleted, with the commit that its branch is at. */
export function assessVanished(repository: Repository, { base, url }: Subject): Promise<Assessment> {
  return withScratch(repository, async (scratch) => {
    const remotes = await askRemotes(repository, scratch, await urlsOf(repository, url, []));
    return conclude([], await deliveryOf(repository, scratch, remotes, base));
  });
}

/** The assessment that follows from what is at risk in a checkout, and from where its commits have got to. */
export function conclude(local: readonly Risk[], delivery: Delivery): Assessment {
  const edit = ({ code }: Risk) => code === "dirty" || code === "hidden_edit";
  const detached = new Set(local.filter(({ code }) => code === "detached_commit").map(({ subject }) => subject));
  return {
    ...delivery,
    dirty: local.some(edit),
    untracked: local.some(({ code }) => code === "untracked"),
    localOnlyData: local.some(({ code }) => code !== "dirty" && code !== "untracked"),
    risks: summarise([...local, ...delivery.risks.filter(({ subject }) => !detached.has(subject))]),
  };
}

async function urlsOf(repository: Repository, url: string | undefined, doomed: readonly string[]) {
  return url === undefined ? remoteUrls(repository, doomed) : new Map([["origin", url]]);
}

/** Stands in for a missing checkout, so that what is staged can still be named. */
async function emptyDirectory(scratch: Scratch): Promise<string> {
  await mkdir(join(scratch.path, "empty"));
  return join(scratch.path, "empty");
}
