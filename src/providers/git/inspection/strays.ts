import { open, readlink, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isWithin, statOf } from "../../../disk.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { lines, split } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import { directoriesAbove, enclosing } from "./disposable.ts";
import type { Files, Status } from "./files.ts";
import { risk } from "./risk.ts";

/** What the files that git does not track come to. */
interface Strays {
  readonly risks: Risk[];
  /** Paths that match a pattern or are caches, none inside another. One that is not ignored is also among the risks. */
  readonly disposable: Set<string>;
}

/** What may be lost of the files that git does not track. */
export interface Leave {
  readonly patterns: readonly string[];
  /** Whether the ignored file at this absolute path is a copy, and still as it was made. */
  readonly isCopy: (file: string) => Promise<boolean>;
}

/** Sorts the untracked and ignored files into those that are at risk, and those that can be made again. */
export async function judgeStrays(files: Files, status: Status, scratch: Scratch, leave: Leave): Promise<Strays> {
  const excludes = leave.patterns.map((pattern) => `--exclude=${pattern}`);
  const others = async (...options: string[]) =>
    split(await files.git(["ls-files", "--others", "-z", ...options, ...excludes]), "\0");

  let indispensable = await others();
  const caches = await cachesAmong(files, status, indispensable);
  if (caches.length > 0) {
    // A file's patterns give way to those in arguments, so `!target` still keeps one.
    const file = join(scratch.path, "caches");
    await writeFile(file, lines(caches.map((path) => `/${path.replace(/[\\*?[]/g, "\\$&")}`)));
    excludes.push(`--exclude-from=${file}`);
    indispensable = await others();
  }
  const disposable = innermost(await others("--ignored", "--directory"));

  const risks: Risk[] = [];
  for (const path of status.untracked) {
    if (!(await isSpareLink(files.top, path, disposable))) risks.push(risk("untracked", path));
  }
  const ignored = indispensable.filter((path) => !status.untracked.has(path));
  return { risks: [...risks, ...(await ignoredRisks(files.top, status, ignored, leave))], disposable };
}

/** Git also lists a directory that has nothing else in it, though no pattern names that directory. */
function innermost(paths: readonly string[]): Set<string> {
  const outer = new Set(paths.flatMap(directoriesAbove));
  return new Set(paths.filter((path) => !outer.has(path)));
}

const cacheTag = "CACHEDIR.TAG";
const cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55";

/** The directories that a tool has tagged as its cache, and in which git ignores everything. */
async function cachesAmong({ top, tracked, submodules }: Files, status: Status, strays: readonly string[]) {
  const tags = strays.filter((path) => path.endsWith(`/${cacheTag}`) && !/[\n\r]/.test(path));
  if (tags.length === 0) return [];
  const shared = new Set([...tracked, ...submodules, ...status.untracked].flatMap(directoriesAbove));
  const caches: string[] = [];
  for (const tag of tags) {
    const directory = tag.slice(0, -cacheTag.length);
    if (!shared.has(directory) && (await isCacheTag(join(top, tag)))) caches.push(directory);
  }
  return caches;
}

async function isCacheTag(path: string): Promise<boolean> {
  if (!(await statOf(path))?.isFile()) return false;
  const file = await open(path);
  const buffer = Buffer.alloc(cacheSignature.length);
  await file.read(buffer, 0, buffer.length, 0).finally(() => file.close());
  return buffer.toString() === cacheSignature;
}

/**
 * `node_modules/` ignores no link, so a linked one is untracked. A link to another file of the checkout may be work
 * that was meant to be committed.
 */
async function isSpareLink(top: string, path: string, disposable: ReadonlySet<string>): Promise<boolean> {
  const link = join(top, path);
  if (!(await statOf(link))?.isSymbolicLink()) return false;
  return disposable.has(path) || !isWithin(resolve(dirname(link), await readlink(link)), top);
}

/** An ignored directory is named once, unless a single file is all that matters in it. */
async function ignoredRisks(top: string, { ignored }: Status, paths: readonly string[], { isCopy }: Leave) {
  const named = new Map<string, string>();
  const settled = new Set<string>();
  for (const path of paths) {
    const root = enclosing(ignored, path) ?? path;
    if (settled.has(root)) continue;
    if ((await statOf(join(top, path)))?.isSymbolicLink() || (await isCopy(join(top, path)))) continue;
    if (named.has(root)) settled.add(root);
    named.set(root, named.has(root) ? root : path);
  }
  return Array.from(named.values(), (path) => risk("ignored_file", path));
}
