import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { ProcessIdentity } from "../../src/machines/run/runner.ts";
import { endProcesses, findProcesses, signal } from "../../src/process/end.ts";
import { identify, liveness, self } from "../../src/process/identity.ts";
import { scratch } from "../drivers/support/probe.ts";

function identified(pid: number | undefined): ProcessIdentity {
  const identity = identify(pid ?? 0);
  if (!identity) throw new Error(`There is no process ${pid}`);
  onTestFinished(() => signal(identity, "SIGKILL"));
  return identity;
}

/** Starts a script as the leader of a session, and waits until it has printed this many pids. */
async function start(script: string, pidCount: number) {
  const marker = { name: "TEST_MARKER", value: randomUUID() };
  const env = { PATH: process.env.PATH, [marker.name]: marker.value };
  const child = spawn("sh", ["-c", script], { env, detached: true });
  const leader = identified(child.pid);
  const exited = once(child, "exit");
  const printed: ProcessIdentity[] = [];
  for await (const line of createInterface(child.stdout))
    if (printed.push(identified(Number(line))) === pidCount) break;
  return { child, exited, leader, marker, printed };
}

const sleeper = "sh -c 'echo $$; exec sleep 60'";

describe("liveness", () => {
  test("a process is alive until it exits", async () => {
    const { child, exited, leader } = await start("echo $$; read -r line", 1);
    expect([liveness(self()), liveness(leader)]).toEqual(["alive", "alive"]);
    child.stdin.end();
    await exited;
    expect([liveness(leader), identify(leader.pid)]).toEqual(["dead", null]);
  });

  test("a recycled pid and an earlier boot are dead", () => {
    expect(liveness({ ...self(), startedAt: "1" })).toBe("dead");
    expect(liveness({ ...self(), boot: "earlier" })).toBe("dead");
  });

  test("a zombie is dead", async () => {
    const { printed } = await start(`${sleeper} & exec sleep 60`, 1);
    for (const { pid } of printed) process.kill(pid, "SIGKILL");
    await expect.poll(() => printed.map(liveness), { timeout: 30_000 }).toEqual(["dead"]);
  });

  test("a program's name cannot confuse the reading", () => {
    const program = join(scratch(), "a) Z 1 (b");
    symlinkSync(process.execPath, program);
    expect(liveness(identified(spawn(program, ["-e", "process.stdin.resume()"]).pid))).toBe("alive");
  });

  test("another host's process is unknown, is never signalled, and counts as a survivor", async () => {
    const { leader } = await start(`exec ${sleeper}`, 1);
    const foreign = { ...leader, host: "elsewhere" };
    const kill = vi.spyOn(process, "kill");
    expect(liveness(foreign)).toBe("unknown");
    expect(await endProcesses({ known: [foreign], group: foreign }, { graceMs: 0 })).toEqual({
      survivors: [leader.pid],
    });
    expect(kill).not.toHaveBeenCalled();
    kill.mockRestore();
  });
});

describe("ending processes", () => {
  test("a marker finds a daemon that forked twice into a new session, and no bystander", async () => {
    const [ours, bystander] = [await start(`(setsid ${sleeper} &)`, 1), await start(`exec ${sleeper}`, 1)];
    await ours.exited;
    expect(await endProcesses({ marker: ours.marker }, { graceMs: 30_000 })).toEqual({ survivors: [] });
    expect([...ours.printed, bystander.leader].map(liveness)).toEqual(["dead", "alive"]);
  });

  test("a group is found after its leader has gone", async () => {
    const { exited, leader, printed } = await start(`env -i ${sleeper} &`, 1);
    await exited;
    expect(findProcesses({ group: leader })).toEqual(printed);
  });

  test("a recycled pid leads to nobody", async () => {
    const { leader } = await start(`${sleeper} & wait`, 1);
    const earlier = { ...leader, startedAt: "1" };
    expect(findProcesses({ group: earlier, known: [earlier] })).toEqual([]);
  });

  test("an unmarked child that ignores TERM is killed after its parent has died", async () => {
    const { marker, printed } = await start(`env -i setsid sh -c 'trap "" TERM; echo $$; exec sleep 60' & wait`, 1);
    await endProcesses({ marker }, { graceMs: 100 });
    expect(printed.map(liveness)).toEqual(["dead"]);
  });

  test("a stopped process gets to handle TERM", async () => {
    const { child, exited, marker } = await start("trap 'exit 5' TERM; echo $$; read -r line", 1);
    child.kill("SIGSTOP");
    await endProcesses({ marker }, { graceMs: 30_000 });
    expect(await exited).toEqual([5, null]);
  });

  test("a child that is born as its parent dies is ended too", async () => {
    const { marker } = await start("trap 'setsid sleep 60 & exit' TERM; echo $$; read -r line", 1);
    await endProcesses({ marker }, { graceMs: 1000 });
    expect(findProcesses({ marker })).toEqual([]);
  });

  test("the caller never finds itself", () => {
    expect(findProcesses({ known: [self()], group: self() })).not.toContainEqual(self());
  });
});
