import { appendFile, mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { exists, statOf, textOf } from "../disk.ts";
import { runGit, withOptions } from "../providers/git/run.ts";

const note = "moorline-barrier";

/** It is bare, so a git that finds it has no files to reset or clean. Git takes it for a repository once it has a HEAD. */
const files = {
  [note]: "Moorline made this empty repository to keep the one around it out. See docs/reference/cli.md.\n",
  config: "[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
  HEAD: "ref: refs/heads/none\n",
};

/** The nearest of `path` and its ancestors that holds something with one of these names. */
export async function nearestWith(path: string, ...names: string[]): Promise<string | null> {
  for (const name of names) if (await exists(join(path, name))) return path;
  return dirname(path) === path ? null : nearestWith(dirname(path), ...names);
}

const hasBarrier = (directory: string): Promise<boolean> => exists(join(directory, ".git", note));

/** Whether the directory is the top of someone's repository or worktree. */
async function isRepository(directory: string): Promise<boolean> {
  const isTaken = (await statOf(join(directory, ".git")))?.isFile() || (await exists(join(directory, ".git", "HEAD")));
  return isTaken && !(await hasBarrier(directory));
}

/** Whether a whole barrier stands in the directory. */
export async function isShielded(directory: string): Promise<boolean> {
  return (await hasBarrier(directory)) && (await textOf(join(directory, ".git", "HEAD"))) === files.HEAD;
}

/**
 * Parts a directory, given by its real path, from any repository around it, by putting an empty one in it. Git's search
 * from within ends there, and `git clean` and `git stash` pass over a nested repository.
 * False if the directory is itself a repository or has tracked files, which git enters all the same.
 */
export async function shield(directory: string): Promise<boolean> {
  if (await isRepository(directory)) return false;
  const top = await nearestWith(dirname(directory), ".git");
  if (top === null || (await hasBarrier(top))) return true;

  const git = withOptions(runGit, { cwd: top, env: { GIT_DIR: join(top, ".git"), GIT_WORK_TREE: top } });
  const path = relative(top, directory);
  if (await git(["ls-files", "--", path]).catch(() => "")) return false;
  // Unless it is ignored, `git add --all` fails on a repository with no commit. That is no reason to go without one.
  await git(["rev-parse", "--path-format=absolute", "--git-path", "info/exclude"])
    .then((file) => exclude(file, path))
    .catch(() => {});

  for (const name of ["objects", "refs"]) await mkdir(join(directory, ".git", name), { recursive: true });
  for (const [name, text] of Object.entries(files)) {
    const file = join(directory, ".git", name);
    if ((await textOf(file)) !== text) await writeFile(file, text);
  }
  return true;
}

async function exclude(file: string, path: string): Promise<void> {
  const pattern = `/${path.replaceAll(/[\\*?[]/g, "\\$&").replaceAll(/[\r\n]/g, "?")}/`;
  const text = (await textOf(file)) ?? "";
  if (text.split("\n").includes(pattern)) return;
  await mkdir(dirname(file), { recursive: true });
  await appendFile(file, `${text === "" || text.endsWith("\n") ? "" : "\n"}${pattern}\n`);
}
