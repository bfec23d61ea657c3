import { readdir } from "node:fs/promises";

/** A repository inside a directory. `path` is relative; unless it is bare, `.git` is in there. */
export interface Found {
  readonly path: string;
  readonly bare: boolean;
}

/**
 * Finds the outermost repositories below `top`, following no link. Git cannot do it: it never lists anything named
 * `.git`, and does not enter ignored directories.
 */
export async function findRepositories(
  top: string,
  except: ReadonlySet<string>,
  signal: AbortSignal | undefined,
): Promise<Found[]> {
  const found: Found[] = [];
  const prefix = Buffer.from(`${top}/`).toString("latin1");
  const decode = (path: string) => Buffer.from(path, "latin1").toString();

  // Paths are kept in latin1, which carries a name that is not UTF-8.
  async function visit(path: string): Promise<void> {
    signal?.throwIfAborted();
    if (except.size > 0 && except.has(decode(path))) return;
    const entries = await readdir(Buffer.from(prefix + path, "latin1"), { withFileTypes: true, encoding: "latin1" });
    const has = (wanted: string) => entries.some(({ name }) => name === wanted);
    if (path !== "" && (has(".git") || ["HEAD", "objects", "refs"].every(has))) {
      found.push({ path: decode(path), bare: !has(".git") });
      return;
    }
    const directories = entries.filter((entry) => entry.isDirectory() && entry.name !== ".git");
    await Promise.all(directories.map(({ name }) => visit(path === "" ? name : `${path}/${name}`)));
  }

  await visit("");
  return found.sort((a, b) => a.path.localeCompare(b.path));
}
