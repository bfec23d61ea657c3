import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { orNull } from "./errors.ts";
import { isUnder, type ProcessRow, type ProcessTable } from "./table.ts";

const read = (path: string): string | null => orNull(() => readFileSync(path, "utf8"));
const cwdOf = (pid: number): string | null => orNull(() => readlinkSync(`/proc/${pid}/cwd`));

function row(pid: number): ProcessRow | null {
  const stat = read(`/proc/${pid}/stat`);
  if (!stat) return null;
  // The name, in brackets, may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const [state, parent, group, session, terminal] = fields;
  const threads = Number(fields[17]);
  const startedAt = fields[19];
  if (startedAt === undefined) return null;
  return {
    pid,
    parent: Number(parent),
    group: Number(group),
    session: Number(session),
    startedAt,
    // A process also shows as a zombie when only its first thread has exited.
    zombie: (state === "Z" || state === "X") && threads <= 1,
    hasTerminal: terminal !== "0",
  };
}

/** The process table, read from /proc. */
export const linux: ProcessTable = {
  // Clones of one image share a machine id, and containers may share a name: no one part is enough.
  machine: () => [hostname(), read("/etc/machine-id"), orNull(() => readlinkSync("/proc/self/ns/pid"))].join(" "),
  boot: () => read("/proc/sys/kernel/random/boot_id")?.trim() ?? "",
  row,
  rows: () => readdirSync("/proc").flatMap((name) => (/^\d+$/.test(name) ? (row(Number(name)) ?? []) : [])),
  withVariable: (rows, entry) => rows.filter(({ pid }) => read(`/proc/${pid}/environ`)?.split("\0").includes(entry)),
  withHiddenEnvironment: () => [],
  workingIn: (rows, directory) => rows.filter(({ pid }) => isUnder(directory, cwdOf(pid))),
};
