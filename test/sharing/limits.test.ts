import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { fromPg } from "../../src/index.ts";
import { fakeDriver } from "../../src/testing/index.ts";
import { operations, refusal } from "../runs/scenario.ts";
import { begin } from "../supervisor/support.ts";
import { named, platform, reusable } from "./platform.ts";

test("a run over a limit waits with no sandbox, is not stuck, says why and where, and starts when a permit is free", async () => {
  const p = await platform();
  await p.limit({ running: 2 }, "a");
  await p.start("a/1 a/2 a/3 a/4 b/1");
  expect([await p.running(), p.far.running()]).toEqual([["a/1", "a/2", "b/1"], 3]);
  await p.s.advance("1h");
  const reason = "it waits for the limit of 2 running runs for the tenant a, and is number 2 in its tenant's line";
  expect(await p.look("a/4")).toMatchObject({
    status: "queued",
    leases: [],
    line: { place: 2 },
    wait: { reason, stuck: false },
  });
  expect((await p.s.api.status({ tenant: "a" })).stuck).toEqual([]);
  expect(await p.s.api.limits.list({}, { tenant: "a" })).toMatchObject([
    { running: 2, inUse: { running: 2 }, waiting: 2 },
  ]);
  expect(await p.s.api.limits.list({}, { tenant: "b" })).toEqual([]);
  expect((await p.s.api.limits.line({}, { tenant: "a" })).items.map(({ taskId, line }) => [taskId, line])).toEqual([
    ["3", { limit: expect.stringContaining("2 running runs"), place: 1 }],
    ["4", (await p.look("a/4")).line],
  ]);

  await p.s.restart();
  await p.cancel("a/3");
  await p.end("a/1");
  expect(await p.running()).toEqual(["a/2", "a/4", "b/1"]);
});

test.for([
  [{ agent: "ada" }, "a", ["a/1", "a/3", "b/1", "b/2"]],
  [{ driver: "fake" }, undefined, ["a/1", "b/2"]],
  [{ everything: true }, undefined, ["a/1"]],
] as const)("a limit on %o counts what it names, and holds up nothing else", async ([scope, tenant, expected]) => {
  for (const permit of ["running", "leases"]) {
    const p = await platform({ drivers: [fakeDriver("other")] });
    await p.limit({ ...scope, [permit]: 1 }, tenant);
    await p.start("a/1", { agent: "ada" });
    await p.start("a/2", { agent: "ada" });
    await p.start("a/3", { agent: "bob" });
    await p.start("b/1", { agent: "ada" });
    await p.start("b/2", { leases: [{ driver: "other" }] });
    expect(await p.running()).toEqual(expected);
  }
});

test("a limit on a node sends runs to another, and each stays where it was let in", async () => {
  const drivers = [{ ...fakeDriver("near"), local: true }];
  const p = await platform({ host: "one", drivers });
  await p.limit({ node: "one", running: 1 });
  await p.limit({ node: "two", running: 2 });
  await p.start("a/1 a/2 a/3 a/4", { leases: [{ driver: "near" }] });
  expect((await p.look("a/2")).line?.limit).toBe("the limit of 1 running run for the node one");
  await p.s.settled(p.s.kit.startNode({ host: "two" }));
  const hostOf = async (name: string) =>
    (await p.s.api.explain({ kind: "lease", id: (await p.look(name)).leases[0]!.id }, { tenant: "a" })).host;
  expect(await Promise.all((await p.running()).map(hostOf))).toEqual(["one", "two", "two"]);
});

test("a limit counts what was running before it, ends none of that, and changes at once", async () => {
  const p = await platform();
  await p.start("a/1 a/2 a/3");
  await p.limit({ running: 1 }, "a");
  await p.start("a/4 a/5 a/6");
  await p.end("a/1");
  expect(await p.running()).toEqual(["a/2", "a/3"]);
  expect(await p.limit({ leases: 9 }, "a")).toMatchObject({ running: 1, leases: 9 });
  await p.limit({ running: 3 }, "a");
  expect(await p.running()).toEqual(["a/2", "a/3", "a/4"]);
  await p.s.settled(p.s.api.limits.clear({}, { tenant: "a" }));
  expect(await p.running()).toHaveLength(5);
  // With the last limit gone, nothing asks any more.
  expect(await p.s.api.runs.start({ taskId: "free" })).toMatchObject({ status: "running" });
});

