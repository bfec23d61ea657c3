import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { devNull } from "node:os";
import { expect } from "vitest";
import type { Inspection } from "../../src/machines/workspace/storage.ts";

/** Everything under a directory, byte for byte, but for `node_modules` and what git keeps in `.git`. */
export function filesOf(top: string, directory = ""): Record<string, string> {
  const at = (path: string) => Buffer.concat([Buffer.from(`${top}/`), Buffer.from(path, "latin1")]);
  const found: Record<string, string> = {};
  for (const name of readdirSync(at(directory), "latin1")) {
    if (name === ".git" || name === "node_modules") continue;
    const path = directory + name;
    const stats = lstatSync(at(path));
    const contents = stats.isFile()
      ? createHash("sha1")
          .update(readFileSync(at(path)))
          .digest("hex")
      : "";
    found[path] = `${stats.mode.toString(8)} ${stats.isSymbolicLink() ? readlinkSync(at(path), "latin1") : contents}`;
    if (stats.isDirectory()) Object.assign(found, filesOf(top, `${path}/`));
  }
  return found;
}

function ask(cwd: string, script: string): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull, GIT_OPTIONAL_LOCKS: "0" };
  return execFileSync("sh", ["-c", `(${script}) 2>&1; true`], { cwd, env, encoding: "latin1" });
}

/** What a fetch brings back too, as git itself tells it. */
export function workOf(top: string) {
  return {
    files: filesOf(top),
    head: ask(top, "git symbolic-ref -q HEAD; git rev-parse -q --verify HEAD"),
    refs: ask(top, "git for-each-ref --format='%(refname) %(objectname) %(symref)' | grep -v ^refs/remotes/origin/"),
    index: ask(
      top,
      "git ls-files --stage -v; git diff-index --cached --ita-invisible-in-index --name-only $(git hash-object -t tree /dev/null)",
    ),
    stashes: ask(top, "git stash list --format='%H %gs'"),
    reflogs: ask(top, "git log -g --format='%H %gD %gs' HEAD --branches"),
    broken: ask(top, "git fsck --no-dangling --no-progress 2>&1 | grep -v ^notice"),
  };
}

/** All that a later run could tell a checkout by. */
export function stateOf(top: string) {
  return {
    ...workOf(top),
    config: ask(top, "git config --local --list; cat $(git rev-parse --git-path info/exclude) 2>/dev/null"),
    paused: ask(
      top,
      "cd $(git rev-parse --git-dir); grep -rs '' rebase-* sequencer *_HEAD MERGE_* BISECT_* | grep -v ^FETCH | sort",
    ),
    // Cached times can hide an edit, and are not saved. An index that is older than its files makes git read them all.
    status: ask(
      top,
      `old=$(mktemp); cp "$(git rev-parse --git-path index)" $old; touch -t 200001010000 $old
       GIT_INDEX_FILE=$old git status --porcelain=v2 --branch --untracked-files=all; rm $old`,
    ),
  };
}

/** Wherever the provider would keep a checkout, its export is kept, and for at least the same reasons. */
export function expectAsWary(judged: Inspection, own: Inspection): void {
  const codes = ({ risks = [] }: Inspection) => [...new Set(risks.map(({ code }) => code))];
  expect(codes(judged)).toEqual(expect.arrayContaining(codes(own)));
  const { head, branch, mergedIntoBase, remotelyRecoverable } = own;
  expect(judged).toMatchObject({ head, branch, mergedIntoBase, remotelyRecoverable });
  for (const flag of ["dirty", "untracked", "localOnlyData"] as const)
    if (own[flag]) expect(judged[flag], flag).toBe(true);
}
