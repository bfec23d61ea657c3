import { join } from "node:path";
import { exists, namesIn, textOf } from "../../../disk.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import type { Repository } from "../repository.ts";
import { cut, split } from "../run.ts";
import { isDuplicate } from "./copies.ts";
import type { Fate } from "./fate.ts";
import { risk } from "./risk.ts";

/** How the reason on a lock of ours begins. */
export const ourLock = "moorline: ";

const operations = new Map([
  ["rebase-merge", "a rebase"],
  ["rebase-apply", "a rebase or git am"],
  ["MERGE_HEAD", "a merge"],
  ["MERGE_AUTOSTASH", "a merge with an autostash"],
  ["CHERRY_PICK_HEAD", "a cherry-pick"],
  ["REVERT_HEAD", "a revert"],
  ["sequencer", "a series of cherry-picks or reverts"],
  ["BISECT_START", "a bisection"],
  ["NOTES_MERGE_PARTIAL", "a merge of notes"],
]);

/** What git keeps for a worktree that is judged elsewhere, or is a cache or the leavings of a finished command. */
const accountedFor = [
  /^(HEAD|commondir|(gitdir|locked)(\.new)?|index|logs|refs|reftable|modules|info|config\.worktree)$/,
  /^(ORIG_HEAD|FETCH_HEAD|REBASE_HEAD|AUTO_MERGE|MERGE_(MSG|MODE|RR)|SQUASH_MSG|\w+_EDITMSG|EDIT_DESCRIPTION)$/,
  /^(BISECT_\w+|NOTES_MERGE_REF|sharedindex\.\w+|fsmonitor--daemon(\.ipc)?|gitk\.cache|gc\.log)$/,
];

/** Settings that git writes by itself, for a sparse checkout. */
const sparseSetting = /^(core\.sparsecheckout(cone)?|index\.sparse)\n/;

/** Commands that are paused, or still running. */
export async function unfinishedRisks({ gitDir }: Repository): Promise<Risk[]> {
  return (await namesIn(gitDir)).flatMap((name): Risk[] => {
    const operation = operations.get(name);
    if (operation !== undefined) return [risk("operation_in_progress", operation)];
    return name.endsWith(".lock") ? [risk("locked", join(gitDir, name))] : [];
  });
}

/** A `git worktree lock` that is not ours. */
export async function personsLock(gitDir: string): Promise<Risk[]> {
  const lock = await textOf(join(gitDir, "locked"));
  return lock === null || lock.startsWith(ourLock) ? [] : [risk("locked")];
}

/** What goes with a linked worktree's git directory, besides its commits and submodules. */
export async function privateRisks(repository: Repository, fate: Fate): Promise<Risk[]> {
  const { gitDir, commonDir } = repository;
  const strangers: string[] = [];
  for (const name of await namesIn(gitDir)) {
    if (operations.has(name) || name.endsWith(".lock") || accountedFor.some((known) => known.test(name))) continue;
    // git-crypt looks for its keys in each worktree's own git directory.
    if (name !== "git-crypt" || !(await isDuplicate(join(gitDir, name), join(commonDir, name), fate)))
      strangers.push(name);
  }
  // A new worktree starts with a copy of the primary one's settings.
  const copied = await worktreeSettings(repository, commonDir);
  const settings = (await worktreeSettings(repository, gitDir)).filter(
    (setting) => !sparseSetting.test(setting) && !copied.includes(setting),
  );
  return [
    ...(await personsLock(gitDir)),
    ...strangers.map((name) => risk("local_data", join(gitDir, name))),
    // The name of a setting can hold a URL, and so a secret: give only its section.
    ...settings.map((setting) => risk("local_data", `the ${cut(setting, ".")[0]} settings in config.worktree`)),
  ];
}

async function worktreeSettings({ git }: Repository, gitDir: string): Promise<string[]> {
  const file = join(gitDir, "config.worktree");
  return (await exists(file)) ? split(await git(["config", "--file", file, "--list", "-z"]), "\0") : [];
}