test("three nodes that race never pass a limit, and lose no permit", async () => {
  const p = await platform();
  const nodes = [p.s.api, await p.s.kit.startNode(), await p.s.kit.startNode()];
  await p.limit({ everything: true, leases: 4 });
  await Promise.all(
    named("a", 60).map(async (taskId, index) => {
      const [api, options] = [nodes[index % 3]!, { tenant: `t${index % 4}` }];
      const { runId } = await api.runs.start({ taskId, leases: [{ driver: "fake" }], disposition: "destroy" }, options);
      await api.waitFor({ kind: "run", id: runId, status: "running" }, options);
      await api.runs.complete({ runId, verdict: "done" }, options);
    }),
  );
  await p.start(named("b", 5).join(" "));
  expect([p.far.peak, p.far.running()]).toEqual([4, 4]);
});

test("a permit is freed by the host's commit and not before, and a waiter that the host has locked holds up no other", async () => {
  const p = await platform();
  await p.limit({ running: 1 }, "a");
  await p.start("a/1 a/2 a/3", { leases: [] });
  const [one, two] = [new pg.Client(p.s.kit.options.databaseUrl), new pg.Client(p.s.kit.options.databaseUrl)];
  for (const client of [one, two]) {
    await client.connect();
    onTestFinished(() => client.end());
    await client.query("begin");
  }
  await p.s.api.tasks.update({ taskId: "2", assignee: "bob" }, { tenant: "a", transaction: fromPg(two) });
  const report = { runId: (await p.look("a/1")).id, verdict: "done" } as const;
  await p.s.settled(p.s.api.runs.complete(report, { tenant: "a", transaction: fromPg(one) }));
  expect(await p.running()).toEqual(["a/1"]);
  await one.query("commit");
  await p.s.api.waitFor({ kind: "run", id: (await p.look("a/3")).id, status: "running" }, { tenant: "a" });
  await p.end("a/3");
  await two.query("rollback");
  await p.s.api.waitFor({ kind: "run", id: (await p.look("a/2")).id, status: "running" }, { tenant: "a" });
});

test("a waiter that was passed over for a lock has been let in by the time the node is quiet", async () => {
  const p = await platform();
  await p.limit({ running: 1 }, "a");
  await p.start("a/1 a/2", { leases: [] });
  const { client, transaction } = await begin(p.s.kit.options.databaseUrl);
  await p.s.api.tasks.update({ taskId: "2", assignee: "bob" }, { tenant: "a", transaction });
  await p.end("a/1");
  await p.s.settled(client.query("rollback"));
  expect(await p.running()).toEqual(["a/2"]);
});

