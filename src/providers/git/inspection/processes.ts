import { execFile } from "node:child_process";
import { readdir, readFile, readlink, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { isWithin } from "../../../disk.ts";
import { limits } from "../../../limits.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { table } from "../../../process/identity.ts";
import { ourMark } from "../run.ts";
import { risk } from "./risk.ts";

/** Commands by pid. */
type Workers = Map<number, string>;

/** The processes that work in `top` or have a file open there, other than this one, its gits and `bystanders`. */
export async function processRisks(top: string, bystanders: readonly number[] = []): Promise<Risk[]> {
  const workers = await (process.platform === "darwin" ? askLsof(top) : readProc(top));
  return [...workers]
    .filter(([pid]) => pid !== process.pid && !bystanders.includes(pid) && isStranger(pid))
    .map(([pid, command]) => risk("process", `${pid} (${command})`));
}

/** The processes that this one descends from. */
export function ancestors(): number[] {
  const found: number[] = [];
  for (let pid = process.ppid; pid > 0 && !found.includes(pid); pid = table.row(pid)?.parent ?? 0) found.push(pid);
  return found;
}

/** A git that is exiting has no environment left to read, but the shell that leads its group still has. */
function isStranger(pid: number): boolean {
  const row = table.row(pid);
  if (row === null) return false;
  const marked = table.withVariable([row, table.row(row.group) ?? row], `${ourMark}=1`);
  return marked.length === 0 && table.row(pid)?.zombie === false;
}

/** A process may exit, or be closed to us, as we look at it. */
const orNothing = <A>(attempt: Promise<A>): Promise<A | null> => attempt.catch(() => null);

async function readProc(top: string): Promise<Workers> {
  const [names, ourMounts] = await Promise.all([readdir("/proc"), orNothing(readlink("/proc/self/ns/mnt"))]);
  const workers: Workers = new Map();
  for (const pid of names.filter((name) => /^\d+$/.test(name))) {
    const at = `/proc/${pid}`;
    const files = ((await orNothing(readdir(`${at}/fd`))) ?? []).map((fd) => `fd/${fd}`);
    const links = ["ns/mnt", "cwd", "exe", ...files].map((name) => orNothing(readlink(`${at}/${name}`)));
    const [mounts, cwd, ...open] = await Promise.all(links);
    const works =
      [cwd, ...open].some((path) => path && isWithin(path, top)) ||
      (cwd && mounts !== ourMounts && (await isMountedAbove(top, `${at}/root`, cwd)));
    const command = works ? await orNothing(readFile(`${at}/comm`, "utf8")) : null;
    if (command !== null) workers.set(Number(pid), command.trim());
  }
  return workers;
}

/** A container sees the checkout under another name. */
async function isMountedAbove(top: string, root: string, cwd: string): Promise<boolean> {
  const ours = await orNothing(stat(top));
  for (let path = cwd; ours !== null && path !== dirname(path); path = dirname(path)) {
    const theirs = await orNothing(stat(`${root}${path}`));
    if (theirs?.ino === ours.ino && theirs.dev === ours.dev) return true;
  }
  return false;
}

async function askLsof(top: string): Promise<Workers> {
  const options = { cwd: "/", maxBuffer: limits.gitOutputBytesMax };
  const { stdout } = await promisify(execFile)("/usr/sbin/lsof", ["-w", "-n", "-P", "-d", "cwd", "-Fpcn"], options);
  const entries = [...stdout.matchAll(/^p(\d+)\nc(.*)\n(?:f.*\n)?n(.*)$/gm)];
  return new Map(
    entries.flatMap(([, pid, command = "", cwd = ""]) => (isWithin(cwd, top) ? [[Number(pid), command]] : [])),
  );
}
