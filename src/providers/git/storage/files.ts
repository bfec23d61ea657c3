import { symlink } from "node:fs/promises";
import { join, relative } from "node:path";
import { deleteTree, exists, namesIn, textOf } from "../../../disk.ts";
import { WorkspaceError } from "../../provider.ts";
import { failedFilter, remoteFailure } from "../failure.ts";
import { openRepository } from "../repository.ts";
import { type Git, withOptions } from "../run.ts";
import { isOn, namesWith, type Settings, settingOf } from "../settings.ts";
import type { WorkspaceRecord } from "./record.ts";
import { type Trust, vetted } from "./trust.ts";
import { remoteConfig, remoteNames, withFetcher } from "./upstreams.ts";

/** A checkout that is being written aside. */
export interface Draft {
  readonly record: WorkspaceRecord;
  readonly top: string;
  /** It is disarmed, and its work tree is `top`. */
  readonly git: Git;
  readonly settings: Settings;
  readonly trust: Trust;
  readonly signal: AbortSignal;
  readonly notes: string[];
}

/** Writes the files of the index, or of HEAD if there is none, as the repository's settings have them. */
export async function writeFiles(draft: Draft): Promise<void> {
  const { record, settings, trust, notes } = draft;
  await shareKeys(record);
  await fetchLacking(draft);
  const sound = vetted(settings, trust);
  const smudgeIn = (list: Settings, name: string) =>
    settingOf(list, `filter.${name}.process`) ?? settingOf(list, `filter.${name}.smudge`);
  const defined = ["smudge", "process"].flatMap((key) => namesWith(settings, "filter", key));
  // Git passes over a filter that fails or is not set up, unless it is required. So each is, until it has failed.
  const required = new Map(["lfs", "git-crypt", ...defined].map((name) => [name, true]));
  const [remote] = remoteNames(settings, record.repository, record.branch);
  const lfs = remote && !settingOf(settings, "remote.lfsdefault") ? { "remote.lfsdefault": remote } : {};
  // With no command at all, not even an empty one, git does not ask whether a filter is required.
  const absent = [...required.keys()].filter((name) => smudgeIn(settings, name) === undefined);
  const fixed = { ...lfs, ...Object.fromEntries(absent.map((name) => [`filter.${name}.smudge`, ""])) };
  const isRefill = await exists(join(record.gitDir, "index"));
  for (;;) {
    const switches = Array.from(required, ([name, on]) => [`filter.${name}.required`, String(on)]);
    const git = withOptions(draft.git, { config: { ...fixed, ...Object.fromEntries(switches) } });
    try {
      await git(isRefill ? ["checkout-index", "--all", "--force", "--index"] : ["read-tree", "--reset", "-u", "HEAD"]);
      return;
    } catch (error) {
      const name = failedFilter(error);
      if (name === null || !required.get(name)) throw error;
      const isAbsent = !smudgeIn(settings, name);
      const isHobbled = settings.some((setting) => setting.key.startsWith(`${name}.`) && !sound.includes(setting));
      const isSuspect = isHobbled || (!isAbsent && !smudgeIn(sound, name));
      if (name === "lfs" && isAbsent) throw new WorkspaceError("git_lfs_missing");
      if (name === "lfs" || isOn(settings, `filter.${name}.required`)) {
        throw isSuspect ? new WorkspaceError("filter_untrusted") : error;
      }
      const why = isSuspect ? "could be an agent's, and was not run" : isAbsent ? "is not set up here" : "failed";
      const advice = isSuspect ? " If it is yours, define it in your global git configuration." : "";
      notes.push(`The filter ${name} ${why}, so its files are as git stores them.${advice}`);
      required.set(name, false);
    }
  }
}

/** git-crypt looks for its keys in the worktree's own git directory. A link leaves no copy of them. */
async function shareKeys({ commonDir, gitDir }: WorkspaceRecord): Promise<void> {
  const [keys, link] = [join(commonDir, "git-crypt"), join(gitDir, "git-crypt")];
  if ((await exists(keys)) && !(await exists(link))) await symlink(relative(gitDir, keys), link);
}

/**
 * A partial clone fetches as it checks out, with whatever ssh command an agent has planted. So a scratch checks out
 * first. It fetches just what git would, which under a sparse checkout is little.
 */
async function fetchLacking({ record, top, git, settings, trust, signal }: Draft): Promise<void> {
  const promisors = namesWith(settings, "remote", "promisor");
  if (promisors.length === 0 && !settingOf(settings, "extensions.partialclone")) return;
  const listed = await git(["rev-list", "--objects", "--quiet", "--missing=print", "--no-walk", "HEAD"]).catch(
    () => "?",
  );
  if (!listed.includes("?")) return;
  const sparse = ["core.sparsecheckout", "core.sparsecheckoutcone"].map((key) => [key, String(isOn(settings, key))]);
  const config = {
    ...remoteConfig(record.commonDir, record.repository, settings, trust),
    ...Object.fromEntries(sparse),
  };
  await withFetcher(await openRepository(record.gitDir, signal), config, async (fetcher, path) => {
    const patterns = join(record.gitDir, "info/sparse-checkout");
    if ((await textOf(patterns)) !== null) await symlink(patterns, join(path, "info/sparse-checkout"));
    // With "0", a remote on this disk would fetch what it lacks too, with its own settings.
    const env = { GIT_WORK_TREE: top, GIT_NO_LAZY_FETCH: undefined };
    await fetcher(["read-tree", "--reset", "-u", "HEAD"], { cwd: top, env, network: true }).catch((error: unknown) => {
      throw remoteFailure(error, true);
    });
  });
  for (const name of await namesIn(top)) if (name !== ".git") await deleteTree(join(top, name));
}
