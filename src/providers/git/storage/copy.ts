import { createHash } from "node:crypto";
import { constants, createReadStream } from "node:fs";
import { copyFile, readlink, symlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { exists, isWithin, makeDirectory, statOf } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Origin } from "../../../machines/workspace/storage.ts";
import { WorkspaceError } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { gitAt, gitDirOf } from "../repository.ts";
import { nullIfNo, split } from "../run.ts";
import type { Draft } from "./files.ts";
import type { Copy } from "./record.ts";

/**
 * Copies in the ignored files that the source or `.worktreeinclude` names. That file is read in the repository's own
 * checkout, so that an agent's branch cannot ask for more of its owner's secrets.
 */
export async function copyIgnored(draft: Draft, { copy = [] }: Origin, directory: string): Promise<Copy[]> {
  const { record, top, git, signal, notes } = draft;
  const from = record.location ?? record.repository;
  const list = join(from, ".worktreeinclude");
  const hasList = !isUrl(from) && (await exists(list));
  if (!hasList && copy.length === 0) return [];
  const gitDir = isUrl(from) ? null : await gitDirOf(from, signal);
  if (gitDir === null) {
    notes.push("Nothing was copied in, since the repository has no checkout of its own on this machine.");
    return [];
  }

  const patterns = copy.map((glob) => `--exclude=${glob.trim().replace(/^(!?)(\.\/)+/, "$1/")}`);
  const command = [
    "ls-files",
    "--others",
    "--ignored",
    "-z",
    ...patterns,
    ...(hasList ? [`--exclude-from=${list}`] : []),
  ];
  // A name that ends in a slash is another repository.
  const named = split(await gitAt(gitDir, signal, from)(command), "\0").filter(
    (path) => !path.endsWith("/") && !isWithin(join(from, path), directory),
  );
  if (named.length > limits.copiedFilesMax) throw new WorkspaceError("copy_too_large");
  if (named.length === 0 && copy.length > 0) notes.push(`Nothing was copied in: no file matches ${copy.join(", ")}.`);

  const free: string[] = [];
  for (const path of named) if (await isFree(top, path)) free.push(path);
  // One that the new checkout does not ignore would be committed with the agent's work.
  const options = { input: free.map((path) => `./${path}\0`).join(""), env: { GIT_LITERAL_PATHSPECS: "0" } };
  const listed =
    free.length === 0 ? null : await nullIfNo(git(["check-ignore", "--no-index", "-z", "--stdin"], options));
  const ignored = new Set(split(listed ?? "", "\0").map((path) => path.slice("./".length)));
  const left = named.filter((path) => !ignored.has(path));
  if (left.length > 0) {
    const others = left.length > 1 ? ` and ${left.length - 1} more` : "";
    notes.push(`Not copied in, as only files that the new checkout ignores are: ${left[0]}${others}.`);
  }

  const copies: Copy[] = [];
  for (const path of ignored) {
    signal.throwIfAborted();
    const digest = await copyOne(from, top, path);
    if (digest !== null) copies.push({ path, digest });
  }
  return copies;
}

/** Whether `path` can be made with nothing replaced, no link followed and no submodule entered. */
async function isFree(top: string, path: string): Promise<boolean> {
  for (let above = dirname(path); above !== "."; above = dirname(above)) {
    const stats = await statOf(join(top, above));
    if (stats !== null && (!stats.isDirectory() || (await exists(join(top, above, ".git"))))) return false;
  }
  return !(await exists(join(top, path)));
}

/** Gives the digest of a regular file. A link stays a link, and one that leads out of the checkout leads where it did. */
async function copyOne(from: string, top: string, path: string): Promise<string | null> {
  const [original, copy] = [join(from, path), join(top, path)];
  const stats = await statOf(original);
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return null;
  await makeDirectory(dirname(copy));
  if (stats.isSymbolicLink()) {
    const target = await readlink(original);
    const place = resolve(dirname(original), target);
    await symlink(isWithin(place, from) ? target : place, copy);
    return null;
  }
  await copyFile(original, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(copy)) hash.update(chunk);
  return hash.digest("hex");
}
