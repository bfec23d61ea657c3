import { writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { Config } from "../credential.ts";
import { isUrl } from "../remote.ts";
import type { Repository } from "../repository.ts";
import { cut, type Git, lines, withOptions } from "../run.ts";
import { withScratch } from "../scratch.ts";
import { isOwn, namesWith, type Settings, settingOf, valuesOf } from "../settings.ts";
import { reaching } from "./disarm.ts";
import type { Trust } from "./trust.ts";

/** A repository's remotes by name, the likeliest to be its main one first. Our clone has only its source's URL. */
export function remoteNames(settings: Settings, source: string, branch: string | null): string[] {
  if (isUrl(source)) return ["origin"];
  const names = namesWith(settings, "remote", "url");
  const followed = ["main", "master", branch].map((name) => settingOf(settings, `branch.${name}.remote`));
  const preferred = [settingOf(settings, "checkout.defaultremote"), followed[0], followed[1], "origin", followed[2]];
  return [...new Set([...preferred, ...names])].filter((name): name is string => names.includes(name ?? ""));
}

/** What lets a git outside the repository reach its remotes by name. So no URL is on a command line. */
export function remoteConfig(commonDir: string, source: string, settings: Settings, trust: Trust): Config {
  const top = basename(commonDir) === ".git" ? dirname(commonDir) : commonDir;
  const urls = remoteNames(settings, source, null).map((name) => {
    const url = isUrl(source) ? source : (valuesOf(settings, `remote.${name}.url`)[0] ?? "");
    return [`remote.${name}.url`, isUrl(url) || url.startsWith("~") ? url : resolve(top, url)];
  });
  // No person configures our clone, so nothing in it may send a fetch elsewhere.
  const heeded = isUrl(source) ? settings.filter((setting) => !isOwn(setting)) : settings;
  return { ...reaching(heeded, trust), ...Object.fromEntries(urls) };
}

/** The remote-tracking ref that `git fetch` keeps for a remote's `ref`. A mirror's own branches are not such refs. */
export function trackingRef(settings: Settings, remote: string, ref: string): string | null {
  for (const refspec of valuesOf(settings, `remote.${remote}.fetch`)) {
    const [from, to] = cut(refspec.replace(/^\+/, ""), ":");
    const [before, after] = cut(from, "*");
    const matches = from.includes("*") ? ref.startsWith(before) && ref.endsWith(after) : from === ref;
    if (!matches || !to.startsWith("refs/remotes/")) continue;
    return to.replace("*", () => ref.slice(before.length, ref.length - after.length));
  }
  return null;
}

/** Lends a scratch whose fetches go straight into the repository's objects, and ask only for what it lacks. */
export function withFetcher<A>(
  repository: Repository,
  config: Config,
  use: (git: Git, path: string) => Promise<A>,
): Promise<A> {
  return withScratch(repository, async ({ git, path }) => {
    const refs = [...repository.refs].filter(([ref]) => /^refs\/(heads|tags|remotes)\/(?!.*\/HEAD$)/.test(ref));
    await writeFile(join(path, "packed-refs"), lines(refs.map(([ref, id]) => `${id} ${ref}`)));
    return use(
      withOptions(git, { config, env: { GIT_OBJECT_DIRECTORY: join(repository.commonDir, "objects") } }),
      path,
    );
  });
}
