import { spawnSync } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { daytonaDriver } from "../../src/drivers/daytona.ts";
import { e2bDriver } from "../../src/drivers/e2b.ts";
import { execLimits } from "../../src/limits.ts";
import { execute, expectEcho, printed, sh } from "../../src/testing/exec-probe.ts";
import { MockDaytona } from "./support/daytona.ts";
import { MockE2b } from "./support/e2b.ts";
import { probeOf, reasonOf, scratch } from "./support/probe.ts";
import { reach, refusal, serve } from "./support/service.ts";
import { hello, manualBeats, testStreams } from "./support/streams.ts";

const minute = 60_000;
const until = (check: () => boolean) => expect.poll(check, { timeout: 60_000, interval: 10 }).toBe(true);

describe.each([
  { name: "E2B", Mock: MockE2b, make: e2bDriver },
  { name: "Daytona", Mock: MockDaytona, make: daytonaDriver },
])("$name", ({ Mock, make }) => {
  async function setUp() {
    const mock: MockE2b | MockDaytona = await serve(new Mock());
    return { mock, probe: probeOf(make(reach(mock))) };
  }

  testStreams(async () => {
    const { mock, probe } = await setUp();
    return {
      probe,
      cut: (ref) => mock.machine(ref).cutStreams(),
      silence: (ref) => mock.machine(ref).silenceStreams(),
      down: () => mock.close(),
      up: () => mock.listen(),
    };
  });

  test("keeps what passes through out of the service's logs and the sandbox's files", async () => {
    const { mock, probe } = await setUp();
    const call = await probe.acquire();
    const secret = Buffer.from("a-secret-that-passes-both-ways");
    expect((await execute(probe, call(), ["cat"], secret)).stdout).toEqual(secret);
    const machine = mock.machine(call().ref);
    await until(() => machine.processes().length === 0);
    const files = spawnSync("grep", ["-rh", "", machine.home], { encoding: "utf8" }).stdout;
    const kept = JSON.stringify([files, mock.requests, mock instanceof MockE2b && mock.envd.log]);
    const line = `i${secret.toString("base64")}\n`;
    for (const form of [String(secret), secret.toString("base64"), btoa(line)]) expect(kept).not.toContain(form);
    expect(mock.count(/session/)).toBe(0);
  });

  test("leaves no process or stream behind an exit or an abort", async () => {
    const { mock, probe } = await setUp();
    const call = await probe.acquire();
    const connection = new AbortController();
    await execute(probe, call(), ["true"]);
    await probe.exec(call(), ["cat"], connection.signal);
    const machine = mock.machine(call().ref);
    expect(machine.processes()).not.toEqual([]);
    connection.abort();
    await until(() => machine.processes().length + machine.openStreams === 0);
  });

  test("carries a command that is longer than a terminal's line or one message", async () => {
    const { probe } = await setUp();
    const command = sh('printf %s "$1" | wc -c', "x".repeat(100_000));
    expect(String((await execute(probe, (await probe.acquire())(), command)).stdout)).toBe("100000\n");
  });

  test("answers as for a missing program where the image has no Node", async () => {
    const { mock, probe } = await setUp();
    mock.path = scratch();
    symlinkSync("/bin/sleep", join(mock.path, "sleep"));
    const { code, stderr } = await execute(probe, (await probe.acquire())(), ["node", "--version"]);
    expect([code, String(stderr)]).toEqual([127, "node: not found\n"]);
  });

  test("takes the death of its relay for a lost connection", async () => {
    const { probe } = await setUp();
    const execution = await probe.exec((await probe.acquire())(), sh("read -r go; kill -KILL $PPID"));
    await execution.stdin.close();
    expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
  });

  test("loses the connection to a sandbox that vanishes, with its files and processes", async () => {
    const { mock, probe } = await setUp();
    const call = await probe.acquire();
    const execution = await probe.exec(call(), ["cat"]);
    const machine = mock.machine(call().ref);
    mock.remove(call().ref);
    expect([await reasonOf(execution.exited), await probe.driver.inspect(call())]).toEqual(["outcome_unknown", "gone"]);
    expect([existsSync(machine.home), machine.processes()]).toEqual([false, []]);
  });

  test("reports a bad key without repeating it", async () => {
    const { mock, probe } = await setUp();
    const call = await probe.acquire();
    const apiKey = mock.apiKey.replace("0123", "ffff");
    expect(await reasonOf(probeOf(make({ ...reach(mock), apiKey })).exec(call(), ["true"]), apiKey)).toBe(
      "unauthorized",
    );
  });
});

