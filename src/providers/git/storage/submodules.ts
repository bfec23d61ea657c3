import { join, relative, resolve } from "node:path";
import { exists, isWithin, realPathOf, textOf, writeDurably } from "../../../disk.ts";
import { findRepositories } from "../inspection/search.ts";
import { nullIfNo, runGit } from "../run.ts";
import type { WorkspaceRecord } from "./record.ts";

type Places = Pick<WorkspaceRecord, "path" | "gitDir">;

/** A submodule and its git directory name each other by relative paths, which break when only one of them moves. */
export async function relinkSubmodules(was: Places, now: Places, signal: AbortSignal): Promise<void> {
  const modules = join(now.gitDir, "modules");
  const links = ({ path, gitDir }: Places) => `${relative(gitDir, path)}\0${relative(path, gitDir)}`;
  if (links(was) === links(now) || !(await exists(modules))) return;
  for (const { path: name } of await findRepositories(modules, new Set(), signal)) {
    const [before, gitDir] = [join(was.gitDir, "modules", name), join(modules, name)];
    const setting = ["config", "--file", join(gitDir, "config"), "core.worktree"];
    const named = await nullIfNo(runGit(setting, { signal }));
    const top = resolve(now.path, relative(was.path, resolve(before, named ?? "")));
    // An agent can write that setting, so it must lead to a submodule, and by no link.
    if (isWithin(top, now.path) && top !== now.path && (await realPathOf(top)) === top) {
      if ((await textOf(join(top, ".git"))) !== null) {
        await writeDurably(join(top, ".git"), `gitdir: ${relative(top, gitDir)}\n`);
      }
      await runGit([...setting, relative(gitDir, top)], { signal });
    }
    await relinkSubmodules({ path: was.path, gitDir: before }, { path: now.path, gitDir }, signal);
  }
}
