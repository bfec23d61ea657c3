import { once } from "node:events";
import { expect, test } from "vitest";
import type { Driver } from "../../src/index.ts";
import { lifecycles } from "../../src/kinds/index.ts";
import { limits } from "../../src/limits.ts";
import { fakeDriver } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";
import {
  callsOf,
  claimOn,
  connect,
  eventually,
  finish,
  leaseOf,
  sql,
  start,
  startProxiedKit,
  startRunning,
  untilRunning,
} from "./support.ts";

test("an actor whose claim has passed to another node records nothing, though the entity has not changed", async () => {
  const kit = await startKit({ claimTtl: "1 hour" });
  const acquire = kit.driver.faults.pause("acquire");
  const lease = await leaseOf(kit.moorline, await start(kit.moorline, "t"));
  await acquire.reached;
  await sql(kit, `update @schedule set node = 'another', epoch = nextval('@epochs') where id = '${lease}'`);
  const taken = await claimOn(kit, lease);
  acquire.resume();
  await eventually(async () => expect(await kit.moorline.node.health()).toMatchObject({ actors: 0 }));
  expect(await kit.moorline.explain({ kind: "lease", id: lease })).toMatchObject({ status: "acquiring", ref: null });
  expect(await claimOn(kit, lease)).toEqual(taken);
});

test("an entity at rest has no schedule row and no actor, and its next claim has a new epoch", async () => {
  const kit = await startKit();
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  const lease = await leaseOf(kit.moorline, runId);
  await acquire.reached;
  const first = await claimOn(kit, lease);
  acquire.resume();
  await kit.quiet();
  expect(await claimOn(kit, lease)).toBeUndefined();
  expect(await kit.moorline.node.health()).toMatchObject({ actors: 0 });

  const destroy = kit.driver.faults.pause("destroy");
  await finish(kit.moorline, { runId });
  await destroy.reached;
  expect((await claimOn(kit, lease))?.epoch).toBeGreaterThan(first!.epoch!);
});

test("one statement renews all of a node's claims", async () => {
  const kit = await startKit({ claimTtl: "5s" });
  for (const task of ["a", "b", "c"]) {
    const { reached } = kit.driver.faults.pause("acquire");
    await start(kit.moorline, task);
    await reached;
  }
  // A statement reads the clock once, so what it renews expires together.
  const expiries = () => sql(kit, "select count(*)::integer from @schedule where node is not null group by due_ms");
  await eventually(async () => expect(await expiries()).toEqual([{ count: 3 }]));
  expect(callsOf(kit)).toHaveLength(3);
});

test("an actor that cannot renew its claim gives up its call, and takes it up again when it can", async () => {
  const fake = fakeDriver();
  const called = Promise.withResolvers<AbortSignal>();
  const driver: Driver = {
    ...fake,
    acquire: (call) => {
      called.resolve(call.signal);
      return fake.acquire(call);
    },
  };
  const { kit, proxy, client } = await startProxiedKit({ drivers: [driver], claimTtl: "1s" });
  fake.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  const signal = await called.promise;
  proxy.setDown(true);
  await eventually(() => expect(signal.aborted).toBe(true));
  proxy.setDown(false);
  await untilRunning(client, runId);
});

test("a command reaches an actor that is at work on another node, long before any renewal", async () => {
  const called = Promise.withResolvers<{ signal: AbortSignal }>();
  const onRunEnded = (_: unknown, call: Awaited<typeof called.promise>) => new Promise(() => called.resolve(call));
  const kit = await startKit({ claimTtl: "1 hour", hooks: { onRunEnded } });
  const other = await kit.startNode({ supervise: false });
  await finish(other, await startRunning(other, "t"));
  const { signal } = await called.promise;
  const { id } = (await other.list({ kind: "errand" })).items[0]!;
  await Promise.all([once(signal, "abort"), other.discard({ kind: "errand", id })]);
  await eventually(async () => expect(await claimOn(kit, id)).toBeUndefined());
});

test("a command does not shorten a live claim", async () => {
  const kit = await startKit({ claimTtl: "1 hour" });
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  const lease = await leaseOf(kit.moorline, runId);
  await acquire.reached;
  const before = await claimOn(kit, lease);
  await kit.moorline.runs.cancel(runId);
  await kit.quiet();
  expect(before?.node).toEqual(expect.any(String));
  expect(await claimOn(kit, lease)).toEqual(before);
});

test("a healthy call that outlives many deploys is not parked", async () => {
  const kit = await startKit();
  const pauses = Array.from({ length: limits.strikesMax + 1 }, () => kit.driver.faults.pause("acquire"));
  const runId = await start(kit.moorline, "t");
  for (const { reached } of pauses) {
    await reached;
    expect(await claimOn(kit, await leaseOf(kit.moorline, runId))).toMatchObject({ strikes: 0 });
    await kit.restart();
  }
  await untilRunning(kit.moorline, runId);
});

test("claims that are lost before anything is done under them do not add up to a parking", async () => {
  const kit = await startKit();
  await kit.moorline.node.drain();
  const runId = await start(kit.moorline, "t");
  const doomed = {
    node: "doomed",
    ttlMs: 0,
    limit: 1,
    formats: { lease: lifecycles.lease.format },
    lanes: { "acquire:fake": 1 },
    barred: {},
    places: {},
    lines: [],
  };
  for (let deaths = 0; deaths < 2 * limits.strikesMax; deaths++)
    await sql(kit, `select @claim_in_turn('${JSON.stringify(doomed)}')`);
  expect(await claimOn(kit, await leaseOf(kit.moorline, runId))).toMatchObject({ node: "doomed", strikes: 2 });

  await kit.moorline.node.resume();
  await kit.quiet();
  await kit.advance("1 minute");
  expect(await kit.moorline.explain({ kind: "run", id: runId })).toMatchObject({ status: "running" });
});

test("an actor gets its step in on an entity that others never stop queueing for", async () => {
  const kit = await startKit();
  const acquire = kit.driver.faults.pause("acquire");
  const runId = await start(kit.moorline, "t");
  await acquire.reached;

  const turnsMax = 400;
  let turns = 0;
  let running = false;
  const hog = async () => {
    const client = await connect();
    const lock = `select from ${kit.options.schema}.entities where kind = 'lease' for update; select pg_sleep(0.01)`;
    while (!running && ++turns < turnsMax) await client.query(lock);
  };
  const hogging = Promise.all([hog(), hog(), hog()]);
  await eventually(() => expect(turns).toBeGreaterThan(5));
  acquire.resume();
  await eventually(async () => expect(await sql(kit, "select from @entities where status = 'active'")).toHaveLength(1));
  running = true;
  await hogging;
  expect(turns).toBeLessThan(turnsMax);
  await untilRunning(kit.moorline, runId);
});
