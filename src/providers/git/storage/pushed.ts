import { join } from "node:path";
import { WorkspaceError } from "../../provider.ts";
import { remoteFailure } from "../failure.ts";
import { remoteUrls } from "../inspection/remotes.ts";
import { fetchRemote, isUrl, listRemote } from "../remote.ts";
import { commitOf, type Repository } from "../repository.ts";
import { withOptions } from "../run.ts";
import { withScratch } from "../scratch.ts";

/**
 * Fetches what was pushed to `branch`, and gives its tip, or else the last one that was seen. Starting from the base
 * while a remote is down would leave pushed work behind, so that fails.
 */
export async function pushedTip(repository: Repository, source: string, branch: string): Promise<string | null> {
  const ref = `refs/heads/${branch}`;
  const urls = isUrl(source) ? new Map([["origin", source]]) : await remoteUrls(repository, []);
  const remotes = [...urls].sort(([a], [b]) => Number(b === "origin") - Number(a === "origin"));
  let failure: unknown = null;
  for (const [name, url] of remotes) {
    const fetched = withScratch(repository, async (scratch) => {
      const git = withOptions(scratch.git, { env: { GIT_OBJECT_DIRECTORY: join(repository.commonDir, "objects") } });
      const tip = (await listRemote(git, url)).refs.get(ref);
      if (tip !== undefined && (await commitOf(git, tip)) === null) await fetchRemote(git, url, [ref]);
      return tip;
    }).catch((error: unknown) => {
      const named = remoteFailure(error, true);
      if (!(named instanceof WorkspaceError && named.reason === "not_found")) failure = named;
    });
    const tip = (await fetched) ?? repository.refs.get(`refs/remotes/${name}/${branch}`);
    if (tip !== undefined) return tip;
  }
  if (failure !== null) throw failure;
  return null;
}
