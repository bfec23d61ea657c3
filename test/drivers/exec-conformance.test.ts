import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { Driver, Execution } from "../../src/drivers/driver.ts";
import { localDriver } from "../../src/drivers/local.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import { sh } from "../../src/testing/exec-probe.ts";
import { execResourceRules } from "../../src/testing/exec-resource-rules.ts";
import { execStreamRules } from "../../src/testing/exec-stream-rules.ts";
import { executingDriver } from "./support/executing.ts";
import { scratch } from "./support/probe.ts";

type Sound = ReturnType<typeof executingDriver>;
type Call = Parameters<Sound["exec"]>[0];
type Flaw = (sound: Sound) => Partial<Driver>;

const rules = Object.keys({ ...execStreamRules, ...execResourceRules });

const asking =
  (change: (call: Call) => Partial<Call>): Flaw =>
  (sound) => ({ exec: (call) => sound.exec({ ...call, ...change(call) }) });
const wrapping = (script: string): Flaw => asking(({ command }) => ({ command: sh(script, ...command) }));
const answering =
  (change: (execution: Execution) => Partial<Execution>): Flaw =>
  (sound) => ({ exec: (call) => sound.exec(call).then((execution) => ({ ...execution, ...change(execution) })) });
const waking: Flaw = (sound) => ({ exec: (call) => sound.resume(call).then(() => sound.exec(call)) });

function ignoringClose({ stdin }: Execution): Partial<Execution> {
  const writer = stdin.getWriter();
  return { stdin: new WritableStream({ write: (chunk) => writer.write(chunk) }) };
}

function queueingInput({ stdin }: Execution): Partial<Execution> {
  const writer = stdin.getWriter();
  return { stdin: new WritableStream({ write: (chunk) => void writer.write(chunk).catch(() => {}) }) };
}

const asText = () =>
  new TransformStream<Uint8Array>({
    transform: (chunk, next) => next.enqueue(Buffer.from(String(Buffer.from(chunk)))),
  });

/** With a `waitMs`, the flaw is a silence, which has to be waited out. */
const flaws: Array<[flaw: string, rule: string, Flaw, waitMs?: number]> = [
  [
    "decodes output",
    "exec carries every byte value",
    answering(({ stdout }) => ({ stdout: stdout.pipeThrough(asText()) })),
  ],
  ["cuts output short", "exec carries a large input and output at once", wrapping('"$@" | head -c 1000000')],
  [
    "sends whole lines",
    "exec passes bytes on without waiting for a line or an end",
    wrapping('"$@" | sed -u ""'),
    1000,
  ],
  ["cannot end input", "closing stdin ends the input, and not the output", answering(ignoringClose), 1000],
  ["merges its outputs", "exec keeps stderr apart", wrapping('"$@" 2>&1')],
  ["knows only success and failure", "exec reports the exit code", wrapping('"$@" || exit 1')],
  ["takes a kill for a success", "exec reports the exit code", wrapping('"$@"; exit $(($? == 137 ? 0 : $?))')],
  [
    "quotes arguments carelessly",
    "exec's arguments stay text",
    asking(({ command }) => ({ command: sh(command.map((part) => JSON.stringify(part)).join(" ")) })),
  ],
  ["queues input without bound", "input that is not read holds its writer back", answering(queueingInput)],
  [
    "queues output without bound",
    "output that is not read holds its process back",
    wrapping('"$@" >queued.$$; cat queued.$$'),
  ],
  [
    "starts in a new directory each time",
    "exec starts in a directory that outlasts a stop",
    wrapping('mkdir $$ && cd $$ && exec "$@"'),
  ],
  [
    "takes a lost connection for an exit",
    "an aborted exec is a lost connection, not an exit",
    answering(({ exited }) => ({ exited: exited.catch(() => 0) })),
  ],
  [
    "ends every process with a connection",
    "a detached process outlives the connection",
    (sound) => ({
      async exec(call) {
        const execution = await sound.exec(call);
        const later = { ...call, signal: new AbortController().signal };
        const exited = execution.exited.finally(async () => {
          if (call.signal.aborted) await sound.stop(later).then(() => sound.resume(later));
        });
        return { ...execution, exited };
      },
    }),
  ],
  [
    "only says that it stopped",
    "stop ends what exec started, detached or not",
    () => ({ stop: async () => "stopped" }),
    1000,
  ],
  [
    "stops all but detached processes",
    "stop ends what exec started, detached or not",
    (sound) => ({
      exec: (call) =>
        sound.exec({ ...call, command: sh('[ -e first ] || echo $$ >first; exec "$@"', ...call.command) }),
      async stop(call) {
        await (await sound.exec({ ...call, command: sh("kill -KILL $(cat first)") })).exited;
        return "stopped";
      },
    }),
  ],
  ["wakes what is stopped", "exec refuses a stopped resource, and does not wake it", waking],
  [
    "makes another resource for one that is gone",
    "exec refuses a resource that is gone",
    (sound) => ({
      async exec(call) {
        const other = { ...call, lease: randomUUID(), labels: {}, spec: {}, workspacePath: null };
        return sound.exec({ ...other, ...(await sound.acquire(other)) });
      },
    }),
  ],
  ["ignores generations", "a late or superseded exec is refused and starts nothing", asking(() => ({ generation: 2 }))],
  [
    "ignores deadlines",
    "a late or superseded exec is refused and starts nothing",
    asking(() => ({ deadline: Date.now() + 60_000 })),
  ],
  [
    "hangs up at the deadline",
    "the deadline bounds only the start of an exec",
    asking(({ deadline }) => ({ signal: AbortSignal.timeout(deadline - Date.now()) })),
  ],
];

const caseOf = (rule: string, driver: Driver, callMs?: number) =>
  driverConformance(() => driver, { callMs }).find(({ name }) => name === rule)!;

describe("a sound driver", () => {
  test.each(rules)("keeps the rule: %s", (rule) => caseOf(rule, executingDriver(scratch())).run());
});

test.each(flaws)("an exec that %s is told the rule that it breaks", async (_flaw, rule, flaw, waitMs) => {
  const sound = executingDriver(scratch());
  await expect(caseOf(rule, { ...sound, name: "flawed", ...flaw(sound) }, waitMs).run()).rejects.toThrow(
    `Driver "flawed" breaks the rule "${rule}": `,
  );
});

test("every rule about exec has a flaw that breaks it", () => {
  expect(new Set(flaws.map(([, rule]) => rule))).toEqual(new Set(rules));
});

test("a driver with no exec passes those rules with nothing acquired", async () => {
  const released = localDriver({ directory: scratch() });
  const driver = { ...released, acquire: () => Promise.reject(new Error("It was asked to acquire.")) };
  for (const rule of rules) await expect(caseOf(rule, driver).run()).resolves.toBeUndefined();
});
