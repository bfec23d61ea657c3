import type { Origin } from "../../../machines/workspace/storage.ts";
import { WorkspaceError } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { commitOf, noCommit, type Repository } from "../repository.ts";
import { nullIfNo } from "../run.ts";
import type { WorkspaceRecord } from "./record.ts";
import { failuresOf, fetchFrom, listingOf, type Survey, seenOn, surveyOf, tipOn } from "./survey.ts";
import { defaultOn, nameOf, namesakes, newer, upstreamOf } from "./tracking.ts";

type Base = Pick<WorkspaceRecord, "baseRef" | "baseCommit">;

/** The base that new work starts from. It is fetched from the remotes that the survey has asked. */
export async function baseOf(survey: Survey, source: Origin): Promise<Base> {
  const base = await findBase(survey, source);
  if (base !== null) return base;
  // A remote that is down may well have it.
  const failure = failuresOf(survey).find(([, { reason }]) => reason !== "not_found")?.[1];
  if (failure !== undefined) throw failure;
  const listed = survey.remotes.map((remote) => listingOf(survey, remote)?.refs.size ?? 0);
  if (survey.repository.refs.size === 0 && listed.every((size) => size === 0)) throw new WorkspaceError("no_commit");
  throw new WorkspaceError(baseName(source) === null ? "no_default_branch" : "base_missing");
}

/** The base of work that has got to `head`, when the record of it is lost. The work goes on even if the base is gone. */
export async function baseBehind(repository: Repository, source: Origin, head: string): Promise<Base> {
  const base = await findBase(await surveyOf(repository, source.repository), source);
  if (base === null) return { baseRef: noCommit, baseCommit: noCommit };
  const fork = await nullIfNo(repository.git(["merge-base", base.baseCommit, head]));
  return { ...base, baseCommit: fork ?? base.baseCommit };
}

function baseName({ repository, baseRef }: Origin): string | null {
  return !baseRef?.trim() || (baseRef === "HEAD" && isUrl(repository)) ? null : baseRef;
}

async function findBase(survey: Survey, source: Origin): Promise<Base | null> {
  const { head, branch } = survey.repository;
  const cloned = isUrl(source.repository);
  const name = baseName(source);
  if (name !== null && name !== "HEAD") {
    return (await branchBase(survey, name.replace(/^(refs\/)?heads\//, ""), cloned)) ?? otherBase(survey, name);
  }
  for (const remote of name === null ? survey.remotes : []) {
    const declared = await defaultOn(survey, remote);
    const base = declared === null ? null : await branchBase(survey, declared, cloned);
    if (base !== null) return base;
  }
  if (head === null || cloned) return null;
  if (name === null && branch !== null) return branchBase(survey, branch, cloned);
  // Seen from a worktree, HEAD would be that worktree's own.
  return { baseRef: branch === null ? head : `refs/heads/${branch}`, baseCommit: head };
}

/** In our own clone a local branch is some agent's, and never beats the remote's. */
async function branchBase(survey: Survey, branch: string, cloned: boolean): Promise<Base | null> {
  const baseRef = `refs/heads/${branch}`;
  const ours = survey.repository.refs.get(baseRef);
  const followed = ours === undefined || cloned ? null : upstreamOf(survey, branch);
  const same = namesakes(survey, branch);
  const isRenamed = followed !== null && same[0]?.remote !== followed.remote;
  for (const upstream of isRenamed ? [followed, ...same] : same) {
    const theirs = await tipOn(survey, upstream.remote, upstream.merge);
    if (theirs === null) continue;
    if (ours === undefined || cloned) return { baseRef: `refs/remotes/${nameOf(upstream)}`, baseCommit: theirs };
    return { baseRef, baseCommit: await newer(survey, branch, ours, theirs, nameOf(upstream)) };
  }
  if (ours === undefined) return null;
  if (survey.remotes.length > 0 && survey.remotes.every((remote) => listingOf(survey, remote))) {
    survey.notes.push(`No remote has the base ${branch}, so the local branch was used.`);
  }
  return { baseRef, baseCommit: ours };
}

/** A remote's branch by its full name, a tag, a pull request's head, or a commit. */
async function otherBase(survey: Survey, name: string): Promise<Base | null> {
  const { git } = survey.repository;
  const found = (baseRef: string, baseCommit: string | null) => (baseCommit === null ? null : { baseRef, baseCommit });
  const short = name.replace(/^(refs\/)?remotes\//, "");
  for (const remote of survey.remotes.filter((it) => short === it || short.startsWith(`${it}/`))) {
    const rest = short.slice(remote.length + 1);
    const merge = `refs/heads/${rest === "" || rest === "HEAD" ? await defaultOn(survey, remote) : rest}`;
    const base = found(`refs/remotes/${nameOf({ remote, merge })}`, await tipOn(survey, remote, merge));
    // Git would go on to read it as a remote-tracking ref, which is a leftover.
    if (base !== null || survey.repository.refs.has(`refs/remotes/${short}`)) return base;
  }
  const local = found(name, await commitOf(git, name));
  if (local !== null) return local;
  for (const remote of survey.remotes.filter((it) => listingOf(survey, it))) {
    const ref = [name, `refs/${name}`, `refs/tags/${name}`].find((it) => seenOn(survey, remote, it));
    if (ref !== undefined) return found(ref, await tipOn(survey, remote, ref));
    if (/^([\da-f]{40}|[\da-f]{64})$/.test(name) && !(await fetchFrom(survey, remote, name))) {
      return found(name, await commitOf(git, name));
    }
  }
  return null;
}
