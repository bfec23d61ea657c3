// A sandbox with a pid namespace and a host name of its own, both of which a stop replaces.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readRecord } from "../../src/runner/state/record.ts";
import { eventually, exampleAgent, kill, signal } from "../runner/rig.ts";
import { ended, logged, openSite, start, withNode20 } from "./site.ts";

const inside = async ({ box }: Awaited<ReturnType<typeof openSite>>, script: string) =>
  expect(await once(await box.spawn(["sh", "-ec", script]), "exit")).toEqual([0, null]);

test("a runner from before a stop is dead, and what now has its pids is left alone", async () => {
  const site = await openSite({ isolated: true });
  const { box, use, node, running } = site;
  const runner = await use((sandbox) => start(sandbox, "echo started; sleep 600"));
  await use((sandbox) => logged(sandbox, "started"));
  const agent = readRecord(runner.directory)?.record.launched?.agent?.pid ?? 0;
  await box.stop();
  await box.start();
  // As a restored archive would be: with no sockets, which could otherwise speak for the dead.
  for (const name of readdirSync(runner.directory).filter((each) => /\.(sock|warden)$/.test(each))) {
    rmSync(join(runner.directory, name));
  }
  // One has the runner's pid. The other is in a group that has the agent's, and whose leader has exited.
  const next = (pid: number) => `echo ${pid - 1} >/proc/sys/kernel/ns_last_pid`;
  await inside(site, `${next(runner.process.pid)}; sleep 601 & test $! = ${runner.process.pid}`);
  await inside(site, `${next(agent)}; setsid sh -c 'sleep 601 & test $$ = ${agent}'; true`);

  await node()(async ({ runners }) => {
    expect(await runners.watch(runner, "a", null, signal)).toEqual({ type: "lost" });
    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "dead", processes: "dead", exit: null });
    expect(await runners.terminate(runner, "a", signal)).toEqual({ survivors: [] });
    await runners.setAside(runner);
    await runners.clear(runner);
  });
  expect(running("sleep\u0000601")).toHaveLength(2);
});

test("a runner stays alive when its sandbox is renamed, and can be ended", async () => {
  const site = await openSite({ isolated: true });
  const runner = await site.use((sandbox) => start(sandbox, "setsid sleep 600 & echo started; sleep 600"));
  await site.use((sandbox) => logged(sandbox, "started"));
  const ours = String(execFileSync("hostname"));
  await inside(site, "echo renamed >/proc/sys/kernel/hostname");
  expect(String(execFileSync("hostname"))).toBe(ours);
  await site.node()(async ({ runners }) => {
    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "alive", processes: "alive" });
    expect(await runners.terminate(runner, "a", signal)).toEqual({ survivors: [] });
  });
  expect(site.running("sleep\u0000600")).toEqual([]);
});

test("an agent's session is taken up again after a stop", async () => {
  const { box, use, node, log } = await openSite({ isolated: true });
  const acp = { prompt: "say one\nwait-for go", permissions: "deny", session: null, keepWarm: false } as const;
  const first = await use((sandbox) => start(sandbox, exampleAgent, { acp }));
  await use((sandbox) => logged(sandbox, "one"));
  await box.stop();
  await box.start();
  await node()(async (sandbox) => {
    const session = (await sandbox.runners.examine(first, "a")).checkpoint?.session ?? null;
    const second = await start(sandbox, exampleAgent, { acp: { ...acp, prompt: "history", session } });
    expect(second.process.boot).not.toBe(first.process.boot);
    expect((await ended(sandbox, second)).reason).toBe("turn_ended");
  });
  expect(log()).toContain("turn 1: say one");
});

test("on Node 20.9 a killed runner's agent is ended at its deadline, even with the program deleted", async () => {
  const { box, use, running } = await openSite({ isolated: true, ...withNode20() });
  await use((sandbox) => start(sandbox, "echo started; exec sleep 600", { deadlineInMs: 4000 }));
  await use((sandbox) => logged(sandbox, "started"));
  rmSync(join(box.home, ".moorline", "programs"), { recursive: true });
  expect(running(".cjs\0runner")).toHaveLength(1);
  await Promise.all(running(".cjs\0runner").map(kill));
  expect(running("sleep\u0000600")).toHaveLength(1);
  await eventually(() => running("sleep\u0000600").length === 0);
});
