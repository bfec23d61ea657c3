import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type Docker from "dockerode";
import { orNull } from "../../process/errors.ts";

/** A path of this machine, seen inside the container. */
export const bind = (source: string, readOnly: boolean, target = source): Docker.MountSettings => ({
  Type: "bind",
  Source: source,
  Target: target,
  ReadOnly: readOnly,
});

/**
 * A checkout, at the path that it has here, and what git needs beside it. The repository's hooks and config are
 * read-only, since git on this machine obeys them, and so are the records of its other worktrees, which git inside
 * would take for deleted.
 */
export function workspaceMounts(workspace: string): Docker.MountSettings[] {
  const real = realpathSync(workspace);
  const own = worktreeRecord(real);
  const repository = own ? dirname(dirname(own)) : join(real, ".git");
  const guarded = ["hooks", "config", "worktrees"]
    .map((name) => join(repository, name))
    // An engine follows links, and the agent may have planted one.
    .filter((path) => orNull(() => realpathSync(path)) === path);
  return [
    bind(real, false),
    ...(real === workspace ? [] : [bind(real, false, workspace)]),
    ...(own ? [bind(repository, false), bind(own, false)] : []),
    ...guarded.map((path) => bind(path, true)),
  ];
}

/** The repository's record of this worktree. The agent can rewrite `.git`, so the record must point back. */
function worktreeRecord(workspace: string): string | null {
  const follow = (file: string): string =>
    realpathSync(
      resolve(
        dirname(file),
        readFileSync(file, "utf8")
          .replace(/^gitdir: /, "")
          .trimEnd(),
      ),
    );
  return orNull(() => {
    const link = join(workspace, ".git");
    const record = follow(link);
    const isInRepository = basename(dirname(record)) === "worktrees" && existsSync(join(record, "../../objects"));
    return isInRepository && follow(join(record, "gitdir")) === link ? record : null;
  });
}
