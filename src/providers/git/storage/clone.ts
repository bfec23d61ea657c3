import { rename } from "node:fs/promises";
import { basename, join } from "node:path";
import { deleteTree, exists, makeDirectory, textOf, writeDurably } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { digest } from "../../../machines/core/digest.ts";
import { WorkspaceError } from "../../provider.ts";
import { remoteFailure } from "../failure.ts";
import { fetchRemote, type Listing, listRemote } from "../remote.ts";
import { listRefs, openRepository, type Repository } from "../repository.ts";
import { type Git, lines, runGit, withOptions } from "../run.ts";
import { settingOf } from "../settings.ts";
import { disarm } from "./disarm.ts";
import { type Term, withLock } from "./lock.ts";
import { patiently, type Survey, surveyOf } from "./survey.ts";
import { withFetcher } from "./upstreams.ts";
import { withWorktrees } from "./worktree.ts";

const tracking = "+refs/heads/*:refs/remotes/origin/*";

/** Where a tenant's private bare clone of `url` is kept. */
export function clonePath(directory: string, tenant: string, url: string): string {
  return join(directory, "clones", `${digest([tenant, url]).slice(0, 20)}.git`);
}

/** Makes or updates that clone. While the remote is down, one that has been fetched before serves as it is. */
export async function syncClone(directory: string, tenant: string, url: string, term: Term): Promise<Survey> {
  const { signal } = term;
  const path = clonePath(directory, tenant, url);
  const look = async () => surveyOf(await openRepository(path, signal), url);
  const reachedBefore = await exists(path);
  const hasFallback = await exists(join(path, "refs/remotes/origin/HEAD"));

  async function reach<A>(git: Git, limitMs: number, call: (git: Git) => Promise<A>): Promise<A | WorkspaceError> {
    if (!hasFallback) return call(git).catch((error: unknown) => Promise.reject(remoteFailure(error, reachedBefore)));
    const answer = await patiently(git, signal, limitMs, call);
    // A server that turns a tenant away is not down, and what it gave earlier is no longer the tenant's to use.
    const isRefusal =
      answer instanceof WorkspaceError && answer.reason !== "remote_incomplete" && !url.startsWith("file:");
    if (isRefusal) throw answer;
    return answer;
  }

  const [listing, found] = await Promise.all([
    reach(withOptions(runGit, { signal }), delays.gitListMs, (git) => listRemote(git, url)),
    reachedBefore ? look() : null,
  ]);
  let answer = listing;
  let survey = found;
  if (survey === null || (!(listing instanceof WorkspaceError) && !isLevel(survey.repository, listing))) {
    survey = await withLock(join(directory, "locks", basename(path)), term, async () => {
      if (listing instanceof WorkspaceError) throw listing;
      if (!(await exists(path))) await initialise(path, url, listing, signal);
      const fetch = (git: Git) => fetchRemote(git, url, [tracking, "+refs/tags/*:refs/tags/*"], ["--update-shallow"]);
      answer = (await update(path, signal, (git) => reach(git, delays.gitRemoteMs, fetch))) ?? listing;
      return look();
    });
  }
  // So that a plain `git push` publishes a new branch. The first release's clones lack it.
  if (settingOf(survey.settings, "push.autosetupremote") === undefined) {
    await withWorktrees(path, term, (git) => git(["config", "push.autoSetupRemote", "true"]), survey.settings);
  }
  survey.answers.set("origin", answer);
  return survey;
}

const isTracking = (ref: string) => /^refs\/remotes\/origin\/(?!HEAD$)/.test(ref);

/** Whether a fetch would change nothing. */
function isLevel({ refs }: Repository, listing: Listing): boolean {
  const wanted = [...listing.refs]
    .filter(([ref]) => /^refs\/(heads|tags)\//.test(ref) && !ref.endsWith("^{}"))
    .map(([ref, id]) => [ref.replace(/^refs\/heads/, "refs/remotes/origin"), id] as const);
  const count = (names: Iterable<string>) => [...names].filter(isTracking).length;
  return wanted.every(([ref, id]) => refs.get(ref) === id) && count(refs.keys()) === count(wanted.map(([ref]) => ref));
}

async function initialise(path: string, url: string, { refs }: Listing, signal: AbortSignal): Promise<void> {
  const draft = `${path}.new`;
  const format = [...refs.values()].some((id) => id.length === 64) ? "sha256" : "sha1";
  await deleteTree(draft);
  await makeDirectory(draft);
  const git = withOptions(runGit, { signal, env: { GIT_DIR: draft } });
  await git(["init", "--quiet", "--bare", `--object-format=${format}`]);
  await git(["config", "core.logAllRefUpdates", "true"]);
  await git(["remote", "add", "--", "origin", url]);
  await rename(draft, path);
}

/** Agents can write the clone's configuration, so a scratch does the fetching. Gives the failure, if it failed. */
async function update(path: string, signal: AbortSignal, fetch: (git: Git) => Promise<unknown>) {
  const clone = await openRepository(path, signal);
  const after = await withFetcher(clone, {}, async (git, scratch) => {
    const failure = await fetch(git);
    if (failure instanceof WorkspaceError) return failure;
    // The remote may itself be shallow.
    const cutOff = await textOf(join(scratch, "shallow"));
    if (cutOff !== null) await writeDurably(join(path, "shallow"), cutOff);
    return (await listRefs(git)).refs;
  });
  if (after instanceof WorkspaceError) return after;

  const deletions = [...clone.refs.keys()]
    .filter((ref) => isTracking(ref) && !after.has(ref))
    .map((ref) => `delete ${ref}`);
  const updates = [...after]
    .filter(([ref, id]) => clone.refs.get(ref) !== id)
    .map(([ref, id]) => `update ${ref} ${id}`);
  const writer = await disarm(clone.git);
  // Apart, since one transaction cannot replace the branch `a` with `a/b`.
  for (const commands of [deletions, updates]) {
    if (commands.length > 0) await writer(["update-ref", "--no-deref", "--stdin"], { input: lines(commands) });
  }
  return null;
}
