import { expect, test, vi } from "vitest";
import type { NodeProcess } from "../../chaos/node.ts";
import type { Driver } from "../../src/index.ts";
import { limits } from "../../src/limits.ts";
import { startKit } from "../support/kit.ts";
import {
  callsOf,
  claimOn,
  eventually,
  finish,
  leaseOf,
  lull,
  spawn,
  sql,
  start,
  startRunning,
  untilRunning,
} from "./support.ts";

// Starting a process can take long on a busy machine.
vi.setConfig({ testTimeout: 240_000 });

test("a frozen node loses its claim, and when it thaws it records nothing and begins no new call", async () => {
  const kit = await startKit({ supervise: false });
  const { moorline, driver } = kit;
  const frozen = await spawn(kit, { claimTtl: "2s" });
  await frozen.ready;
  const acquire = driver.faults.pause("acquire");
  const runId = await start(moorline, "t");
  const lease = { kind: "lease", id: await leaseOf(moorline, runId) } as const;
  await acquire.reached;
  // With the run cancelled, the next thing that the frozen actor would do is destroy what it got.
  await moorline.runs.cancel(runId);
  frozen.signal("SIGSTOP");
  driver.faults.pause("acquire");
  const heir = await kit.startNode({ supervise: true, claimTtl: "1 hour" });
  await eventually(() => expect(callsOf(kit)).toEqual(["acquire", "acquire"]));
  const [journal, claim] = [await heir.journal(lease), await claimOn(kit, lease.id)];

  acquire.resume();
  await eventually(() => expect(driver.resources.size).toBe(1));
  frozen.signal("SIGCONT");
  await lull();
  frozen.signal("SIGTERM");
  expect(await frozen.exited).toBe(0);
  expect([await heir.journal(lease), await claimOn(kit, lease.id)]).toEqual([journal, claim]);
  expect(callsOf(kit)).toEqual(["acquire", "acquire"]);
});

test("a node takes over at once from a dead predecessor on its host, and not from a living one", async () => {
  const kit = await startKit({ supervise: false });
  const predecessor = await spawn(kit, { claimTtl: "1 hour" });
  const { reached } = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  await reached;
  await kit.startNode({ supervise: true, claimTtl: "1 hour" });
  await kit.quiet();
  expect(callsOf(kit)).toEqual(["acquire"]);

  await predecessor.kill();
  await untilRunning(await kit.startNode({ supervise: true, claimTtl: "1 hour" }), runId);
});

test("a node that was already running takes over from a killed one when the claim expires, with no other wake", async () => {
  const kit = await startKit();
  await kit.moorline.node.drain();
  const doomed = await spawn(kit, { claimTtl: "1s" });
  const { reached } = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  await reached;
  await kit.moorline.node.resume();
  await doomed.kill();
  await untilRunning(kit.moorline, runId);
  expect(new Set(kit.driver.calls.map(({ operationId }) => operationId)).size).toBe(1);
});

test("SIGTERM lets a call in flight finish, takes no new work, and ends no run", async () => {
  const kit = await startKit({ supervise: false });
  const { moorline, driver } = kit;
  const node = await spawn(kit, { claimTtl: "1 hour", shutdownGrace: "1 hour" });
  await node.ready;
  await startRunning(moorline, "running");
  const acquire = driver.faults.pause("acquire");
  const slow = await leaseOf(moorline, await start(moorline, "slow"));
  await acquire.reached;

  node.signal("SIGTERM");
  await eventually(() => expect(node.output()).toContain("closing"));
  await start(moorline, "too late");
  await lull();
  acquire.resume();
  expect(await node.exited).toBe(0);
  expect(callsOf(kit)).toEqual(["acquire", "acquire"]);
  expect(await moorline.explain({ kind: "lease", id: slow })).toMatchObject({ status: "active" });

  await moorline.node.reconcile();
  expect((await moorline.status()).counts.run).toEqual({ running: 3 });
});

test("SIGTERM waits only so long for a hung call, and hands its claim back", async () => {
  const kit = await startKit({ supervise: false });
  const node = await spawn(kit, { claimTtl: "1 hour", shutdownGrace: 100 });
  const { reached } = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  await Promise.all([node.ready, reached]);
  node.signal("SIGTERM");
  expect(await node.exited).toBe(0);
  expect(await claimOn(kit, await leaseOf(kit.moorline, runId))).toMatchObject({ node: null, strikes: 0 });
  await untilRunning(await kit.startNode({ supervise: true }), runId);
});

test("nodes whose clocks are ten minutes off fire by the database's time, and steal no live claim", async () => {
  const kit = await startKit({ claimTtl: "1 minute" });
  const { moorline } = kit;
  const { reached } = kit.driver.faults.pause("acquire");
  const held = await leaseOf(moorline, await start(moorline, "held"));
  await reached;
  await moorline.node.drain();
  const { epoch } = (await claimOn(kit, held))!;
  const distant = await moorline.runs.start({ taskId: "distant", deadline: "5 minutes" });

  for (const skewMs of [600_000, -600_000]) {
    const node = await spawn(kit, { skewMs });
    await node.ready;
    const { runId } = await moorline.runs.start({ taskId: `near ${skewMs}`, deadline: 300 });
    const { status, startedAt, since } = await moorline.waitFor({ kind: "run", id: runId });
    expect(status).toBe("timed_out");
    expect(Date.parse(since)).toBeGreaterThanOrEqual(Date.parse(startedAt!) + 300);
    expect(Date.parse(since)).toBeLessThanOrEqual(Date.now());
    await node.kill();
  }
  expect(await moorline.explain({ kind: "run", id: distant.runId })).toMatchObject({ status: "running" });
  expect(await claimOn(kit, held)).toMatchObject({ epoch });
  expect(callsOf(kit)).toEqual(["acquire"]);
});

test("work that kills its process is parked, and a neighbour that died with it is not", async () => {
  const kit = await startKit({ supervise: false });
  const { moorline } = kit;
  let node: NodeProcess;
  let deaths = 0;
  const driver: Driver = {
    ...kit.driver,
    acquire: async (call) => {
      if (!call.spec.poison) return kit.driver.acquire(call);
      deaths++;
      await node.kill();
      throw new Error("nobody is left to hear this");
    },
  };
  node = await spawn(kit, { driver });
  const { reached } = kit.driver.faults.pause("acquire");
  const neighbour = await start(moorline, "neighbour");
  await reached;
  const poison = await start(moorline, "poison", { leases: [{ driver: "fake", spec: { poison: true } }] });
  const id = await leaseOf(moorline, poison);

  // The test stands in for a service manager, and skips the waits between attempts but keeps their order.
  while ((await claimOn(kit, id))?.strikes !== limits.strikesMax || (await claimOn(kit, id))?.due !== null) {
    if (await Promise.race([node.exited.then(() => true), lull()])) node = await spawn(kit, { driver });
    const busy = "select from @schedule where kind = 'lease' and (node is not null or due_ms = 0)";
    const next = "select min(due_ms) from @schedule where cause is not null";
    await sql(
      kit,
      `update @schedule set due_ms = 0 where due_ms = (${next}) and not exists (${busy})
       returning pg_notify('${kit.options.schema}', 'work')`,
    );
  }
  expect(deaths).toBe(limits.strikesMax);
  await untilRunning(moorline, neighbour);
  await finish(moorline, { runId: neighbour });
  expect((await moorline.status()).stuck).toMatchObject([
    { id, wait: { reason: expect.stringMatching(/parked.*died/), fix: `moorline retry lease ${id}` } },
  ]);
});
