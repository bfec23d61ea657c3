import { cut, type Git, lines, split } from "./run.ts";

/** What a remote has now. */
export interface Listing {
  /** Object ids by full ref name: branches, tags, and the heads that forges keep for pull requests. */
  readonly refs: ReadonlyMap<string, string>;
  /** The full name of its default branch. */
  readonly defaultRef: string | undefined;
}

const lasting = /^refs\/(heads\/|tags\/|(pull|merge-requests)\/\d+\/head$)/;

/** Asks the remote itself. A remote-tracking ref says only what it once had. */
export async function listRemote(git: Git, url: string): Promise<Listing> {
  const listed = split(await git(["ls-remote", "--symref", "--", url], { network: true })).map((row) => cut(row, "\t"));
  const refs = new Map(
    listed.filter(([id, name]) => lasting.test(name) && !id.startsWith("ref: ")).map(([id, name]) => [name, id]),
  );
  const declared = listed.find(([id, name]) => name === "HEAD" && id.startsWith("ref: "))?.[0].slice("ref: ".length);
  const defaultRef = [declared, "refs/heads/main", "refs/heads/master"].find((name) => name && refs.has(name));
  return { refs, defaultRef };
}

/** Fetches `refspecs`, and nothing besides. */
export async function fetchRemote(
  git: Git,
  url: string,
  refspecs: readonly string[],
  more: readonly string[] = [],
): Promise<void> {
  const flags = ["--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--stdin"];
  await git(["fetch", ...flags, ...more, "--", url], { network: true, input: lines(refspecs) });
}

/** Whether git would read `repository` as a URL (`scheme://…` or `host:path`) rather than as a path. */
export function isUrl(repository: string): boolean {
  return /^[^/]+:/.test(repository);
}
