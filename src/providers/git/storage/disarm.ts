import { type Git, nullIfNo, withOptions } from "../run.ts";

const switches = {
  filter: { clean: "", smudge: "", process: "", required: "false" },
  hook: { enabled: "false" },
};

/**
 * `git`, for commands that write and so cannot go through a scratch. It runs no hook that is set in configuration, and
 * no filter that the repository defines. The operator's own filters, such as LFS, still work.
 */
export async function disarm(git: Git): Promise<Git> {
  const listed = await nullIfNo(git(["config", "--show-scope", "--name-only", "--get-regexp", "^(filter|hook)\\."]));
  const config: Record<string, string> = {};
  for (const [, scope, section, name] of (listed ?? "").matchAll(/^(\w+)\t(filter|hook)\.([^\n]*)\.[\w-]+$/gm)) {
    if (section === "filter" && scope !== "local" && scope !== "worktree") continue;
    for (const [key, value] of Object.entries(section === "filter" ? switches.filter : switches.hook)) {
      config[`${section}.${name}.${key}`] = value;
    }
  }
  return withOptions(git, { config });
}
