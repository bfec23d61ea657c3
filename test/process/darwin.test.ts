// No Mac runs these. The output below is made up, in the form that `ps` and `lsof` print.
import { expect, test } from "vitest";
import { darwin } from "../../src/process/darwin.ts";
import { findProcesses } from "../../src/process/end.ts";
import { self } from "../../src/process/identity.ts";
import { agentProcesses, markerOf } from "../../src/runner/state/processes.ts";

const checkout = "/Users/zoë/work";
const printed = "/Users/zo\\xc3\\xab/work";
const loop = "/bin/sh -c while :; do sleep 1; done";
const runner = { ...self(), pid: 5_000_100, startedAt: String(Date.parse("2026-03-02T09:00:00Z")) };
const marked = ` PATH=/usr/bin MOORLINE_RUNNER=${markerOf(runner).value}`;

const processes = Object.entries({
  "the orphaned loop": { command: loop },
  "its sleep": { command: "sleep 1", parent: 5_000_200, cwd: "/" },
  "a marked daemon": { command: "/opt/homebrew/bin/node d.js", environment: marked, cwd: "/" },
  "a loop in a terminal": { command: loop, tty: "ttys003" },
  "a loop from before the run": { command: loop, time: "08:59:59" },
  "a loop next door": { command: loop, cwd: `${printed}-2` },
  "an editor's shell": { command: loop, parent: 77 },
  "a stranger's daemon": { command: "/opt/homebrew/bin/node s.js", environment: " PATH=/usr/bin" },
}).map(([name, given], index) => {
  const usual = { parent: 1, tty: "??", time: "09:00:05", cwd: printed, environment: "" };
  return { name, pid: 5_000_200 + index, ...usual, ...given };
});

const table = darwin((program, ...args) => {
  const lines = processes.map(({ pid, parent, tty, time, cwd, command, environment }) => {
    if (program.endsWith("lsof")) return args.join().includes(String(pid)) ? `p${pid}\nfcwd\nn${cwd}\n` : "";
    if (args.at(-1) === "pid=,command=") return ` ${pid} ${command}${args[0]?.includes("E") ? environment : ""}\n`;
    return ` ${pid} ${String(parent).padStart(5)} ${pid} Ss   ${tty}       Mon Mar  2 ${time} 2026    \n`;
  });
  return lines.join("");
});

const namesOf = (found: readonly { pid: number }[]) =>
  processes.filter(({ pid }) => found.some((each) => each.pid === pid)).map(({ name }) => name);

test("an agent's orphaned shell is found, though ps does not show its environment", () => {
  const found = findProcesses(agentProcesses({ runner, agent: null, directory: checkout }), table);
  expect(namesOf(found)).toEqual(["the orphaned loop", "its sleep", "a marked daemon"]);
});

test("with no directory on record, only what is marked is found", () => {
  expect(namesOf(findProcesses(agentProcesses({ runner, agent: null }), table))).toEqual(["a marked daemon"]);
});

test("a sandbox's processes are found by their directory, as on Linux", () => {
  expect(namesOf(findProcesses({ directory: checkout }, table))).toEqual([
    "the orphaned loop",
    "a loop from before the run",
    "an editor's shell",
    "a stranger's daemon",
  ]);
});

test("a ps that prints nothing is not taken for a machine on which all is dead", () => {
  expect(() => darwin(() => "").rows()).toThrow("process table");
});