describe("the service's timers", () => {
  /** Opens an exec, and returns the function that lets time pass while its process converses. */
  async function live(mock: MockE2b | MockDaytona, probe: ReturnType<typeof probeOf>, prepare = (_ref: string) => {}) {
    const beat = manualBeats();
    const call = await probe.acquire();
    prepare(call().ref);
    await printed(probe, call(), "echo kept >note");
    const connection = new AbortController();
    const execution = await probe.exec(call(), ["cat"], connection.signal);
    async function pass(ms: number): Promise<void> {
      for (let passed = 0; passed < ms; passed += execLimits.heartbeatMs) {
        beat();
        await expectEcho(probe, execution, hello);
        // A round trip to the service, behind any renewal.
        await probe.driver.inspect(call());
      }
    }
    return { call, execution, connection, pass, machine: mock.machine(call().ref) };
  }

  test("E2B's timeout is put off while an exec is open, through a refusal, and no longer", async () => {
    const mock = await serve(new MockE2b());
    const probe = probeOf(e2bDriver({ ...reach(mock), pauseAfterMs: minute }));
    const { call, connection, pass } = await live(mock, probe);
    mock.failNext(/timeout$/, refusal(500, "Not now"));
    await pass(3 * minute);
    expect(await probe.driver.inspect(call())).toBe("running");
    connection.abort();
    await probe.driver.inspect(call());
    vi.advanceTimersByTime(2 * minute);
    expect(await probe.driver.inspect(call())).toBe("stopped");
  });

  test("E2B's timeout is not shortened where the host has set a longer one", async () => {
    const mock = await serve(new MockE2b());
    const probe = probeOf(e2bDriver({ ...reach(mock), pauseAfterMs: minute }));
    const { pass } = await live(mock, probe, (ref) => void (mock.sandboxes.get(ref)!.endAt += 30 * minute));
    await pass(minute);
    expect(mock.count(/timeout$/)).toBe(0);
  });

  test("at the limit of E2B's plan the connection is lost, inspect says stopped, and the files are kept", async () => {
    const mock = await serve(Object.assign(new MockE2b(), { lifeMsMax: 2 * minute }));
    const probe = probeOf(e2bDriver({ ...reach(mock), pauseAfterMs: minute }));
    const { call, execution, pass, machine } = await live(mock, probe);
    await pass(2 * minute - execLimits.heartbeatMs);
    vi.advanceTimersByTime(execLimits.heartbeatMs);
    expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
    expect([await probe.driver.inspect(call()), machine.processes()]).toEqual(["stopped", []]);
    await probe.driver.resume(call());
    expect(await printed(probe, call(), "cat note")).toBe("kept\n");
  });

  test("a registered Daytona sandbox does not count as idle while an exec is open", async () => {
    const mock = await serve(new MockDaytona());
    const probe = probeOf(daytonaDriver(reach(mock)));
    const { call, connection, pass } = await live(mock, probe, (ref) => {
      mock.sandboxes.get(ref)!.autoStopInterval = 1;
    });
    await pass(3 * minute);
    expect(await probe.driver.inspect(call())).toBe("running");
    connection.abort();
    await probe.driver.inspect(call());
    vi.advanceTimersByTime(2 * minute);
    expect(await probe.driver.inspect(call())).toBe("stopped");
  });
});