describe("under a limit on leases", () => {
  test("an idle sandbox gives way, keeping its files, unless the run can use it", async () => {
    const p = await platform();
    await p.limit({ everything: true, leases: 1 });
    await p.start("a/1", { leases: reusable, disposition: "keep_running" });
    await p.end("a/1");
    await p.start("a/2", { leases: reusable, disposition: "keep_running" });
    await p.end("a/2");
    await p.start("b/1");
    expect(operations(p.fake)).toEqual(["acquire", "resume", "stop", "acquire"]);
    await p.start("a/3", { leases: reusable });
    expect(await p.running()).toEqual(["b/1"]);
    await p.end("b/1");
    expect([(await p.look("a/3")).leases[0]?.ref, p.far.peak]).toEqual(["fake-1", 1]);
  });

  test("a run gets all of its leases or none, and is not overtaken while it waits for them", async () => {
    const p = await platform();
    await p.limit({ leases: 2 }, "a");
    await p.start("a/1");
    await p.start("a/2", { leases: [{ driver: "fake" }, { driver: "fake" }] });
    await p.start("a/3");
    await p.start("a/never", { leases: Array.from({ length: 3 }, () => ({ driver: "fake" })), priority: 1 });
    expect(p.far.running()).toBe(1);
    expect(await p.oneByOne()).toBe("a/1 a/2 a/3");
  });

  test("a sandbox that an unanswered resume could still start keeps its permit, and is stopped again", async () => {
    const p = await platform();
    await p.limit({ leases: 1 }, "a");
    const input = { leases: reusable, disposition: "stop_and_retain" } as const;
    await p.start("a/1", input);
    await p.end("a/1");
    p.fake.faults.fail("resume", "timeout");
    await p.start("a/2", input);
    await p.s.advance("2s");
    await p.end("a/2");
    p.fake.resources.get("fake-1")!.state = "running";
    await p.start("a/3");
    expect(await p.running()).toEqual([]);
    await p.s.advance("5m");
    expect([await p.running(), p.far.running(), p.far.peak]).toEqual([["a/3"], 1, 1]);
  });

  test("a sandbox that is being started keeps its permit, though its run has been cancelled", async () => {
    const p = await platform();
    await p.limit({ leases: 1 }, "a");
    await p.start("a/1", { leases: reusable, disposition: "stop_and_retain" });
    await p.end("a/1");
    const resuming = p.fake.faults.pause("resume");
    await p.start("a/2", { leases: reusable });
    await p.cancel("a/2");
    await p.start("a/3");
    expect(await p.running()).toEqual([]);
    await p.s.settled(Promise.resolve(resuming.resume()));
    expect(await p.running()).toEqual(["a/3"]);
  });

  test("a run that has lost one of its leases is not kept from another by one that waits for them both", async () => {
    const p = await platform();
    await p.limit({ leases: 2 }, "a");
    await p.start("a/1", { leases: reusable, disposition: "stop_and_retain" });
    await p.end("a/1");
    p.fake.resources.clear();
    const resuming = p.fake.faults.pause("resume");
    await p.start("a/2", { leases: [...reusable, { driver: "fake" }] });
    await p.start("a/3", { leases: [{ driver: "fake" }, { driver: "fake" }], priority: 1 });
    await p.s.settled(Promise.resolve(resuming.resume()));
    expect(await p.oneByOne()).toBe("a/2 a/3");
  });

  test("a sandbox that could not be destroyed keeps its permit", async () => {
    const p = await platform();
    await p.limit({ leases: 1 }, "a");
    await p.start("a/1 a/2");
    p.fake.faults.fail("destroy", "unavailable");
    await p.end("a/1");
    expect(await p.running()).toEqual([]);
    await p.s.advance("1m");
    expect([await p.running(), p.far.peak]).toEqual([["a/2"], 1]);
  });
});

test("forty starts against forty warm leases each get one at the first try", async () => {
  const p = await platform();
  const other = await p.s.kit.startNode();
  const input = { leases: reusable, disposition: "keep_running" } as const;
  await p.start(named("a", 40).join(" "), input);
  await Promise.all(named("a", 40).map(p.end));
  await p.s.settled(
    Promise.all(
      named("a", 80)
        .slice(40)
        .map((name, index) => p.begin(name, input, index % 2 ? other : p.s.api)),
    ),
  );
  expect([(await p.running()).length, p.fake.resources.size]).toEqual([40, 40]);
  expect(await p.s.dump()).not.toContain("lease.refused");
});

test("a bad limit is refused, and says why", async () => {
  const { s } = await platform();
  const set = (input: object, options = {}) => refusal(s.api.limits.set(input, options));
  expect(await set({})).toMatch(/^invalid_input: give at least one of running, leases and weight/);
  for (const running of [-1, 1.5, "5", 1e9]) expect(await set({ running })).toMatch(/^invalid_input: running: /);
  expect(await set({ runs: 1 })).toMatch(/runs: is not a known field/);
  expect(await set({ running: 1, agent: "ada", driver: "fake" })).toMatch(/only one of agent and driver/);
  expect(await set({ weight: 2, everything: true })).toMatch(/weight: only a tenant has one/);
  expect(await set({ running: 1, driver: "fake" }, { tenant: "a" })).toMatch(/is for all tenants/);
  expect(await set({ running: 1 }, { transaction: { query: async () => [] } })).toMatch(/cannot be changed in yours/);
  expect(await s.api.limits.list({ all: true })).toEqual([]);
});
