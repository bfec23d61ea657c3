import { createHash } from "node:crypto";
import { readlinkSync } from "node:fs";
import type { Liveness, ProcessIdentity } from "../machines/run/runner.ts";
import { darwin } from "./darwin.ts";
import { hasCode, orNull } from "./errors.ts";
import { linux } from "./linux.ts";
import type { ProcessRow, ProcessTable } from "./table.ts";

/** This system's process table. */
export const table: ProcessTable = process.platform === "darwin" ? darwin() : linux;

let place: Pick<ProcessIdentity, "host" | "boot"> | undefined;

/** Set for a porter and the runners that it starts, whose files no other machine shares. */
export const sandboxVariable = "MOORLINE_IN_SANDBOX";

/** A machine id is not meant to leave its machine. */
const hashed = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

/**
 * A sandbox is one host, whatever it is called, and each start of it is a boot. So what ran before a stop is dead, and
 * its pids select nothing. The kernel gives a namespace's number out again, but not with the same first process.
 */
function inSandbox(): Pick<ProcessIdentity, "host" | "boot"> {
  const namespace = orNull(() => readlinkSync("/proc/self/ns/pid"));
  return { host: "sandbox", boot: hashed([table.boot(), namespace, table.row(1)?.startedAt].join(" ")) };
}

function here(): Pick<ProcessIdentity, "host" | "boot"> {
  place ??= process.env[sandboxVariable] ? inSandbox() : { host: hashed(table.machine()), boot: table.boot() };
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
