import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { cut, type Git, split } from "../run.ts";
import type { Stage, Staged } from "./format.ts";

/** An index or a tree, by path. */
export type Index = Map<string, readonly Stage[]>;

export const gitlinkMode = "160000";
export const linkMode = "120000";

const latin1 = { encoding: "latin1" } as const;

/** The index that a commit would have. */
export async function indexOfCommit(git: Git, commit: string | null): Promise<Index> {
  const listed = commit === null ? "" : await git(["ls-tree", "-r", "-z", "--full-tree", commit], latin1);
  return new Map(
    split(listed, "\0").map((row) => {
      const [about, path] = cut(row, "\t");
      const [mode, , id = ""] = about.split(" ");
      return [path, [{ mode: mode as Stage["mode"], id, stage: 0, flags: [] }]];
    }),
  );
}

/** A checkout's index, with its conflicts and flags. */
export async function readIndex(git: Git): Promise<Index> {
  const rows = split(await git(["ls-files", "--stage", "-v", "-z"], latin1), "\0");
  // No command lists intent-to-add, but a comparison with the empty tree can be told to pass over it.
  const emptyTree = await git(["hash-object", "-t", "tree", "--stdin"]);
  const flags = ["--cached", "--ita-invisible-in-index", "--ignore-submodules=none", "--name-only", "-z"];
  const added = new Set(split(await git(["diff-index", ...flags, emptyTree, "--"], latin1), "\0"));
  const index: Index = new Map();
  for (const row of rows) {
    const [about, path] = cut(row, "\t");
    const [tag = "", mode, id = "", stage] = about.split(" ");
    const marks = [
      ...(tag === tag.toLowerCase() ? (["assume_unchanged"] as const) : []),
      ...(tag.toUpperCase() === "S" ? (["skip_worktree"] as const) : []),
      ...(stage === "0" && !added.has(path) ? (["intent_to_add"] as const) : []),
    ];
    const entry = { mode: mode as Stage["mode"], id, stage: Number(stage) as Stage["stage"], flags: marks };
    index.set(path, [...(index.get(path) ?? []), entry]);
  }
  return index;
}

/** What turns one index into another. */
export function changesBetween(before: Index, after: Index): Staged[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => !isDeepStrictEqual(before.get(path), after.get(path)))
    .map((path) => ({ kind: "staged", path, stages: after.get(path) ?? [] }));
}

export function applyChange(index: Index, { path, stages }: Staged): void {
  if (stages.length === 0) index.delete(path);
  else index.set(path, stages);
}

/** The entry that says what the file at `path` should hold. One in conflict, or only meant to be added, has none. */
export function settled(index: Index, path: string): Stage | undefined {
  return index.get(path)?.find(({ stage, flags }) => stage === 0 && !flags.includes("intent_to_add"));
}

/**
 * Writes an index file of version 3, with no cached times. Git's own commands cannot set intent-to-add without the
 * file being there.
 */
export async function writeIndex(gitDir: string, objectFormat: string, index: Index): Promise<void> {
  const entries = [...index.keys()]
    .sort()
    .flatMap((path) => (index.get(path) ?? []).toSorted((a, b) => a.stage - b.stage).map((it) => encode(path, it)));
  const header = Buffer.from("DIRC\0\0\0\x03\0\0\0\0");
  header.writeUInt32BE(entries.length, 8);
  const body = Buffer.concat([header, ...entries]);
  await writeFile(join(gitDir, "index"), [body, createHash(objectFormat).update(body).digest()]);
}

function encode(path: string, { mode, id, stage, flags }: Stage): Buffer {
  const extended = (flags.includes("skip_worktree") ? 0x4000 : 0) | (flags.includes("intent_to_add") ? 0x2000 : 0);
  const basic = (flags.includes("assume_unchanged") ? 0x8000 : 0) | (extended === 0 ? 0 : 0x4000) | (stage << 12);
  const flagsAt = 40 + id.length / 2;
  const pathAt = flagsAt + (extended === 0 ? 2 : 4);
  const entry = Buffer.alloc((pathAt + path.length + 8) & ~7);
  entry.writeUInt32BE(Number.parseInt(mode, 8), 24);
  entry.write(id, 40, "hex");
  entry.writeUInt16BE(basic | Math.min(path.length, 0xfff), flagsAt);
  if (extended !== 0) entry.writeUInt16BE(extended, flagsAt + 2);
  entry.write(path, pathAt, "latin1");
  return entry;
}
