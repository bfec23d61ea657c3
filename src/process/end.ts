import { setTimeout as sleep } from "node:timers/promises";
import { limits } from "../limits.ts";
import type { ProcessIdentity } from "../machines/run/runner.ts";
import { orNull } from "./errors.ts";
import { identityOf, isFromHere, liveness, table } from "./identity.ts";
import type { ProcessRow, ProcessTable } from "./table.ts";

/** Ways to recognise processes. One match is enough. */
export interface ProcessSelector {
  /** An environment variable, which children inherit through `setsid` and double forks. */
  readonly marker?: { readonly name: string; readonly value: string } | undefined;
  /**
   * Stands in for the marker where the system hides it, as macOS does for its own shells: an orphan with no terminal
   * that began after `since` did, and works in or under this real path.
   */
  readonly origin?: { readonly directory: string; readonly since: ProcessIdentity } | undefined;
  /** The leader of a process group or session. It may have exited. */
  readonly group?: ProcessIdentity | undefined;
  readonly known?: readonly ProcessIdentity[] | undefined;
  /**
   * A real path that the process works in or under. This is weak evidence, so it spares whatever has a terminal,
   * such as someone's shell, and does not extend to descendants.
   */
  readonly directory?: string | undefined;
}

const pollMsMax = 100;

/** The live processes that match, and their descendants. Never the caller. */
export function findProcesses(
  { marker, origin, group, known = [], directory }: ProcessSelector,
  system: ProcessTable = table,
): ProcessIdentity[] {
  const all = system.rows();
  const rows = all.filter((row) => !row.zombie && row.pid !== process.pid);
  const found = new Set([
    ...(marker ? system.withVariable(rows, `${marker.name}=${marker.value}`) : []),
    ...(origin ? unmarkedOrphans(system, rows, origin) : []),
    ...(group && !isRecycled(group, all) ? rows.filter((row) => isLedBy(group, row)) : []),
    ...rows.filter((row) => known.some((identity) => isSame(identity, row))),
  ]);
  // A set's iterator also visits what is added on the way.
  for (const { pid } of found) for (const row of rows) if (row.parent === pid) found.add(row);
  const unattended = rows.filter((row) => !row.hasTerminal);
  if (directory) for (const row of system.workingIn(unattended, directory)) found.add(row);
  return [...found].map(identityOf);
}

/**
 * Sends TERM to what matches and, after the grace period, KILL, until nothing more is found.
 * `survivors` outlived KILL or could not be checked.
 */
export async function endProcesses(
  selector: ProcessSelector,
  { graceMs, signal: abort }: { readonly graceMs: number; readonly signal?: AbortSignal },
): Promise<{ survivors: number[] }> {
  const killAt = performance.now() + graceMs;
  const asked = new Set<string>();
  let known = selector.known ?? [];
  let emptyScans = 0;
  for (let round = 0; ; round++) {
    abort?.throwIfAborted();
    const found = findProcesses({ ...selector, known });
    // Remembered, because a descendant loses its link to us when its parent dies.
    known = [...found, ...known.filter((identity) => liveness(identity) === "unknown")];
    // One scan can miss a process that is forking or starting a program just then.
    emptyScans = found.length === 0 ? emptyScans + 1 : 0;
    const overdueMs = performance.now() - killAt;
    if (emptyScans === 2 || overdueMs > limits.killWaitMsMax) return { survivors: known.map(({ pid }) => pid) };
    for (const identity of found) {
      const key = `${identity.pid}@${identity.startedAt}`;
      if (overdueMs >= 0) signal(identity, "SIGKILL");
      else if (!asked.has(key)) {
        asked.add(key);
        signal(identity, "SIGTERM");
        // A stopped process handles TERM only once it continues.
        signal(identity, "SIGCONT");
      }
    }
    await sleep(found.length === 0 ? 2 : Math.min(2 ** round, pollMsMax));
  }
}

/** Signals this very process, and nothing if its pid has passed to another. */
export function signal(identity: ProcessIdentity, name: NodeJS.Signals): void {
  if (liveness(identity) === "alive") orNull(() => process.kill(identity.pid, name));
}

const isSame = (identity: ProcessIdentity, row: ProcessRow): boolean =>
  identity.pid === row.pid && identity.startedAt === row.startedAt && isFromHere(identity);

/** A pid is not given out again while its group has members, so a new owner means that the group is empty. */
const isRecycled = (leader: ProcessIdentity, rows: readonly ProcessRow[]): boolean =>
  rows.some((row) => row.pid === leader.pid && !isSame(leader, row));

const isLedBy = (leader: ProcessIdentity, row: ProcessRow): boolean =>
  isFromHere(leader) &&
  [row.pid, row.group, row.session].includes(leader.pid) &&
  Number(row.startedAt) >= Number(leader.startedAt);

function unmarkedOrphans(
  system: ProcessTable,
  rows: readonly ProcessRow[],
  { directory, since }: NonNullable<ProcessSelector["origin"]>,
): ProcessRow[] {
  const isLater = (row: ProcessRow) => isFromHere(since) && Number(row.startedAt) >= Number(since.startedAt);
  const orphans = rows.filter((row) => row.parent === 1 && !row.hasTerminal && isLater(row));
  return system.workingIn(system.withHiddenEnvironment(orphans), directory);
}
