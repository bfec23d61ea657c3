import { realpath } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isWithin } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { fetchRemote, isUrl, type Listing, listRemote } from "../remote.ts";
import { notHeld, type Repository, typesOf } from "../repository.ts";
import { type Git, withOptions } from "../run.ts";
import type { Scratch } from "../scratch.ts";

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
}

type Reached = Listing & { readonly name: string; readonly url: string };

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

  async function attempt(name: string, call: (git: Git) => Promise<unknown>): Promise<void> {
    const patience = AbortSignal.any([AbortSignal.timeout(delays.gitRemoteMs), ...(signal ? [signal] : [])]);
    await call(withOptions(scratch.git, { signal: patience })).catch(() => unreachable.add(name));
    signal?.throwIfAborted();
  }

  const present = new Set(localRefs.values());

  async function download({ name, url, refs }: Reached, wanted: (ref: string) => boolean): Promise<void> {
    const chosen = [...refs].filter(([ref, id]) => wanted(ref) && !ref.endsWith("^{}") && !present.has(id));
    const types = await typesOf(scratch.git, new Map(chosen).values());
    const missing = chosen.filter(([, id]) => types.get(id) === "missing").map(([ref]) => ref);
    if (missing.length > 0) await attempt(name, (git) => fetchRemote(git, url, missing));
    if (!unreachable.has(name)) for (const [, id] of chosen) present.add(id);
  }

  await Promise.all(
    Array.from(urls, ([name, url]) =>
      attempt(name, async (git) => reached.push({ name, url, ...(await listRemote(git, url)) })),
    ),
  );
  const tips = new Set(reached.flatMap(({ refs }) => [...refs.values()]));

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
      const left = await notHeld(scratch.git, commits, tips);
      if (left.length === 0) return left;
      const before = present.size;
      for (const remote of reached) await download(remote, (ref) => /^refs\/(heads|tags)\//.test(ref));
      return present.size === before ? left : notHeld(scratch.git, left, tips);
    },
  };
}

function baseOn({ name: remote, refs, defaultRef }: Reached, name: string | null): string | undefined {
  if (name === null) return defaultRef;
  const short = name.replace(/^refs\/remotes\//, "");
  const branch = short.startsWith(`${remote}/`) ? short.slice(remote.length + 1) : short;
  return [name, `refs/heads/${branch}`, `refs/tags/${name}`].find((ref) => refs.has(ref)) ?? defaultRef;
}
