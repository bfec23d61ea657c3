import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { execLimits } from "../../../src/limits.ts";
import type { DriverProbe } from "../../../src/testing/driver-probe.ts";
import { execute, expectEcho, finish, printed, sh } from "../../../src/testing/exec-probe.ts";
import { reasonOf } from "./probe.ts";

/** A driver, and a test's say over the network between it and its resources. */
export interface Network {
  readonly probe: DriverProbe;
  cut(ref: string): void;
  /** Leaves the open streams open, with nothing passing. */
  silence(ref: string): void;
  down(): Promise<unknown>;
  up(): Promise<unknown>;
}

export const hello = Buffer.from("hello");

/** From here on, heartbeats come only when the returned function is called. It moves the date too. */
export function manualBeats(): (beats?: number) => void {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  return (beats = 1) => void vi.advanceTimersByTime(beats * execLimits.heartbeatMs);
}

/** Declares what every driver's `exec` must do on a bad network, which the conformance suite cannot arrange. */
export function testStreams(setUp: () => Promise<Network>): void {
  async function echoing(script = "exec cat") {
    const network = await setUp();
    const call = await network.probe.acquire();
    const beat = manualBeats();
    const execution = await network.probe.exec(call(), sh(script));
    await expectEcho(network.probe, execution, hello);
    return { network, probe: network.probe, call, execution, beat };
  }

  test("a cut stream is lost, though the cut makes its process exit", async () => {
    const { network, probe, call, execution } = await echoing();
    network.cut(call().ref);
    expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
    await expect(execution.stdout.getReader().read()).rejects.toThrow("lost");
    await expect(execution.stdin.getWriter().write(hello)).rejects.toThrow("lost");
    expect(await printed(probe, call(), "echo again")).toBe("again\n");
  });

  test("a silent stream is lost, along with a write that waits on it", async () => {
    const { network, call, execution, beat } = await echoing();
    network.silence(call().ref);
    const write = reasonOf(execution.stdin.getWriter().write(new Uint8Array(32 * 2 ** 20)));
    beat(execLimits.silentBeatsMax + 1);
    expect([await reasonOf(execution.exited), await write]).toEqual(["outcome_unknown", "outcome_unknown"]);
  });

  test("a stream whose process has nothing to say is kept", async () => {
    const { probe, execution, beat } = await echoing();
    beat(execLimits.silentBeatsMax);
    // The other side's heartbeat goes by its own clock.
    await sleep(execLimits.heartbeatMs + 1500);
    beat(execLimits.silentBeatsMax);
    await expectEcho(probe, execution, hello);
    expect(await finish(execution)).toEqual({ code: 0, stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) });
  });

  test("while the service is unreachable exec says so, and a detached process works on", async () => {
    const worker = "setsid sh -c 'until [ -e go ]; do sleep 0.05; done; echo done >out' </dev/null >/dev/null 2>&1 &";
    const { network, probe, call, execution } = await echoing(`${worker} exec cat`);
    await network.down();
    expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
    expect(await reasonOf(probe.exec(call(), ["true"]))).toBe("unavailable");
    await network.up();
    expect(await printed(probe, call(), ": >go; until [ -s out ]; do sleep 0.05; done; cat out")).toBe("done\n");
  });

  test("an exit is reported though input is unread, and a child keeps the outputs open", async () => {
    const { probe } = await setUp();
    const command = sh("sleep 600 & echo last; exit 3");
    const { code, stdout } = await execute(probe, (await probe.acquire())(), command, randomBytes(4 * 2 ** 20));
    expect([code, String(stdout)]).toEqual([3, "last\n"]);
  });

  test("a reader that comes late loses nothing", async () => {
    const { probe } = await setUp();
    const call = await probe.acquire();
    // At one of these sizes the process exits with its last output still in a pipe.
    const sizes = Array.from({ length: 8 }, (_, step) => 300_000 + step * 200_000);
    const executions = await Promise.all(sizes.map((size) => probe.exec(call(), sh(`head -c ${size} /dev/zero`))));
    for (const { stdin } of executions) await stdin.close();
    // Docker gives the output of what has exited two seconds.
    await sleep(3000);
    expect(await Promise.all(executions.map(async ({ stdout }) => (await buffer(stdout)).length))).toEqual(sizes);
    expect(await Promise.all(executions.map(({ exited }) => exited))).toEqual(sizes.map(() => 0));
  });

  test("an output that is cancelled holds nothing back", async () => {
    const { probe } = await setUp();
    const execution = await probe.exec((await probe.acquire())(), sh("head -c 4000000 /dev/zero >&2; echo done"));
    await execution.stderr.cancel();
    expect(String(await buffer(execution.stdout))).toBe("done\n");
  });

  test("a missing program exits with 127", async () => {
    const { probe } = await setUp();
    const { code, stderr } = await execute(probe, (await probe.acquire())(), ["no-such-program"]);
    expect([code, String(stderr)]).toEqual([127, expect.stringContaining("no-such-program")]);
  });

  test("another tenant's resource is refused", async () => {
    const { probe } = await setUp();
    const call = await probe.acquire();
    expect(await reasonOf(probe.exec(call({ tenant: "other" }), ["true"]))).toBe("invalid_spec");
  });
}
