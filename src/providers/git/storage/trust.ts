import { basename, join } from "node:path";
import { exists, namesIn, textOf, writeDurably } from "../../../disk.ts";
import { digest } from "../../../machines/core/digest.ts";
import { isUrl } from "../remote.ts";
import { cut, lines, split } from "../run.ts";
import { isOwn, type Setting, type Settings } from "../settings.ts";
import { ourPrefix } from "./links.ts";
import { type Term, withLock } from "./lock.ts";
import { recordsUnder } from "./record.ts";

/**
 * Digests of the settings that a repository had before any run was given a checkout of it. Those are the operator's.
 * Whatever came later could be an agent's. Only digests are kept, since a setting can hold a secret.
 */
export type Trust = ReadonlySet<string>;

/** A repository, by where it is and by what its source calls it. Either outlasts some move. */
interface Known {
  readonly commonDir: string;
  readonly repository: string;
}

/** The settings that name a command, or say who may see a login. */
const guarded = [
  /^filter\..+\.(clean|smudge|process)$/s,
  /^core\.(sshcommand|askpass|gitproxy)$/,
  /^(credential|ssh)\./,
  /^http\.(.+\.)?(proxy\w*|ssl\w+|extraheader|cookiefile|curloptresolve)$/s,
  /^remote\..+\.(uploadpack|proxy)$/s,
  /^lfs\.(extension\.|(.+\.)?standalonetransferagent$)/s,
  // LFS finds this anywhere in a name.
  /lfs.customtransfer./s,
];

/** Whether an agent could do harm with this setting. */
export function isGuarded({ key }: Pick<Setting, "key">): boolean {
  return guarded.some((pattern) => pattern.test(key));
}

const digestOf = ({ key, value }: Setting) => digest([key, value]);

function filesOf(directory: string, { commonDir, repository }: Known): string[] {
  return [commonDir, repository].map((name) => join(directory, "trusted", digest(name).slice(0, 20)));
}

async function readTrust(directory: string, known: Known): Promise<Trust | null> {
  for (const file of filesOf(directory, known)) {
    const text = await textOf(file);
    if (text !== null) return new Set(split(text));
  }
  return null;
}

/** Whether a run may have been in the repository, under this directory or another. */
async function wasHandedOut(directory: string, { commonDir }: Known): Promise<boolean> {
  for (const name of await namesIn(join(commonDir, "worktrees"))) {
    const top = name.startsWith(ourPrefix) ? await textOf(join(commonDir, "worktrees", name, "gitdir")) : null;
    if (/\/checkouts\/[^/]+\/\.git$/m.test(top ?? "")) return true;
  }
  for await (const record of recordsUnder(directory)) {
    if (record.commonDir === commonDir && record.state !== "creating") return true;
  }
  return false;
}

/** What can be trusted of `settings`, which must have been read before this call. Our own clones have no operator. */
export async function trustIn(directory: string, known: Known, settings: Settings): Promise<Trust> {
  if (isUrl(known.repository)) return new Set();
  const sealed = await readTrust(directory, known);
  if (sealed !== null) return sealed;
  // A first checkout that was finished meanwhile has sealed it.
  if (await wasHandedOut(directory, known)) return (await readTrust(directory, known)) ?? new Set();
  return new Set(settings.filter((setting) => isOwn(setting) && isGuarded(setting)).map(digestOf));
}

/** Fixes what is trusted, unless that is done. Call it before a checkout is handed out. */
export async function seal(directory: string, known: Known, trust: Trust, term: Term): Promise<void> {
  for (const file of isUrl(known.repository) ? [] : filesOf(directory, known)) {
    if (await exists(file)) continue;
    await withLock(join(directory, "locks", basename(file)), term, async () => {
      if (!(await exists(file))) await writeDurably(file, lines(trust));
    });
  }
}

/** What `git lfs install` and `git-crypt unlock` write. The program is taken from the PATH, whatever path it has. */
const stock = [
  /^(?:\S*\/)?(git-lfs) ((?:clean|smudge|filter-process)(?: --skip)?(?: --)?(?: %f)?)$/,
  /^"?(?:[^"]*\/)?(git-crypt)"? ((?:clean|smudge)(?: --key-name=[\w-]+)?)$/,
];

/** LFS reads the settings as lines of `key=value`, so one can hide another in its name or its value. */
function hidesGuarded({ key, value }: Setting): boolean {
  const read = `${key}=${value}`.split("\n").map((line) => cut(line, "=")[0]);
  return read.slice(read[0] === key ? 1 : 0).some((name) => isGuarded({ key: name.trim().toLowerCase() }));
}

/** `settings` less those that an agent could have planted to do harm. */
export function vetted(settings: Settings, trust: Trust): Settings {
  const isSuspect = (setting: Setting) => isOwn(setting) && !trust.has(digestOf(setting));
  const isLfsMisled = settings.some((setting) => hidesGuarded(setting) && isSuspect(setting));
  return settings.flatMap((setting) => {
    if (!isGuarded(setting)) return [setting];
    if (isLfsMisled && setting.key.startsWith("filter.lfs.")) return [];
    if (!isSuspect(setting)) return [setting];
    if (!/^filter\.(lfs|git-crypt[\w-]*)\.\w+$/.test(setting.key)) return [];
    const [, program, rest] = stock.map((pattern) => pattern.exec(setting.value)).find(Boolean) ?? [];
    return program === undefined ? [] : [{ ...setting, value: `${program} ${rest}` }];
  });
}
