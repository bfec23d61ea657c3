import { WorkspaceError } from "../../provider.ts";
import type { Config } from "../credential.ts";
import { type Git, withOptions } from "../run.ts";
import { isOwn, namesWith, readSettings, type Settings, settingOf } from "../settings.ts";
import { isGuarded, type Trust, vetted } from "./trust.ts";

/** Keys whose values add up, until an empty one drops those before it. */
const listed = /^(credential\.(.+\.)?helper|http\.(.+\.)?extraheader)$/s;

/** What stands for "not set", where the empty value does not. */
function neutral(key: string): string {
  return key === "core.sshcommand" ? "ssh" : key === "ssh.variant" ? "auto" : key.endsWith(".sslverify") ? "true" : "";
}

/** `settings` as a configuration that takes the place of whatever git has read for the same keys. */
function replayed(settings: Settings): Config {
  const config: Record<string, string[]> = { "credential.helper": [""] };
  for (const { key, value } of settings) {
    const start = key.startsWith("http.") ? [""] : [];
    config[key] = listed.test(key) || key.startsWith("url.") ? [...(config[key] ?? start), value] : [value];
  }
  return config;
}

/** What overrules every hook and own alias in `settings`, and each command or login there that is not known to be the operator's. */
export function disarming(settings: Settings, trust: Trust): Config {
  // An alias stands in for a program that is not installed, such as git-lfs or a credential helper.
  const aliases = settings.filter((setting) => isOwn(setting) && setting.key.startsWith("alias."));
  const off: Config = Object.fromEntries([
    ...namesWith(settings, "hook", "event").map((name) => [`hook.${name}.enabled`, "false"]),
    ...aliases.map(({ key }) => [key, ""]),
  ]);
  const sound = vetted(settings, trust);
  const suspect = new Set(settings.filter((setting) => !sound.includes(setting)).map(({ key }) => key));
  if (suspect.size === 0) return off;
  const plain = [...suspect].filter((key) => !key.endsWith(".helper"));
  return {
    ...off,
    ...Object.fromEntries(plain.map((key) => [key, settingOf(sound, key) ?? neutral(key)])),
    ...replayed(sound.filter(({ key }) => listed.test(key))),
  };
}

/** As `disarming`, for a git that writes files. A filter whose name is not UTF-8 cannot be named, and so not overruled. */
export function disarmingCheckout(settings: Settings, trust: Trust): Config {
  const isNameless = settings.some((setting) => isOwn(setting) && /^filter\..*\uFFFD/s.test(setting.key));
  if (isNameless) throw new WorkspaceError("filter_untrusted");
  return disarming(settings, trust);
}

/** `git`, for commands that write and so cannot go through a scratch. It runs nothing that the repository names. */
export async function disarm(git: Git): Promise<Git> {
  return withOptions(git, { config: disarming(await readSettings(git), new Set()) });
}

/** How the operator reaches the repository's remotes, for a git that reads none of the repository's configuration. */
export function reaching(settings: Settings, trust: Trust): Config {
  const harmless = /^(url\.|http\.|remote\..+\.(promisor|partialclonefilter)$|core\.sharedrepository$)/s;
  const wanted = vetted(settings, trust).filter(
    (setting) => harmless.test(setting.key) || (isGuarded(setting) && !/^(filter|lfs)\./.test(setting.key)),
  );
  const promisor = settingOf(settings, "extensions.partialclone");
  return { ...replayed(wanted), ...(promisor ? { [`remote.${promisor}.promisor`]: "true" } : {}) };
}
