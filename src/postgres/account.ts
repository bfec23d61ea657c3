import { type ChildProcess, execFileSync, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, lchownSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { orNull } from "../process/errors.ts";
import { EmbeddedPostgresError } from "./error.ts";

interface User {
  readonly uid: number;
  readonly gid: number;
}

/** Whom Postgres runs as. */
export interface Account {
  /** Who must own its files, when that is not us. */
  readonly owner?: User;
  /** A command that turns into the account and then executes its arguments. Without one, `spawn` switches user. */
  readonly wrapper?: readonly string[];
}

/**
 * Postgres refuses to run as root, and another user cannot pass through a private folder such as root's home. Rather
 * than open the folder to everyone, we let this one process through, with the least right that the system grants.
 */
export async function chooseAccount(paths: readonly string[]): Promise<Account> {
  if (process.geteuid?.() !== 0) return {};
  const user = lookUp("postgres") ?? lookUp("nobody") ?? { uid: 65534, gid: 65534 };
  const accounts: Account[] = [
    { owner: user },
    { owner: user, wrapper: withCapability(user, "dac_read_search") },
    // Containers get only this wider one by default.
    { owner: user, wrapper: withCapability(user, "dac_override") },
    // Root without its capabilities, under another number.
    { owner: { uid: 0, gid: 0 }, wrapper: ["unshare", `--map-user=${user.uid}`, `--map-group=${user.gid}`, "--"] },
  ];
  const reach = ["/bin/sh", "-c", 'for path; do test -x "$path" || exit 1; done', "sh", ...paths];
  for (const account of accounts) {
    const [code] = await Promise.resolve()
      .then(() => once(spawnAs(account, reach, "ignore"), "exit"))
      .catch(() => []);
    if (code === 0) return account;
  }
  throw new EmbeddedPostgresError(
    `Postgres refuses to run as root, and no other user can reach ${paths.join(" and ")}; install setpriv (util-linux), move them out of private folders, or run as another user.`,
  );
}

/** Starts a command with none of our environment, and in its own session, so that Ctrl-C reaches only us. */
export function spawnAs({ owner, wrapper }: Account, command: readonly string[], stdio: StdioOptions): ChildProcess {
  const [program = "", ...args] = [...(wrapper ?? []), ...command];
  const env = { PATH: process.env.PATH, LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH, LC_ALL: "C", TZ: "UTC" };
  return spawn(program, args, { ...(wrapper ? {} : owner), cwd: "/", env, stdio, detached: true });
}

/** Makes a private directory for the account, or hands it one that another user made or copied. */
export function provideDirectory({ owner }: Account, path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  if (owner && statSync(path).uid !== owner.uid) handOver(owner, path);
  chmodSync(path, 0o700);
}

/** The directory itself comes last, so that an interrupted pass is made again. */
function handOver(owner: User, directory: string): void {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) handOver(owner, join(directory, entry.name));
    else lchownSync(join(directory, entry.name), owner.uid, owner.gid);
  }
  chownSync(directory, owner.uid, owner.gid);
}

function lookUp(name: string): User | null {
  const id = (flag: string): number => Number(execFileSync("id", [flag, name], { stdio: "pipe" }));
  return orNull(() => ({ uid: id("-u"), gid: id("-g") }));
}

const withCapability = ({ uid, gid }: User, capability: string): string[] => [
  "setpriv",
  `--reuid=${uid}`,
  `--regid=${gid}`,
  "--clear-groups",
  `--inh-caps=-all,+${capability}`,
  `--ambient-caps=+${capability}`,
  // Without this, access(2), which Postgres uses to find its own programs, ignores the capability.
  "--securebits=+no_setuid_fixup",
  "--",
];
