import { delays } from "../../../limits.ts";
import { WorkspaceError } from "../../provider.ts";
import type { Config } from "../credential.ts";
import { isDiskFailure, remoteFailure } from "../failure.ts";
import { fetchRemote, type Listing, listRemote } from "../remote.ts";
import { commitOf, type Repository } from "../repository.ts";
import { type Git, runGit, withOptions } from "../run.ts";
import { readSettings, type Settings } from "../settings.ts";
import { remoteConfig, remoteNames, trackingRef, withFetcher } from "./upstreams.ts";

/** What is known of a repository and its remotes, while one checkout is planned. */
export interface Survey {
  readonly repository: Repository;
  readonly settings: Settings;
  /** The remotes' names, the main one first. */
  readonly remotes: readonly string[];
  readonly config: Config;
  /** What each remote that was asked has said. For any other, its remote-tracking refs have to do. */
  readonly answers: Map<string, Listing | WorkspaceError>;
  /** Remote-tracking refs that are out of date, with their new values. */
  readonly fetched: Map<string, string>;
  readonly notes: string[];
}

/** A survey in which no remote has been asked. Without `config`, none can be. */
export async function surveyOf(
  repository: Repository,
  source: string,
  known?: Pick<Survey, "settings" | "config">,
): Promise<Survey> {
  const settings = known?.settings ?? (await readSettings(repository.git));
  const config = known?.config ?? remoteConfig(repository.commonDir, source, settings, new Set());
  const remotes = remoteNames(settings, source, repository.branch);
  return { repository, settings, remotes, config, answers: new Map(), fetched: new Map(), notes: [] };
}

/** Gives `call` so long. A remote's failure is an answer; the end of the request, or a full disk, is not. */
export async function patiently<A>(
  git: Git,
  signal: AbortSignal | undefined,
  limitMs: number,
  call: (git: Git) => Promise<A>,
): Promise<A | WorkspaceError> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new WorkspaceError("remote_incomplete")), limitMs);
  try {
    return await call(withOptions(git, { signal: AbortSignal.any([limit.signal, ...(signal ? [signal] : [])]) }));
  } catch (error) {
    signal?.throwIfAborted();
    const named = remoteFailure(error, true);
    if (named instanceof WorkspaceError && !isDiskFailure(named)) return named;
    throw named;
  } finally {
    clearTimeout(timer);
  }
}

/** Asks every remote that has not been asked, all at once. */
export async function askRemotes({ repository, remotes, config, answers }: Survey): Promise<void> {
  const git = withOptions(runGit, { config });
  await Promise.all(
    remotes
      .filter((name) => !answers.has(name))
      .map(async (name) => {
        answers.set(name, await patiently(git, repository.signal, delays.gitListMs, (it) => listRemote(it, name)));
      }),
  );
}

/** What a remote has now, if it said. */
export function listingOf({ answers }: Survey, remote: string): Listing | null {
  const answer = answers.get(remote);
  return answer === undefined || answer instanceof WorkspaceError ? null : answer;
}

/** Where a remote's `ref` is. A remote-tracking ref is believed only while the remote itself has not answered. */
export function seenOn(survey: Survey, remote: string, ref: string): string | undefined {
  const listing = listingOf(survey, remote);
  return listing ? listing.refs.get(ref) : survey.repository.refs.get(trackingRef(survey.settings, remote, ref) ?? "");
}

/** Fetches a ref or a commit of a remote. */
export function fetchFrom(
  { repository, config }: Survey,
  remote: string,
  name: string,
): Promise<WorkspaceError | void> {
  return withFetcher(repository, config, (git) =>
    patiently(git, repository.signal, delays.gitRemoteMs, (it) => fetchRemote(it, remote, [name])),
  );
}

/** The commit of a remote's `ref`, fetched if need be. If it cannot be, the remote counts as unreachable from then on. */
export async function tipOn(survey: Survey, remote: string, ref: string): Promise<string | null> {
  const { repository, settings, answers, fetched } = survey;
  const id = seenOn(survey, remote, ref);
  if (id === undefined) return null;
  const isHere = [...repository.refs.values(), ...fetched.values()].includes(id);
  const failure = isHere ? undefined : await fetchFrom(survey, remote, ref);
  const tip = failure ? null : isHere && ref.startsWith("refs/heads/") ? id : await commitOf(repository.git, id);
  if (tip === null && !isHere) {
    answers.set(remote, failure ?? new WorkspaceError("remote_incomplete"));
    return tipOn(survey, remote, ref);
  }
  const tracking = trackingRef(settings, remote, ref);
  if (tracking !== null && repository.refs.get(tracking) !== id) fetched.set(tracking, id);
  return tip;
}

/** The remotes that failed, and how. */
export function failuresOf({ answers }: Survey): [remote: string, failure: WorkspaceError][] {
  return [...answers].filter((entry): entry is [string, WorkspaceError] => entry[1] instanceof WorkspaceError);
}
