import { createHash } from "node:crypto";
import type { Liveness, ProcessIdentity } from "../machines/run/runner.ts";
import { darwin } from "./darwin.ts";
import { hasCode } from "./errors.ts";
import { linux } from "./linux.ts";
import type { ProcessRow, ProcessTable } from "./table.ts";

/** This system's process table. */
export const table: ProcessTable = process.platform === "darwin" ? darwin() : linux;

let place: Pick<ProcessIdentity, "host" | "boot"> | undefined;

function here(): Pick<ProcessIdentity, "host" | "boot"> {
  // Hashed, because a machine id is not meant to leave its machine.
  place ??= { host: createHash("sha256").update(table.machine()).digest("hex").slice(0, 16), boot: table.boot() };
  return place;
}

/** The identity of a row of this machine's process table. */
export function identityOf({ pid, startedAt }: ProcessRow): ProcessIdentity {
  return { ...here(), pid, startedAt };
}

/** Whether this pid belongs to our machine, pid namespace and boot. */
export function isFromHere({ host, boot }: ProcessIdentity): boolean {
  return host === here().host && boot === here().boot;
}

/** Whether this process was started under the kernel that runs now, in whichever pid namespace. */
export function isFromThisBoot({ boot }: ProcessIdentity): boolean {
  return boot !== "" && boot === here().boot;
}

/** Who has this pid now, or null if nobody does. A child that has exited keeps its identity until it is reaped. */
export function identify(pid: number): ProcessIdentity | null {
  const row = table.row(pid);
  return row && identityOf(row);
}

/** The identity of the calling process. */
export function self(): ProcessIdentity {
  const identity = identify(process.pid);
  if (!identity) throw new Error("Cannot read the process table; use macOS, or Linux with /proc mounted.");
  return identity;
}

/** Whether this very process still runs. Another host's pids mean nothing here, and are never probed. */
export function liveness(identity: ProcessIdentity): Liveness {
  const { host, boot } = here();
  if (identity.host !== host || identity.pid <= 0) return "unknown";
  if (identity.boot !== boot) return identity.boot && boot ? "dead" : "unknown";
  const row = table.row(identity.pid);
  if (!row) return isVacant(identity.pid) ? "dead" : "unknown";
  return row.startedAt === identity.startedAt && !row.zombie ? "alive" : "dead";
}

/** A process can be hidden from the table, but not from signal 0. */
function isVacant(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return hasCode(error, "ESRCH");
  }
}
