import { writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { deleteFile, deleteTree, exists, isVacant, makeDirectory } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import { WorkspaceError } from "../../provider.ts";
import type { Config } from "../credential.ts";
import { failedFilter, submoduleFailure } from "../failure.ts";
import { isUrl } from "../remote.ts";
import { gitAt } from "../repository.ts";
import { type Git, withOptions } from "../run.ts";
import { isOwn, readSettings, type Settings, settingOf } from "../settings.ts";
import { allowsDisk, declaredIn, isOnDisk, type Submodule } from "./declared.ts";
import { disarmingCheckout } from "./disarm.ts";
import type { Draft } from "./files.ts";
import { isUsable } from "./links.ts";
import type { Term } from "./lock.ts";
import { remoteNames } from "./upstreams.ts";
import { withWorktrees } from "./worktree.ts";

/** A work tree that may have submodules: the checkout, or a submodule of it. */
interface Parent {
  readonly git: Git;
  readonly settings: Settings;
  readonly gitDir: string;
  /** Where its files are now, and where they are going. */
  readonly top: string;
  readonly path: string;
  /** The git directory that stands for it in the repository's own checkout. */
  readonly owners: string;
  readonly mayReadDisk: boolean;
  readonly depth: number;
}

/** Checks out the submodules, and theirs, as `git submodule update --init --recursive` would. */
export function checkOutSubmodules(draft: Draft, term: Term): Promise<void> {
  const { record, git, settings, top } = draft;
  const { gitDir, path, commonDir: owners, repository } = record;
  const mayReadDisk = allowsDisk(settings) || repository.startsWith("file:");
  return fill({ git, settings, gitDir, top, path, owners, mayReadDisk, depth: 0 }, draft, term);
}

async function fill(parent: Parent, draft: Draft, term: Term): Promise<void> {
  const submodules = await declaredIn(parent.git, parent.top, parent.settings);
  if (submodules.length === 0) return;
  if (parent.depth >= limits.repositoryDepthMax) throw new WorkspaceError("submodule_failed");
  // Every worktree writes these to the one configuration file.
  const urls = await withWorktrees(draft.record.commonDir, term, () => register(parent, submodules, draft), []);
  for (const submodule of submodules) {
    const { name, commit } = submodule;
    const url = urls.get(name);
    const place = {
      gitDir: join(parent.gitDir, "modules", name),
      top: join(parent.top, submodule.path),
      path: join(parent.path, submodule.path),
      owners: join(parent.owners, "modules", name),
    };
    const { gitDir, top, path } = place;
    const isLeft = await isUsable(gitDir);
    if (!isLeft) await clone(parent, submodule, url, place, draft);
    const armed = gitAt(gitDir, term.signal, top);
    const settings = await readSettings(armed);
    const git = withOptions(armed, { config: disarmingCheckout(settings, new Set()) });
    if (isLeft) {
      // What was committed or staged in it outlived the checkout, and comes back as it was.
      await deleteFile(join(gitDir, "index.lock"));
      const hasIndex = await exists(join(gitDir, "index"));
      await git(hasIndex ? ["checkout-index", "--all", "--force", "--index"] : ["checkout", "-qf", "--detach", commit]);
    }
    await writeFile(join(top, ".git"), `gitdir: ${relative(path, gitDir)}\n`);
    const mayReadDisk = parent.mayReadDisk || isOnDisk(url);
    await fill({ ...place, git, settings, mayReadDisk, depth: parent.depth + 1 }, draft, term);
    await git(["config", "core.worktree", relative(gitDir, path)]);
  }
}

/** Gives each submodule's URL. A commit must not be able to bring in any repository of this machine that it likes. */
async function register(parent: Parent, submodules: readonly Submodule[], { record }: Draft) {
  const { git, depth, mayReadDisk } = parent;
  const urlIn = (settings: Settings, name: string) => settingOf(settings, `submodule.${name}.url`);
  const isOurs = isUrl(record.repository);
  const before = await readSettings(git);
  const fresh = submodules.filter(({ name }) => isOurs || urlIn(before, name) === undefined);
  let after = before;
  if (fresh.length > 0) {
    // Git takes a relative URL from the branch's remote, and otherwise from one called origin.
    const [remote] = depth === 0 ? remoteNames(before, record.repository, record.branch) : [];
    const key = `branch.${record.branch}.remote`;
    const config = remote && !settingOf(before, key) ? { [key]: remote } : {};
    // In our own clone, nobody else follows a submodule that has moved.
    for (const command of isOurs ? ["init", "sync"] : ["init"]) {
      await git(["submodule", "--quiet", command, "--", ...fresh.map(({ path }) => path)], { config }).catch(fail);
    }
    after = await readSettings(git);
  }
  const barred = mayReadDisk ? [] : fresh.filter(({ name }) => isOnDisk(urlIn(after, name)));
  for (const { name } of barred) await git(["config", "--remove-section", `submodule.${name}`]);
  if (barred.length > 0) throw new WorkspaceError("submodule_on_disk");
  return new Map(submodules.map(({ name }) => [name, urlIn(after, name)]));
}

function fail(error: unknown): never {
  throw submoduleFailure(error);
}

/** From its remote, or else from the repository's own checkout, which may have it offline or have an unpushed commit. */
async function clone(
  { git, settings }: Parent,
  { name, path }: Submodule,
  url: string | undefined,
  { gitDir, top, owners }: Pick<Parent, "gitDir" | "top" | "owners">,
  { notes, signal }: Draft,
): Promise<void> {
  // A failed try is deleted. What is there already, such as `a/b` where `a` is wanted, may hold commits.
  if (!(await isVacant(gitDir))) throw new WorkspaceError("submodule_failed");
  const hasLfs = settings.some((setting) => !isOwn(setting) && /^filter\.lfs\.(smudge|process)$/.test(setting.key));
  // Without LFS git would write pointers in silence. An empty command that is required makes it fail.
  const lfs: Config = hasLfs ? {} : { "filter.lfs.smudge": "", "filter.lfs.required": "true" };
  const update = (from: string | undefined) =>
    git(["submodule", "--quiet", "update", "--checkout", "--", path], {
      config: { ...lfs, ...(from ? { [`submodule.${name}.url`]: from } : {}) },
      env: { GIT_ALLOW_PROTOCOL: `git:http:https:ssh${isOnDisk(from) ? ":file" : ""}` },
    }).catch(async (error: unknown) => {
      await Promise.all([deleteTree(gitDir), deleteTree(top).then(() => makeDirectory(top))]);
      throw failedFilter(error) === "lfs" && !hasLfs ? new WorkspaceError("git_lfs_missing") : submoduleFailure(error);
    });
  await update(url).catch(async (error: unknown) => {
    signal.throwIfAborted();
    if (url === undefined || !(await isUsable(owners))) throw error;
    await update(owners).catch(() => Promise.reject(error));
    await git(["config", "--file", join(gitDir, "config"), "--", "remote.origin.url", url]);
    notes.push(`The submodule ${path} could not be had from its remote, and was taken from the repository's checkout.`);
  });
}
