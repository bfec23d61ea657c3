import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { DriverError, type Execution, type ResourceCall } from "../drivers/driver.ts";
import { type DriverProbe, expectStale } from "./driver-probe.ts";
import type { Check } from "./driver-rules.ts";
import { expectEcho, printed, sh } from "./exec-probe.ts";

const hello = Buffer.from("hello");

/** Leaves a process in a session of its own, which answers each `conformance-ask` by removing it. Then it echoes. */
const detach = sh(
  'setsid sh -c "$1" </dev/null >/dev/null 2>&1 & until [ -e conformance-up ]; do sleep 0.05; done; exec cat',
  ": >conformance-up; while sleep 0.05; do rm -f conformance-ask; done",
);

/** Whether that process answers within this many twentieths of a second. */
async function answers(probe: DriverProbe, call: ResourceCall, tries: number): Promise<boolean> {
  const wait = `n=0; while [ -e conformance-ask ] && [ $((n += 1)) -le ${tries} ]; do sleep 0.05; done`;
  return (await printed(probe, call, `: >conformance-ask; ${wait}; [ -e conformance-ask ] || echo yes`)) === "yes\n";
}

/** Its exit code, or null if its connection was lost. */
const endOf = (probe: DriverProbe, { exited }: Execution): Promise<number | null> =>
  probe.inTime(
    "the execution",
    exited.catch(() => null),
  );

const refusesOnce =
  (method: "stop" | "destroy", state: string): Check =>
  async (probe) => {
    const call = await probe.acquire();
    await probe.driver[method](call());
    await assert.rejects(probe.exec(call(), ["true"]), DriverError, `exec after ${method} should throw a DriverError`);
    const after = await probe.driver.inspect(call());
    assert.ok(after === state, `after ${method} and exec, inspect answered ${after}, not ${state}`);
  };

/** How `exec` goes with the rest of a resource's life. */
export const execResourceRules: Readonly<Record<string, Check>> = {
  async "exec starts in a directory that outlasts a stop"(probe, restart) {
    const call = await probe.acquire();
    const path = await printed(probe, call(), "echo kept >conformance-note; pwd");
    await probe.driver.stop(call());
    await (await restart()).resume(call());
    assert.equal(await printed(probe, call(), "pwd; cat conformance-note"), `${path}kept\n`);
  },

  async "an aborted exec is a lost connection, not an exit"(probe) {
    const connection = new AbortController();
    const execution = await probe.exec((await probe.acquire())(), ["cat"], connection.signal);
    await expectEcho(probe, execution, hello);
    connection.abort();
    const code = await endOf(probe, execution);
    assert.ok(code === null, `it was reported as an exit with code ${code}`);
  },

  async "a detached process outlives the connection"(probe) {
    const call = await probe.acquire();
    const connection = new AbortController();
    const execution = await probe.exec(call(), detach, connection.signal);
    await expectEcho(probe, execution, hello);
    connection.abort();
    await endOf(probe, execution);
    // Whatever ends a connection's processes may take a moment.
    await sleep(300);
    assert.ok(await answers(probe, call(), 100), "it ended with the connection");
  },

  async "stop ends what exec started, detached or not"(probe) {
    const call = await probe.acquire();
    const execution = await probe.exec(call(), detach);
    await expectEcho(probe, execution, hello);
    await probe.driver.stop(call());
    assert.ok((await endOf(probe, execution)) !== 0, "a process that the stop ended was reported as a success");
    await probe.driver.resume(call());
    assert.ok(!(await answers(probe, call(), 10)), "a detached process outlived the stop");
  },

  "exec refuses a stopped resource, and does not wake it": refusesOnce("stop", "stopped"),

  "exec refuses a resource that is gone": refusesOnce("destroy", "gone"),

  async "a late or superseded exec is refused and starts nothing"(probe) {
    const call = await probe.acquire();
    const command = sh(": >conformance-ran");
    await expectStale("a late exec", probe.exec(call({ deadline: Date.now() - 1 }), command));
    await probe.driver.resume(call({ generation: 2 }));
    await expectStale("a superseded exec", probe.exec(call(), command));
    assert.equal(await printed(probe, call({ generation: 2 }), "[ -e conformance-ran ] || echo no"), "no\n");
  },

  async "the deadline bounds only the start of an exec"(probe) {
    const call = await probe.acquire();
    for (let allowedMs = 500; ; allowedMs *= 2) {
      const deadline = Date.now() + allowedMs;
      const execution = await probe.exec(call({ deadline }), ["cat"]).catch((error: unknown) => {
        // Too short for this driver to start anything.
        if (Date.now() >= deadline - 10 && deadline < call().deadline) return null;
        throw error;
      });
      if (!execution) continue;
      await sleep(Math.max(0, deadline - Date.now()) + 100);
      return expectEcho(probe, execution, hello);
    }
  },
};
