import { spawnSync } from "node:child_process";
import { hostname } from "node:os";
import { limits } from "../limits.ts";
import { orNull } from "./errors.ts";
import { isUnder, type ProcessRow, type ProcessTable } from "./table.ts";

/** Gives what a program printed. */
export type Output = (program: string, ...args: string[]) => string;

/** The exit code is passed over: `ps` and `lsof` fail whenever one of the pids has gone. */
const outputOf: Output = (program, ...args) => {
  const { stdout, error } = spawnSync(program, args, {
    encoding: "utf8",
    env: { LC_ALL: "C", TZ: "UTC" },
    stdio: ["ignore", "pipe", "ignore"],
    maxBuffer: Number.POSITIVE_INFINITY,
    timeout: limits.processListMsMax,
    killSignal: "SIGKILL",
  });
  if (error) throw error;
  return stdout;
};

const linesOf = (text: string): string[] => text.split("\n").flatMap((line) => line.trim() || []);

function parseRow(line: string): ProcessRow {
  const [pid, parent, group, state = "", terminal = "?", ...start] = line.split(/\s+/);
  return {
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    session: null,
    startedAt: String(Date.parse(`${start.join(" ")} UTC`)),
    zombie: state.startsWith("Z"),
    hasTerminal: !terminal.startsWith("?"),
  };
}

/** In the C locale, `lsof` prints each byte outside ASCII as `\xNN`. */
const unescaped = (name: string): string =>
  Buffer.from(
    name.replace(/\\x([0-9a-f]{2})/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16))),
    "latin1",
  ).toString();

/** The process table, read from `ps` and `lsof`. Start times are whole seconds. */
export function darwin(output: Output = outputOf): ProcessTable {
  const ps = (...selection: string[]): ProcessRow[] =>
    linesOf(output("/bin/ps", ...selection, "-o", "pid=,ppid=,pgid=,state=,tty=,lstart=")).map(parseRow);
  const commands = (flags: string): Map<number, string> =>
    new Map(linesOf(output("/bin/ps", flags, "-o", "pid=,command=")).map((line) => [parseInt(line, 10), line]));

  return {
    // A Mac's host name follows the network that it is on.
    machine: () =>
      orNull(() => output("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice"))?.match(
        /"IOPlatformUUID" = "(.+)"/,
      )?.[1] ?? hostname(),
    boot: () => orNull(() => output("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid").trim()) ?? "",
    row: (pid) => orNull(() => ps("-p", String(pid)))?.[0] ?? null,
    rows() {
      const rows = ps("-A");
      if (rows.length === 0) throw new Error("Cannot read the process table: ps printed nothing.");
      return rows;
    },
    withVariable(rows, entry) {
      const shown = commands("-AEww");
      return rows.filter(({ pid }) => `${shown.get(pid)} `.includes(` ${entry} `));
    },
    // For Apple's own programs, such as /bin/sh, `-E` adds nothing to the command.
    withHiddenEnvironment(rows) {
      if (rows.length === 0) return [];
      const [plain, shown] = [commands("-Aww"), commands("-AEww")];
      return rows.filter(({ pid }) => plain.has(pid) && plain.get(pid) === shown.get(pid));
    },
    workingIn(rows, directory) {
      if (rows.length === 0) return [];
      const pids = rows.map(({ pid }) => pid).join(",");
      const listed = orNull(() => output("/usr/sbin/lsof", "-w", "-n", "-a", "-d", "cwd", "-p", pids, "-Fpn")) ?? "";
      const entries = [...listed.matchAll(/^p(\d+)\n(?:f.*\n)?n(.*)$/gm)];
      const paths = new Map(entries.map(([, pid, name = ""]) => [Number(pid), unescaped(name)]));
      return rows.filter(({ pid }) => isUnder(directory, paths.get(pid)));
    },
  };
}
