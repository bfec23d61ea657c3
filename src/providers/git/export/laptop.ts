import { posix } from "node:path";
import { type Item, isRelative, type Manifest, named, shown } from "./format.ts";

/** Whether some file system would take the name for `word`: in any case, with marks that HFS+ or Windows drop. */
function readsAs(name: string, word: RegExp): boolean {
  return word.test(
    shown(name)
      .normalize("NFKC")
      .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
      .toUpperCase()
      .toLowerCase()
      .replace(/[. ]*(:.*)?$/s, ""),
  );
}

const isDotGit = (name: string) => readsAs(name, /^(\.git|git~1)$/);

/** Names by which a git directory makes git run something, or look elsewhere. */
const isActive = (name: string) =>
  readsAs(name, /^(config(\.worktree)?|hooks|commondir|gitdir|info|index|worktrees|rebase-\w+|sequencer)$/);

/** Of the checkout's own git directory. The state of a rebase is not here, since it can hold commands. */
const ownData =
  /^(logs\/(HEAD|refs\/.+)|(ORIG|MERGE|CHERRY_PICK|REVERT)_HEAD|MERGE_(MSG|MODE|AUTOSTASH)|SQUASH_MSG|lfs\/objects\/[\da-f/]+)$/s;

/** Of a submodule's, or a nested repository's. Its index is not here, since git would trust the paths in it. */
const innerData = /(^|\/)(HEAD|packed-refs|shallow|(refs|logs)\/.+|objects\/([\da-f/]+|pack\/pack-[\da-f]+\.\w+))$/s;

/** Whether a path of a work tree leads into a git directory. */
export function hasDotGit(path: string): boolean {
  return path.split("/").some(isDotGit);
}

/** Where an item may go under the top of a checkout on a person's own machine, if anywhere. */
export function placeOf({ kind, area, path }: Item): string | null {
  if (area === "tree" && !hasDotGit(path)) return kind === "socket" ? null : path;
  if (area !== "tree" && !path.startsWith("modules/"))
    return kind === "file" && ownData.test(path) ? `.git/${path}` : null;

  const names = path.split("/");
  const at = area === "tree" ? names.findIndex(isDotGit) : -1;
  const inside = names.slice(at + 1);
  if (at === 0 || area === "common" || inside.length === 0 || inside.some(isActive) || inside.some(isDotGit))
    return null;
  if (kind !== "directory" && (kind !== "file" || !innerData.test(inside.join("/")))) return null;
  return area === "tree" ? path : `.git/${path}`;
}

/** What a submodule's `.git` file is to say. It may lead only to a repository that `placeOf` has let through. */
export function linkFor(path: string, text: string, { places }: Manifest): string | null {
  const directory = posix.dirname(path);
  if (directory === "." || hasDotGit(directory) || !text.startsWith("gitdir: ")) return null;
  const target = posix.resolve("/", named(places.tree), directory, text.slice("gitdir: ".length).trimEnd());
  const module = posix.relative(posix.resolve("/", named(places.own)), target);
  if (!isRelative(module) || !/^modules\/[^\n]+$/.test(module)) return null;
  return `gitdir: ${"../".repeat(directory.split("/").length)}.git/${module}\n`;
}
