import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { deleteFile, namesIn } from "../../../disk.ts";
import { delays } from "../../../limits.ts";
import { WorkspaceError } from "../../provider.ts";
import { isLive, leaveTicket, type Ticket } from "./ticket.ts";

/** How long a request may go on. */
export interface Term {
  readonly deadline: number;
  readonly signal: AbortSignal;
}

/** Runs `work` with a signal that also aborts at the deadline, whether or not the caller's does. */
export async function within<A>({ deadline, signal }: Term, work: (term: Term) => Promise<A>): Promise<A> {
  refuseIfLate({ deadline, signal });
  const overdue = new AbortController();
  const longestTimerMs = 2 ** 31 - 1;
  const leftMs = Math.min(deadline - Date.now(), longestTimerMs);
  const timer = setTimeout(() => overdue.abort(new WorkspaceError("deadline_exceeded")), leftMs);
  const either = AbortSignal.any([signal, overdue.signal]);
  try {
    return await work({ deadline, signal: either });
  } catch (error) {
    throw either.aborted ? either.reason : error;
  } finally {
    clearTimeout(timer);
  }
}

/** Throws if the term is over. A process that was suspended has not yet seen its timers. */
export function refuseIfLate({ deadline, signal }: Term): void {
  if (Date.now() > deadline) throw new WorkspaceError("deadline_exceeded");
  signal.throwIfAborted();
}

/**
 * Runs `work` while no other process on this machine holds the lock at `path`. Each contender leaves a ticket there,
 * and goes ahead only if it then sees no other. Tickets have unique names, so clearing a dead one races with nobody.
 */
export async function withLock<A>(path: string, term: Term, work: () => Promise<A>): Promise<A> {
  let ticket: Ticket | null = null;
  try {
    for (;;) {
      if (!(await isContended(path, null))) ticket = await leaveTicket(path, term.deadline + delays.providerGraceMs);
      if (ticket !== null && !(await isContended(path, ticket.name))) break;
      await ticket?.withdraw();
      ticket = null;
      await sleep(Math.random() * delays.lockRetryMs, undefined, { signal: term.signal });
    }
    refuseIfLate(term);
    return await work();
  } finally {
    await ticket?.withdraw();
    await rmdir(path).catch(() => {});
  }
}

async function isContended(path: string, own: string | null): Promise<boolean> {
  for (const name of await namesIn(path)) {
    if (name === own) continue;
    if (await isLive(path, name)) return true;
    await deleteFile(join(path, name));
  }
  return false;
}
