import { join } from "node:path";
import { isWithin, realPathOf, textOf } from "../../../disk.ts";
import { WorkspaceError } from "../../provider.ts";
import { isUrl } from "../remote.ts";
import { cut, type Git, split } from "../run.ts";
import { isOn, namesWith, readSettings, type Settings, settingOf, valuesOf } from "../settings.ts";

/** A submodule, and the commit that its parent names. */
export interface Submodule {
  readonly name: string;
  readonly path: string;
  readonly commit: string;
}

/** The submodules that are to be checked out at `top`: not those that are switched off, or outside a sparse checkout. */
export async function declaredIn(git: Git, top: string, settings: Settings): Promise<Submodule[]> {
  if ((await textOf(join(top, ".gitmodules"))) === null) return [];
  const active = valuesOf(settings, "submodule.active");
  const [declared, staged, chosen] = await Promise.all([
    readSettings(git, ".gitmodules").catch((cause: unknown) => {
      throw new WorkspaceError("submodule_failed", undefined, { cause });
    }),
    git(["ls-files", "--stage", "-z"]),
    active.length === 0 ? null : git(["ls-files", "-z", "--", ...active], { env: { GIT_LITERAL_PATHSPECS: "0" } }),
  ]);
  const links = split(staged, "\0").filter((entry) => entry.startsWith("160000 "));
  const commits = new Map(links.map((entry) => [cut(entry, "\t")[1], entry.split(" ")[1]]));
  const found: Submodule[] = [];
  for (const name of namesWith(declared, "submodule", "path")) {
    const key = (last: string) => `submodule.${name}.${last}`;
    const path = settingOf(declared, key("path")) ?? "";
    const commit = commits.get(path);
    const isChosen = chosen === null || split(chosen, "\0").includes(path);
    const isActive = settingOf(settings, key("active")) === undefined ? isChosen : isOn(settings, key("active"));
    if (commit === undefined || !isActive || settingOf([...declared, ...settings], key("update")) === "none") continue;
    // The name is part of a path, and the agent's branch may have chosen it.
    if (name.split(/[/\\]/).includes("..") || !isWithin(join(top, path), top))
      throw new WorkspaceError("submodule_failed");
    if ((await realPathOf(join(top, path))) === join(top, path)) found.push({ name, path, commit });
  }
  return found;
}

/** Whether cloning `url` reads this machine's disk. */
export function isOnDisk(url: string | undefined): boolean {
  return url !== undefined && (!isUrl(url) || /^file:/i.test(url));
}

/** Whether the operator lets any submodule come from this machine's disk, which git does not by default. */
export function allowsDisk(settings: Settings): boolean {
  const policy = settingOf(settings, "protocol.file.allow") ?? settingOf(settings, "protocol.allow");
  return process.env.GIT_ALLOW_PROTOCOL?.split(":").includes("file") ?? policy === "always";
}
