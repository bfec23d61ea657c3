import { expect, test } from "vitest";
import type { Moorline } from "../../src/index.ts";
import { fakeDriver } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";
import {
  callsOf,
  countExactly,
  eventually,
  finish,
  leaseOf,
  start,
  startRunning,
  untilReleased,
  untilRunning,
} from "./support.ts";

async function sleepFor(moorline: Moorline, duration: string | number) {
  await moorline.tasks.create({ taskId: "t", status: "in_progress", assignee: "a" });
  return moorline.monitors.set({ taskId: "t", key: "k", in: duration, notes: "n" });
}

test("a failure's next attempt is brought forward by an operator's retry, and by nothing else", async () => {
  const kit = await startKit();
  const failing = await startRunning(kit.moorline, "a");
  const lease = { kind: "lease", id: failing.leaseId } as const;
  kit.driver.faults.fail("destroy", "outcome_unknown", 2);
  await finish(kit.moorline, failing);
  await kit.quiet();
  await kit.advance("30s");
  const { wait } = await kit.moorline.explain(lease);
  expect(wait).toMatchObject({ stuck: true, nextAt: expect.any(String) });

  const sibling = await startRunning(kit.moorline, "b");
  await finish(kit.moorline, sibling);
  await untilReleased(kit.moorline, sibling.leaseId);
  await kit.restart();
  await kit.quiet();
  expect(callsOf(kit, lease.id)).toEqual(["acquire", "destroy", "destroy"]);
  expect((await kit.moorline.explain(lease)).wait?.nextAt).toBe(wait?.nextAt);

  await kit.moorline.retry(lease);
  await eventually(() => expect(kit.driver.resources.size).toBe(0));
});

test("a timer that came due during downtime fires once at start-up", async () => {
  const wakes: unknown[] = [];
  const kit = await startKit({ hooks: { onWake: (wake) => wakes.push(wake) } });
  await sleepFor(kit.moorline, "1h");
  await kit.moorline.close();
  await kit.advance("3 days");
  expect(wakes).toEqual([]);
  await kit.restart();
  await eventually(() => expect(wakes).toHaveLength(1));
  await kit.quiet();
  await kit.restart();
  await kit.advance("1 day");
  expect(wakes).toHaveLength(1);
});

test("a timer 40 days away does not fire early", async () => {
  const wakes: unknown[] = [];
  const kit = await startKit({ hooks: { onWake: (wake) => wakes.push(wake) } });
  await sleepFor(kit.moorline, "40 days");
  await kit.advance("39 days 23 hours 58 minutes");
  expect(wakes).toEqual([]);
  await kit.advance("2 minutes");
  expect(wakes).toHaveLength(1);
});

test("a timer fires by itself, at its time or after", async () => {
  const woken = Promise.withResolvers<number>();
  const kit = await startKit({ hooks: { onWake: () => woken.resolve(Date.now()) } });
  const { monitor } = await sleepFor(kit.moorline, 300);
  expect(await woken.promise).toBeGreaterThanOrEqual(Date.parse(monitor!.nextCheckAt!));
});

test("a thousand leases of hung, failing and absent drivers, and a hung provider, do not hold up one that can move", async () => {
  const [hung, failing] = [fakeDriver("hung"), fakeDriver("failing")];
  for (let calls = 0; calls < 1000; calls++) hung.faults.pause("acquire");
  failing.faults.fail("acquire", "unavailable", 10_000);
  const kit = await startKit({ drivers: [hung, failing], callsPerDriver: 4 });
  await kit.moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });
  kit.provider.faults.pause("prepare");
  await start(kit.moorline, "unprepared", { sourceId: "app" });
  for (let task = 0; task < 63; task++) {
    const driver = task === 0 ? "failing" : task % 2 ? "hung" : "absent";
    await start(kit.moorline, `stuck-${task}`, { leases: Array.from({ length: 16 }, () => ({ driver })) });
  }

  const run = await startRunning(kit.moorline, "healthy");
  await finish(kit.moorline, run);
  await untilReleased(kit.moorline, run.leaseId);
  expect(new Set(hung.calls.map(({ lease }) => lease)).size).toBe(4);
  expect(await countExactly(kit, "lease")).toEqual({ acquiring: 1008, released: 1 });
});

test("calls in flight are capped for each driver, and acquiring does not starve releasing", async () => {
  const kit = await startKit({ callsPerDriver: 2 });
  const old = await startRunning(kit.moorline, "old");
  const pauses = [1, 2].map(() => kit.driver.faults.pause("acquire"));
  const waiting = await Promise.all(["a", "b", "c", "d"].map((task) => start(kit.moorline, task)));
  await finish(kit.moorline, old);
  await kit.quiet();
  expect(callsOf(kit).toSorted()).toEqual(["acquire", "acquire", "acquire", "destroy"]);

  pauses[0]!.resume();
  await eventually(() => expect(kit.driver.resources.size).toBe(3));
  pauses[1]!.resume();
  for (const id of waiting) await untilRunning(kit.moorline, id);
});

test("work that no node can do is shown as stuck, its timers still fire, and a node that can do it takes it up", async () => {
  const kit = await startKit();
  const leases = [{ driver: "elsewhere" }];
  const patient = await start(kit.moorline, "a", { leases });
  const hasty = await start(kit.moorline, "b", { leases, queueTimeout: "30s" });
  await kit.advance("1 minute");
  expect(await kit.moorline.explain({ kind: "run", id: hasty })).toMatchObject({ status: "timed_out" });
  expect((await kit.moorline.status()).stuck).toContainEqual(
    expect.objectContaining({
      id: await leaseOf(kit.moorline, patient),
      wait: expect.objectContaining({ reason: expect.stringContaining("driver elsewhere"), fix: expect.any(String) }),
    }),
  );

  await kit.startNode({ drivers: [fakeDriver("elsewhere")] });
  await untilRunning(kit.moorline, patient);
  await kit.quiet();
  expect((await kit.moorline.status()).stuck).toEqual([]);
});

test("a resource that is local to one host is released only from that host", async () => {
  const driver = { ...fakeDriver(), local: true };
  const kit = await startKit({ drivers: [driver], host: "here" });
  const run = await startRunning(kit.moorline, "t");
  const elsewhere = await kit.restart({ host: "there" });
  await finish(elsewhere, run);
  await kit.advance("1 minute");
  expect(driver.resources.size).toBe(1);
  expect((await elsewhere.status()).stuck[0]?.wait?.reason).toContain("on here");

  await untilReleased(await kit.startNode(), run.leaseId);
  expect(driver.resources.size).toBe(0);
});

test("watching a runner takes no slot among the calls in flight, and does not delay a cancel", async () => {
  const { moorline } = await startKit({ callsPerDriver: 1, claimTtl: "1 hour" });
  const { runId } = await moorline.runs.start({ taskId: "long", command: ["sh", "-c", "echo up; sleep 600"] });
  await eventually(async () => expect((await moorline.runs.log({ runId })).text).toBe("up\n"));
  const short = await moorline.runs.start({ taskId: "short", command: ["true"] });
  expect(await moorline.waitFor({ kind: "run", id: short.runId })).toMatchObject({ status: "succeeded" });
  await moorline.runs.cancel(runId);
  expect(await moorline.waitFor({ kind: "run", id: runId })).toMatchObject({ status: "cancelled" });
});
