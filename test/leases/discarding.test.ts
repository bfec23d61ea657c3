import { describe, expect, test } from "vitest";
import { always, callsOf, refusal, type Scenario, scenario } from "../runs/scenario.ts";

const reusable = { leases: [{ driver: "fake", policy: "reuse_by_environment" }] } as const;
const discard = (s: Scenario, id: string, more = {}) => s.settled(s.api.discard({ kind: "lease", id, ...more }));

test.for<[string, (s: Scenario) => Promise<string>]>([
  [
    "cannot be made",
    (s) => {
      s.driver.faults.fail("acquire", "capacity", always);
      return s.start(reusable);
    },
  ],
  [
    "cannot be resumed",
    async (s) => {
      const first = await s.finish(reusable);
      s.driver.faults.fail("resume", "in_transition", always);
      await s.start(reusable);
      return first;
    },
  ],
  [
    "cannot be stopped",
    (s) => {
      s.driver.faults.fail("stop", "in_transition", always);
      return s.finish(reusable);
    },
  ],
  [
    "could not be destroyed",
    (s) => {
      s.driver.faults.fail("destroy", "unavailable");
      return s.finish({ ...reusable, disposition: "destroy" });
    },
  ],
  [
    "cannot be stopped, and holds unexported work",
    (s) => {
      s.driver.faults.fail("stop", "in_transition", always);
      s.provider.faults.fail("finalize", "binding_mismatch");
      return s.finish({ ...reusable, sourceId: "app" });
    },
  ],
])("a lease that %s is ended by a discard", async ([, stick]) => {
  const s = await scenario();
  const { id, wait, ref, seen } = await s.leaseOf(await stick(s));
  expect(wait?.stuck).toBe(true);
  await discard(s, id, { seen });
  expect(await s.lease(id)).toMatchObject({ resource: "destroyed", wait: null });
  expect(s.driver.resources.has(ref!)).toBe(false);
  expect((await s.api.list({ kind: "run", status: "queued" })).items).toEqual([]);
});

test("one that the driver will not destroy can be written off, and the journal says what was left where", async () => {
  const s = await scenario();
  const { id, ref } = await s.leaseOf(await s.finish(reusable));
  s.driver.faults.fail("destroy", "unauthorized", always);
  await discard(s, id);
  expect((await s.lease(id)).wait?.reason).toContain(`"moorline discard lease ${id} --write-off"`);
  await discard(s, id, { writeOff: true });
  expect(await s.lease(id)).toMatchObject({ resource: "unknown", wait: null });
  expect((await s.journal("lease", id)).at(-1)).toMatchObject({
    event: "write_off",
    detail: { left: { driver: "fake", ref } },
  });

  // It still has our labels, so it is an orphan now, and its sweep can be given up in the same way.
  await s.advance("2h");
  await s.api.gc();
  const [sweep] = await s.stuck();
  await s.api.discard({ kind: "sweep", id: sweep!.id });
  expect(await s.stuck()).toEqual([]);
});

test("a discard of what was seen is refused once the lease has been reused", async () => {
  const s = await scenario();
  const { id, seen, ref } = await s.leaseOf(await s.finish(reusable));
  await s.finish(reusable);
  expect(await refusal(discard(s, id, { seen }))).toMatch(/^conflict: /);
  expect(s.driver.resources.has(ref!)).toBe(true);
});

test.for(["unavailable", "capacity", "disk_full"] as const)("a destroy that meets %s backs off", async (reason) => {
  const s = await scenario();
  s.driver.faults.fail("destroy", reason, always);
  await s.finish({ ...reusable, disposition: "destroy" });
  await s.advance("30s", 40);
  expect(callsOf(s.driver, "destroy").length).toBeOneOf([5, 6]);
});

describe("a resource that a lease has", () => {
  const b = { tenant: "b" };

  test("cannot be registered by another tenant, or again by its own, until that lease is done with it", async () => {
    const s = await scenario();
    const run = await s.start({ leases: [{ driver: "fake" }], disposition: "destroy" });
    const { id, ref } = await s.leaseOf(run);
    const { runId } = await s.api.runs.start({ taskId: "t" }, b);
    const register = { driver: "fake", ref: ref! };
    expect(await refusal(s.api.runs.registerLease({ runId, ...register }, b))).toMatch(/^in_use: .*by another tenant$/);
    const own = await s.start({ taskId: "other" });
    expect(await refusal(s.api.runs.registerLease({ runId: own, ...register }))).toMatch(`as lease ${id}`);
    await s.settled(s.api.runs.complete({ runId, verdict: "done", disposition: "destroy" }, b));
    expect(s.driver.resources.get(ref!)?.state).toBe("running");

    await s.complete(run);
    expect(await s.api.runs.registerLease({ runId: own, ...register })).toMatchObject({ replayed: false });
  });

  test("goes to one of the tenants that register it at once, and its namesake on another machine is another", async () => {
    const s = await scenario();
    const register = async (tenant: string, host: string) => {
      const { runId } = await s.api.runs.start({ taskId: host }, { tenant });
      return s.api.runs.registerLease({ runId, driver: "fake", ref: "box", host }, { tenant });
    };
    const raced = await Promise.allSettled(["a", "b", "c", "d"].map((tenant) => register(tenant, "one")));
    expect(raced.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
    expect(await register("e", "two")).toMatchObject({ replayed: false });
  });

  test("is no orphan for being listed under another name", async () => {
    const s = await scenario();
    const { ref } = await s.leaseOf(await s.finish({ leases: [{ driver: "fake", keepStopped: "forever" }] }));
    s.driver.resources.set("renamed", s.driver.resources.get(ref!)!);
    s.driver.resources.delete(ref!);
    await s.advance("2h");
    expect((await s.api.gc()).orphans).toEqual([]);
  });
});
