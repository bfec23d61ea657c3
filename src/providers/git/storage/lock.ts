import { randomUUID } from "node:crypto";
import { mkdir, rm, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { namesIn } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { hasCode } from "../../../process/errors.ts";

/** How long a request may go on. */
export interface Term {
  readonly deadline: number;
  readonly signal: AbortSignal;
}

/**
 * Runs `work` while no other process on this machine holds the lock at `path`. Each contender leaves a ticket there,
 * and goes ahead only if it then sees no other. Tickets have unique names, so clearing a dead one races with nobody.
 */
export async function withLock<A>(path: string, { deadline, signal }: Term, work: () => Promise<A>): Promise<A> {
  const ticket = `${process.pid}_${deadline + delays.providerGraceMs}_${randomUUID()}`;
  try {
    while (!(await take(path, ticket))) await sleep(Math.random() * delays.lockRetryMs, undefined, { signal });
    return await work();
  } finally {
    await rm(join(path, ticket), { force: true });
    await rmdir(path).catch(() => {});
  }
}

async function take(path: string, ticket: string): Promise<boolean> {
  if (await isContended(path, ticket)) return false;
  try {
    await mkdir(path, { recursive: true });
    await writeFile(join(path, ticket), "");
  } catch (error) {
    // The last holder removed the directory in between.
    if (hasCode(error, "ENOENT")) return false;
    throw error;
  }
  if (!(await isContended(path, ticket))) return true;
  await rm(join(path, ticket));
  return false;
}

async function isContended(path: string, own: string): Promise<boolean> {
  for (const ticket of await namesIn(path)) {
    if (ticket === own) continue;
    if (isLive(ticket)) return true;
    await rm(join(path, ticket), { force: true });
  }
  return false;
}

/** The expiry covers a process id that has been given to a stranger. */
function isLive(ticket: string): boolean {
  const [pid = 0, expiry = 0] = ticket.split("_").map(Number);
  try {
    return pid > 0 && expiry > Date.now() && process.kill(pid, 0);
  } catch (error) {
    return hasCode(error, "EPERM");
  }
}
