import { expect, test } from "vitest";
import { always, callsOf, operations, type Start, scenario } from "../runs/scenario.ts";

const shared = { driver: "fake", policy: "reuse_by_environment" } as const;
const warm: Start = { leases: [shared], disposition: "keep_running" };
const stopped: Start = { leases: [shared], disposition: "stop_and_retain" };

test.for([
  ["warm", warm],
  ["stopped", stopped],
] as const)("a later run reuses a %s resource, in its next generation", async ([, input]) => {
  const s = await scenario();
  await s.finish(input);
  const next = await s.start({ ...input, taskId: "u" });
  expect(await s.run(next)).toMatchObject({ status: "running", stateLost: false });
  expect(await s.leaseOf(next)).toMatchObject({ status: "active", ref: "fake-1", generation: 2, runId: next });
  expect([...s.driver.resources.values()]).toMatchObject([{ state: "running" }]);
});

test("a warm resource that the provider has stopped is started before the run is", async () => {
  const s = await scenario();
  await s.finish(warm);
  s.driver.resources.get("fake-1")!.state = "stopped";
  const starting = s.driver.faults.pause("resume");
  const next = await s.start(warm);
  expect(await s.run(next)).toMatchObject({ status: "queued" });
  starting.resume();
  await s.api.waitFor({ kind: "run", id: next, status: "running" });
  expect([...s.driver.resources.values()]).toMatchObject([{ state: "running" }]);
});

test("a resource is not reused for another environment, spec, tenant, workspace or policy", async () => {
  const s = await scenario();
  const own = { driver: "fake", policy: "reuse_by_workspace" } as const;
  await s.finish({ ...warm, leases: [shared, own], sourceId: "app" });
  const strangers = [
    { ...shared, environment: "staging" },
    { ...shared, spec: { image: "b" } },
    own,
    { driver: "fake" },
  ];
  await s.start({ taskId: "u", leases: strangers, sourceId: "app" });
  await s.settled(s.api.runs.start({ ...warm, taskId: "t" }, { tenant: "acme" }));
  expect(operations(s.driver)).toEqual(Array(7).fill("acquire"));
});

test("a resource that was made for one checkout on this machine is not reused for another", async () => {
  const s = await scenario();
  for (const taskId of ["t", "u"]) {
    s.provider.faults.answer("prepare", {
      binding: "b",
      branch: null,
      baseCommit: "base",
      path: `/checkouts/${taskId}`,
    });
    s.provider.faults.answer("finalize", { binding: "b", branch: null, head: "base" });
    await s.finish({ ...warm, taskId, sourceId: "app" });
  }
  expect(s.driver.calls).toMatchObject([{ workspacePath: "/checkouts/t" }, { workspacePath: "/checkouts/u" }]);
});

test.for(["before", "as", "after"])(
  "of ten runs that race for a resource %s it expires, at most one gets it",
  async (when) => {
    const s = await scenario();
    const nodes = [s.api, await s.kit.startNode()];
    await s.finish(stopped);
    const race = () =>
      Promise.all(
        Array.from({ length: 10 }, (_, n) =>
          nodes[n % 2]!.runs.start({ ...stopped, taskId: `t${n}`, queueTimeout: "30 days" }),
        ),
      );
    if (when === "after") {
      s.driver.faults.pause("destroy");
      await s.advance("7 days");
    }
    const [runs] = await Promise.all([race(), when === "as" && s.advance("7 days")]);
    await s.kit.quiet();
    if (when === "before") await s.advance("7 days");

    const running = await Promise.all(runs.map(({ runId }) => s.run(runId)));
    const refs = running.map(({ leases }) => leases[0]?.ref ?? "");
    expect(new Set(refs).size).toBe(refs.length);
    expect(refs.map((ref) => s.driver.resources.get(ref)?.state)).toEqual(refs.map(() => "running"));
    const destroyed = callsOf(s.driver, "destroy").some(({ ref }) => ref === "fake-1");
    expect({ runs: refs.length, reused: refs.includes("fake-1") }).toEqual({ runs: 10, reused: !destroyed });
    if (when !== "as") expect(destroyed).toBe(when === "after");
  },
);

test("a run that comes while a resource is being stopped waits for it", async () => {
  const s = await scenario();
  const stopping = s.driver.faults.pause("stop");
  await s.finish(stopped);
  const next = await s.start(stopped);
  expect(await s.run(next)).toMatchObject({ status: "queued" });
  stopping.resume();
  await s.api.waitFor({ kind: "run", id: next, status: "running" });
  expect(operations(s.driver)).toEqual(["acquire", "stop", "resume"]);
});

test("a resource with an unanswered stop is not reused before that call's deadline", async () => {
  const s = await scenario({ driverTimeout: "1h" });
  s.driver.faults.fail("stop", "timeout");
  await s.finish(stopped);
  await s.advance("30s");
  const next = await s.start(stopped);
  await s.advance("50m");
  expect(operations(s.driver)).toEqual(["acquire", "stop", "stop"]);
  await s.advance("10m");
  expect(await s.run(next)).toMatchObject({ status: "running", leases: [{ ref: "fake-1" }] });
});

test.for(["timeout", "unavailable", "in_transition", "unauthorized"] as const)(
  "a resume that fails with %s never causes a replacement, even when the list is empty",
  async (reason) => {
    const s = await scenario();
    await s.finish(stopped);
    s.driver.resources.get("fake-1")!.listed = false;
    s.driver.faults.fail("resume", reason, always);
    const next = await s.start(stopped);
    await s.advance("1m", 7);
    s.driver.faults.clear();
    await s.advance("1m");
    expect(await s.run(next)).toMatchObject({ status: "running", stateLost: false, leases: [{ ref: "fake-1" }] });
    expect(callsOf(s.driver, "acquire")).toHaveLength(1);
  },
);

test("a run is told when the resource that it would have reused is gone", async () => {
  const s = await scenario();
  const first = await s.finish(warm);
  s.driver.resources.clear();
  const runId = await s.start(warm);
  expect(await s.run(runId)).toMatchObject({ status: "running", stateLost: true, leases: [{ ref: "fake-2" }] });
  expect(await s.api.tools.call({ runId, name: "get_task_context" })).toMatchObject({ run: { stateLost: true } });
  expect(await s.leaseOf(first)).toMatchObject({ resource: "destroyed" });
});

test("a run that is cancelled before it starts does not cost the resource its files", async () => {
  const s = await scenario();
  await s.finish(stopped);
  const starting = s.driver.faults.pause("resume");
  await s.cancel(await s.start({ ...stopped, disposition: "destroy" }));
  starting.resume();
  await s.kit.quiet();
  expect([...s.driver.resources.values()]).toMatchObject([{ state: "stopped" }]);
});

test("a resource that mounts a workspace where it no longer is stays stopped, and the run gets another and is told", async () => {
  const s = await scenario();
  const start = { leases: [{ driver: "fake", policy: "reuse_by_workspace" }] } as const;
  const { id, ref } = await s.leaseOf(await s.finish(start));
  s.driver.faults.fail("resume", "workspace_moved");
  const run = await s.run(await s.start(start));
  expect(run).toMatchObject({ status: "running", stateLost: true });
  expect(run.leases[0]?.id).not.toBe(id);
  expect(await s.lease(id)).toMatchObject({ resource: "stopped", keptUntil: expect.any(String) });
  expect(s.driver.resources.get(ref!)?.state).toBe("stopped");
});
