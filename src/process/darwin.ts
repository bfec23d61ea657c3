import { execFileSync } from "node:child_process";
import { hostname } from "node:os";
import { orNull } from "./errors.ts";
import type { ProcessRow, ProcessTable } from "./table.ts";

const output = (program: string, ...args: string[]): string =>
  execFileSync(program, args, {
    encoding: "utf8",
    env: { LC_ALL: "C", TZ: "UTC" },
    stdio: ["ignore", "pipe", "ignore"],
    maxBuffer: Number.POSITIVE_INFINITY,
  }).trim();

function ps(...selection: string[]): ProcessRow[] {
  return output("/bin/ps", ...selection, "-o", "pid=,ppid=,pgid=,state=,tty=,lstart=")
    .split("\n")
    .map((line) => {
      const [pid, parent, group, state = "", terminal = "?", ...start] = line.trim().split(/\s+/);
      return {
        pid: Number(pid),
        parent: Number(parent),
        group: Number(group),
        session: null,
        startedAt: String(Date.parse(`${start.join(" ")} UTC`)),
        zombie: state.startsWith("Z"),
        hasTerminal: !terminal.startsWith("?"),
      };
    });
}

/** The process table, read from `ps`. Start times are whole seconds, and working directories are not known. */
export const darwin: ProcessTable = {
  // A Mac's host name follows the network that it is on.
  machine: () =>
    orNull(() => output("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice"))?.match(
      /"IOPlatformUUID" = "(.+)"/,
    )?.[1] ?? hostname(),
  boot: () => orNull(() => output("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid")) ?? "",
  row: (pid) => orNull(() => ps("-p", String(pid)))?.[0] ?? null,
  rows: () => ps("-A"),
  withVariable(rows, entry) {
    const lines = output("/bin/ps", "-AEww", "-o", "pid=,command=").split("\n");
    const pids = new Set(lines.filter((line) => `${line} `.includes(` ${entry} `)).map((line) => parseInt(line, 10)));
    return rows.filter(({ pid }) => pids.has(pid));
  },
  workingDirectory: () => null,
};
