import { join } from "node:path";
import { textOf } from "../../../disk.ts";
import { causeOf } from "../../../machines/workspace/failure.ts";
import { type Git, lines, nullIfNo, split } from "../run.ts";
import { settingOf } from "../settings.ts";
import { failuresOf, listingOf, type Survey, seenOn } from "./survey.ts";
import { trackingRef } from "./upstreams.ts";

/** A branch of a remote, which a local one follows. */
export interface Upstream {
  readonly remote: string;
  readonly merge: string;
}

/** How a person would name it. */
export function nameOf({ remote, merge }: Upstream): string {
  return `${remote}/${merge.replace(/^refs\/heads\//, "")}`;
}

/** What a local branch is set to follow. */
export function upstreamOf({ settings, remotes }: Survey, branch: string): Upstream | null {
  const [remote, merge] = ["remote", "merge"].map((key) => settingOf(settings, `branch.${branch}.${key}`));
  return remote !== undefined && merge !== undefined && remotes.includes(remote) ? { remote, merge } : null;
}

/** The remotes' branches of this name. That of the remote which it follows comes first. */
export function namesakes(survey: Survey, branch: string): Upstream[] {
  const followed = upstreamOf(survey, branch)?.remote;
  const remotes = new Set([...(followed ? [followed] : []), ...survey.remotes]);
  const merge = `refs/heads/${branch}`;
  return [...remotes].filter((remote) => seenOn(survey, remote, merge)).map((remote) => ({ remote, merge }));
}

/** Of a local branch's tip and its remote's, the one to work from. The local one gives way if it is only behind. */
export async function newer(
  survey: Survey,
  branch: string,
  ours: string,
  theirs: string,
  name: string,
): Promise<string> {
  const { git, commonDir } = survey.repository;
  if (ours === theirs) return ours;
  const counts = await git(["rev-list", "--left-right", "--count", `${ours}...${theirs}`]);
  const [ahead = 0, behind = 0] = counts.split("\t").map(Number);
  // Where a shallow history is cut off, git sees no ancestry, but such a commit came from the remote.
  const isCutOff = behind > 0 && split((await textOf(join(commonDir, "shallow"))) ?? "").includes(ours);
  if (ahead === 0 || isCutOff) return theirs;
  const commits = (count: number) => `${count} commit${count === 1 ? "" : "s"}`;
  survey.notes.push(
    behind === 0
      ? `The local branch ${branch} is ${commits(ahead)} ahead of ${name}, and was used.`
      : `The local branch ${branch} has diverged from ${name}, and was used: it is ${commits(ahead)} ahead and ${behind} behind.`,
  );
  return ours;
}

/** The name of a remote's default branch: what it says, or else what it last said, or else a guess from its branches. */
export async function defaultOn(survey: Survey, remote: string): Promise<string | null> {
  const listing = listingOf(survey, remote);
  if (listing !== null) return listing.defaultRef?.slice("refs/heads/".length) ?? null;
  const prefix = `refs/remotes/${remote}/`;
  const last = await nullIfNo(survey.repository.git(["symbolic-ref", "--quiet", `${prefix}HEAD`]));
  const guesses = [...(last ? [last.slice(prefix.length)] : []), "main", "master"];
  return guesses.find((name) => seenOn(survey, remote, `refs/heads/${name}`)) ?? null;
}

/** Leaves what was learnt where `git fetch` would, for the agent and for a day when the remote is down. */
export async function remember(git: Git, survey: Survey): Promise<void> {
  const { repository, settings, fetched, remotes } = survey;
  // Each ref moves only if nobody else has moved it, and one that cannot be moved costs the checkout nothing.
  const attempt = (command: Promise<unknown>) => command.catch(() => repository.signal?.throwIfAborted());
  for (const [ref, id] of fetched) {
    const input = lines([`update ${ref} ${id} ${repository.refs.get(ref) ?? "0".repeat(id.length)}`]);
    await attempt(git(["update-ref", "-m", "fetch", "--no-deref", "--stdin"], { input }));
  }
  for (const remote of remotes) {
    const target = trackingRef(settings, remote, listingOf(survey, remote)?.defaultRef ?? "");
    const head = `refs/remotes/${remote}/HEAD`;
    if (target === null || !(repository.refs.has(target) || fetched.has(target))) continue;
    if (repository.links.get(head) !== target) await attempt(git(["symbolic-ref", head, target]));
  }
}

/** All that a person should be told of the survey. */
export function notesOf(survey: Survey): string[] {
  const offline = failuresOf(survey).map(
    ([remote, { reason }]) => `Could not fetch from ${remote}, so its last known tips were used: ${causeOf(reason)}.`,
  );
  return [...new Set([...offline, ...survey.notes])];
}
