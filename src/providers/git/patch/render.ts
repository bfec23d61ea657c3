import { isUtf8 } from "node:buffer";
import { appendFile } from "node:fs/promises";
import { join } from "node:path";
import { limits } from "../../../limits.ts";
import { cut, type Git, lines, split } from "../run.ts";
import type { Scratch } from "../scratch.ts";
import { fitting, type Piece } from "./pieces.ts";

/** No program of anyone's is run, and `.gitmodules` hides nothing. */
const compare = ["diff-index", "--cached", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"];

const fromLatin1 = (text: string) => Buffer.from(text, "latin1");

/** How the scratch's index, which `git` has, differs from `base`. Every path gets `prefix`. */
export async function render(scratch: Scratch, git: Git, base: string, prefix: string): Promise<Piece[]> {
  const unread = await dropOversized(git, base);
  const format = ["--patch", "--binary", "--find-renames", `--src-prefix=a/${prefix}`, `--dst-prefix=b/${prefix}`];
  // A rename names its files with no prefix, which would be wrong inside a submodule.
  const command = [...compare, ...format, ...(prefix === "" ? [] : ["--no-renames"]), base, "--"];
  const sections = async () => {
    const output = await git(command, { encoding: "latin1", config: { "core.quotePath": "true" } });
    return output === "" ? [] : `${output}\n`.split(/(?<=\n)(?=diff --git )/);
  };
  const headerOf = (section: string) => cut(section, "\n")[0];

  const plain = await sections();
  // A patch travels as Unicode, so text in another encoding goes as binary.
  const encoded = new Map<string, string>();
  if (!plain.every((section) => isUtf8(fromLatin1(section)))) {
    await appendFile(join(scratch.path, "info/attributes"), "* -diff\n");
    for (const section of await sections()) encoded.set(section.replace(/\nindex .*/s, ""), section);
  }
  const pieces = plain.map((section) => ({
    name: headerOf(section).replace(/^diff --git "?a\/(.*?)"? "?b\/.*/, "$1"),
    text: isUtf8(fromLatin1(section))
      ? fromLatin1(section).toString()
      : (encoded.get(section.replace(/\nindex .*/s, "")) ?? null),
  }));
  return [...pieces, ...unread.map((path) => ({ name: prefix + path, text: null }))];
}

/** Puts back in the index, as `base` has them, the files that are too large to read or that a partial clone lacks. */
async function dropOversized(git: Git, base: string): Promise<string[]> {
  const raw = await git([...compare, "--raw", "--no-renames", "--no-abbrev", "-z", base, "--"], { encoding: "latin1" });
  const changes = Array.from(raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0/g), (match) => {
    const [, oldMode = "", newMode = "", oldId = "", newId = "", path = ""] = match;
    const isBlob = (mode: string) => /^1[02]/.test(mode);
    const blobs = [...(isBlob(oldMode) ? [oldId] : []), ...(isBlob(newMode) ? [newId] : [])];
    return { path, blobs, before: `${oldMode} ${oldId}\t${path}\0` };
  });
  const input = lines(changes.flatMap(({ blobs }) => blobs));
  const listed = await git(["cat-file", "--batch-check=%(objectname) %(objectsize)"], { input });
  const sizes = new Map(split(listed).map((line) => cut(line, " ")));
  const sizeOf = (id: string) => (sizes.get(id) === "missing" ? limits.comparedBytesMax + 1 : Number(sizes.get(id)));
  const kept = fitting(changes, ({ blobs }) => blobs.reduce((sum, id) => sum + sizeOf(id), 0), limits.comparedBytesMax);
  const dropped = changes.filter((change) => !kept.has(change));
  if (dropped.length > 0) {
    const entries = dropped.map(({ before }) => before).join("");
    await git(["update-index", "-z", "--index-info"], { input: entries, encoding: "latin1" });
  }
  return dropped.map(({ path }) => fromLatin1(path).toString());
}
