import { join } from "node:path";
import { textOf } from "../../disk.ts";
import { cut, type Git } from "./run.ts";

/** One line of git's configuration. The key's section and last part are in lower case. */
export interface Setting {
  readonly key: string;
  readonly value: string;
  /** `local` and `worktree` are the repository's own. `command` has the operator's environment, and what we set. */
  readonly scope: string;
}

/** In the order in which git reads them, so the last of a key wins. */
export type Settings = readonly Setting[];

/** All that `git` is configured with, or all that is in `file`. Reading runs nothing. */
export async function readSettings(git: Git, file?: string): Promise<Settings> {
  const listed = await git(["config", "--list", "--show-scope", "-z", ...(file ? ["--file", file] : [])]);
  return Array.from(listed.matchAll(/(\w+)\0([^\0]*)\0/g), ([, scope = "", entry = ""]) => {
    const [key, value] = entry.includes("\n") ? cut(entry, "\n") : [entry, "true"];
    return { key, value, scope };
  });
}

/** A repository's settings, and the text that its configuration file had just before they were read. */
export interface Reading {
  readonly settings: Settings;
  readonly text: string | null;
}

/**
 * Reads the settings of the worktree that `git` is for. `earlier`, from any worktree of the repository, saves a process
 * if the file is as it was, and nothing is included from another file or set for one worktree alone.
 */
export async function takeReading(git: Git, commonDir: string, earlier?: Reading): Promise<Reading> {
  const text = await textOf(join(commonDir, "config"));
  const mayDiffer = ({ key }: Setting) => /^(include(if)?\.|extensions\.worktreeconfig$)/.test(key);
  if (text !== null && text === earlier?.text && !earlier.settings.some(mayDiffer)) return earlier;
  return { settings: await readSettings(git), text };
}

/** Whether a setting is in the repository, where an agent could have written it. */
export function isOwn({ scope }: Setting): boolean {
  return scope === "local" || scope === "worktree";
}

/** Every value of `key`. */
export function valuesOf(settings: Settings, key: string): string[] {
  return settings.filter((setting) => setting.key === key).map(({ value }) => value);
}

/** The value of `key` that counts. */
export function settingOf(settings: Settings, key: string): string | undefined {
  return valuesOf(settings, key).at(-1);
}

/** Whether `key` is true, in any of git's spellings. */
export function isOn(settings: Settings, key: string): boolean {
  return /^(true|yes|on|[1-9]\d*)$/i.test(settingOf(settings, key) ?? "");
}

/** Each NAME for which `section.NAME.last` is set. */
export function namesWith(settings: Settings, section: string, last: string): string[] {
  const keys = settings
    .map(({ key }) => key)
    .filter((key) => key.startsWith(`${section}.`) && key.endsWith(`.${last}`));
  return [...new Set(keys.map((key) => key.slice(section.length + 1, -last.length - 1)))].filter((name) => name !== "");
}
