import { realpath } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isWithin } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { fetchRemote, isUrl, type Listing, listRemote } from "../remote.ts";
import { notHeld, type Repository, typesOf } from "../repository.ts";
import { type Git, withOptions } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import { after, pullRequest, pullRequestBatches } from "./pull-requests.ts";

/** What a repository's remotes have now. Objects are fetched only when an answer needs them. */
export interface Remotes {
  readonly anyReached: boolean;
  /** The names of those that failed to answer so far. */
  readonly unreachable: ReadonlySet<string>;
  /** Every object that a remote's ref points to. */
  readonly tips: ReadonlySet<string>;
  /** On each remote, the tip of the branch or tag `name`, or else of its default branch. */
  bases(name: string | null): Promise<string[]>;
  /** Those of `commits` that no remote was seen to have. */
  lacking(commits: readonly string[]): Promise<string[]>;
  /** The tips of the branches and pull requests that add to `commit`, the newest first. */
  continuations(commit: string): Promise<string[]>;
}

type Reached = Listing & { readonly name: string; readonly url: string };

const branchOrTag = /^refs\/(heads|tags)\//;

/** The URLs of a repository's remotes by name, less any that is the repository itself or would go with `doomed`. */
export async function remoteUrls(repository: Repository, doomed: readonly string[]): Promise<Map<string, string>> {
  const { git, commonDir } = repository;
  const top = basename(commonDir) === ".git" ? dirname(commonDir) : commonDir;
  const urls = new Map<string, string>();
  for (const [, name = "", url = ""] of (await git(["remote", "--verbose"])).matchAll(/^(.+?)\t(.+) \(fetch\)/gm)) {
    if (isUrl(url) && !url.startsWith("file://")) {
      urls.set(name, url);
      continue;
    }
    const given = isUrl(url) ? fileURLToPath(url) : resolve(top, url);
    const path = await realpath(given).catch(() => given);
    if (path !== top && ![commonDir, ...doomed].some((directory) => isWithin(path, directory))) urls.set(name, path);
  }
  return urls;
}

/** Asks every remote what it has. */
export async function askRemotes(
  { signal, refs: localRefs }: Repository,
  scratch: Scratch,
  urls: ReadonlyMap<string, string>,
): Promise<Remotes> {
  const unreachable = new Set<string>();
  const reached: Reached[] = [];

  async function succeeds(call: (git: Git) => Promise<unknown>): Promise<boolean> {
    const patience = AbortSignal.any([AbortSignal.timeout(delays.gitRemoteMs), ...(signal ? [signal] : [])]);
    const [{ status }] = await Promise.allSettled([call(withOptions(scratch.git, { signal: patience }))]);
    signal?.throwIfAborted();
    return status === "fulfilled";
  }

  const present = new Set(localRefs.values());

  async function fetched({ url, refs }: Reached, wanted: (ref: string) => boolean): Promise<boolean> {
    const chosen = [...refs].filter(([ref, id]) => wanted(ref) && !ref.endsWith("^{}") && !present.has(id));
    const types = await typesOf(scratch.git, new Map(chosen).values());
    const missing = chosen.filter(([, id]) => types.get(id) === "missing").map(([ref]) => ref);
    if (missing.length > 0 && !(await succeeds((git) => fetchRemote(git, url, missing)))) return false;
    for (const [, id] of chosen) present.add(id);
    return true;
  }

  async function download(remote: Reached, wanted: (ref: string) => boolean): Promise<void> {
    if (!(await fetched(remote, wanted))) unreachable.add(remote.name);
  }

  /** Pull requests can only show that work is safe, so a failure to fetch them leaves the answer that we had. */
  const spent = new Set<Reached>();
  async function searchPullRequests(isFound: () => Promise<boolean>): Promise<void> {
    for (const remote of reached) {
      for (const batch of pullRequestBatches(remote)) {
        if (spent.has(remote) || (await isFound())) break;
        if (!(await fetched(remote, (ref) => batch.has(ref)))) spent.add(remote);
      }
    }
  }

  await Promise.all(
    Array.from(urls, async ([name, url]) => {
      const list = async (git: Git) => reached.push({ name, url, ...(await listRemote(git, url)) });
      if (!(await succeeds(list))) unreachable.add(name);
    }),
  );
  const tipsOf = (pattern: RegExp) =>
    reached.flatMap(({ refs }) => [...refs].flatMap(([ref, id]) => (pattern.test(ref) ? id : [])));
  const tips = new Set(tipsOf(/./));

  return {
    anyReached: reached.length > 0,
    unreachable,
    tips,
    async bases(name) {
      const found: string[] = [];
      for (const remote of reached) {
        const base = baseOn(remote, name);
        await download(remote, (ref) => ref === base);
        const tip = base && remote.refs.get(base);
        if (tip && present.has(tip)) found.push(tip);
      }
      return found;
    },
    async lacking(commits) {
      let left = await notHeld(scratch.git, commits, tips);
      let known = present.size;
      const areHeld = async () => {
        if (present.size > known) left = await notHeld(scratch.git, left, tips);
        known = present.size;
        return left.length === 0;
      };
      if (left.length > 0) for (const remote of reached) await download(remote, (ref) => branchOrTag.test(ref));
      await searchPullRequests(areHeld);
      await areHeld();
      return left;
    },
    async continuations(commit) {
      const pulls = tipsOf(pullRequest);
      for (const remote of reached) await fetched(remote, (ref) => ref.startsWith("refs/heads/"));
      await searchPullRequests(
        async () => pulls.includes(commit) || (await after(scratch.git, commit, pulls)).length > 0,
      );
      return after(scratch.git, commit, [...pulls, ...tipsOf(/^refs\/heads\//)]);
    },
  };
}

function baseOn({ name: remote, refs, defaultRef }: Reached, name: string | null): string | undefined {
  if (name === null) return defaultRef;
  const short = name.replace(/^refs\/remotes\//, "");
  const branch = short.startsWith(`${remote}/`) ? short.slice(remote.length + 1) : short;
  return [name, `refs/heads/${branch}`, `refs/tags/${name}`].find((ref) => refs.has(ref)) ?? defaultRef;
}
