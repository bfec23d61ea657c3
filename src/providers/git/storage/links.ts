import { randomBytes } from "node:crypto";
import { basename, dirname, join, resolve } from "node:path";
import { exists, isWithin, namesIn, realPathOf, statOf, textOf, writeDurably } from "../../../disk.ts";
import { gitDirOf } from "../repository.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** How the names of our worktrees' git directories begin. */
export const ourPrefix = "moorline-";

/** A name that nobody else can have chosen, so that whatever is found under it is ours. */
export function newGitDir(commonDir: string, { key }: Slot): string {
  return join(commonDir, "worktrees", `${ourPrefix}${key}-${randomBytes(4).toString("hex")}`);
}

function isOwn(gitDir: string, { key }: Slot): boolean {
  return basename(gitDir).replace(/-[\da-f]{8}$/, "") === `${ourPrefix}${key}`;
}

/** The git directories that were made for this workspace, less any that serves a checkout in some other place. */
export async function ownGitDirs(commonDir: string, slot: Slot): Promise<string[]> {
  const found: string[] = [];
  for (const name of await namesIn(join(commonDir, "worktrees"))) {
    const gitDir = join(commonDir, "worktrees", name);
    if (isOwn(gitDir, slot) && !(await servesAnother(gitDir, slot))) found.push(gitDir);
  }
  return found;
}

/** As after `git worktree move`. */
export async function servesAnother(gitDir: string, { checkout, staging }: Slot): Promise<boolean> {
  const named = await checkoutOf(gitDir);
  const top = named && (await realPathOf(named));
  return top !== null && top !== checkout && !isWithin(top, staging) && (await linkOf(top)) === gitDir;
}

/** Whether git can open this git directory. */
export function isUsable(gitDir: string): Promise<boolean> {
  return exists(join(gitDir, "HEAD"));
}

/** The git directory that a checkout's `.git` file names, whether or not it is there. */
async function linkOf(top: string): Promise<string | null> {
  const text = (await statOf(top))?.isDirectory() ? await textOf(join(top, ".git")) : null;
  if (!text?.startsWith("gitdir: ")) return null;
  const gitDir = resolve(top, text.slice("gitdir: ".length).trimEnd());
  return (await realPathOf(gitDir)) ?? gitDir;
}

/** The git directory that the slot's checkout names, if that shows the checkout to be one that we made. */
export async function ownLink(slot: Slot): Promise<string | null> {
  const gitDir = await linkOf(slot.checkout);
  return gitDir !== null && isOwn(gitDir, slot) ? gitDir : null;
}

/** The checkout that a git directory names. */
async function checkoutOf(gitDir: string): Promise<string | null> {
  const text = await textOf(join(gitDir, "gitdir"));
  return text ? dirname(resolve(gitDir, text.trimEnd())) : null;
}

/** Whether the workspace's path is still a real directory that belongs to its git directory. */
export async function isAttached({ path, gitDir, borrowed }: WorkspaceRecord, signal: AbortSignal): Promise<boolean> {
  return (await (borrowed ? gitDirOf(path, signal) : linkOf(path))) === gitDir && isUsable(gitDir);
}

/** Makes a checkout and its git directory name each other, unless they do. `draft` is where its files are for now. */
export async function link(top: string, gitDir: string, draft = top): Promise<void> {
  if ((await checkoutOf(gitDir)) !== top) await writeDurably(join(gitDir, "gitdir"), `${join(top, ".git")}\n`);
  if ((await linkOf(draft)) !== gitDir) await writeDurably(join(draft, ".git"), `gitdir: ${gitDir}\n`);
}
