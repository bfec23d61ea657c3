import { describe, expect, test } from "vitest";
import { always, operations, type Scenario, type Start, scenario } from "../runs/scenario.ts";

const reusable = { driver: "fake", policy: "reuse_by_workspace" } as const;
const dispositions = ["keep_running", "stop_and_retain", "destroy"] as const;

const endings = {
  success: (s, run) => s.complete(run),
  "a reported failure": (s, run) => s.complete(run, { status: "failed" }),
  "a failure": (s, run) => s.fail(run),
  "a cancel": (s, run) => s.cancel(run),
  "a timeout": (s) => s.advance("1h"),
} satisfies Record<string, (s: Scenario, run: string) => Promise<unknown>>;

const startWith = (s: Scenario, disposition: Start["disposition"], more: Start = {}) =>
  s.start({ sourceId: "app", leases: [reusable], disposition, ...more });

describe("the disposition that applies", () => {
  test.for([
    ["keep_running", "retained", "running", ["acquire"]],
    ["stop_and_retain", "released", "stopped", ["acquire", "stop"]],
    ["destroy", "released", "destroyed", ["acquire", "destroy"]],
  ] as const)("after a commit is the saved %s", async ([disposition, status, resource, calls]) => {
    const s = await scenario();
    const run = await startWith(s, disposition);
    await s.complete(run);
    expect(await s.run(run)).toMatchObject({ status: "succeeded", leases: [{ status, resource }] });
    expect(operations(s.driver)).toEqual(calls);
  });

  test("with no commit is to stop and retain, whatever was saved", async () => {
    const s = await scenario();
    s.provider.faults.fail("finalize", "credential_unavailable", always);
    for (const disposition of dispositions) {
      const unexported = await startWith(s, disposition, { taskId: `unexported ${disposition}` });
      await s.complete(unexported);
      const unreported = await s.start({ taskId: `unreported ${disposition}`, leases: [reusable], disposition });
      await s.fail(unreported);
      expect(await s.leaseOf(unexported)).toMatchObject({ status: "failed", resource: "stopped" });
      expect(await s.leaseOf(unreported)).toMatchObject({ status: "released", resource: "stopped" });
    }
  });

  test.for([
    ["keep_running", "stopped"],
    ["stop_and_retain", "stopped"],
    ["destroy", "destroyed"],
  ] as const)(
    "with an export retry pending is to stop; %s ends %s once it is done",
    async ([disposition, resource]) => {
      const s = await scenario();
      const runId = await startWith(s, disposition);
      // The hold puts off settling until the retry is pending.
      await s.api.runs.hold({ runId, reason: "unverified" });
      await s.complete(runId);
      const exporting = s.provider.faults.pause("finalize");
      await s.retry("run", runId);
      await s.settled(s.api.runs.resolve(runId));
      expect(operations(s.driver)).toEqual(["acquire", "stop"]);
      exporting.resume();
      await s.kit.quiet();
      expect(await s.run(runId)).toMatchObject({ status: "succeeded", leases: [{ resource }] });
    },
  );

  test("stops a warm resource when another export is asked for", async () => {
    const s = await scenario();
    const run = await startWith(s, "keep_running");
    await s.complete(run);
    s.provider.faults.pause("finalize");
    await s.retry("run", run);
    expect(await s.leaseOf(run)).toMatchObject({ resource: "stopped", holdsUnexportedWork: true });
  });

  test("puts off a destroy that had failed, when another export is asked for", async () => {
    const s = await scenario();
    s.driver.faults.fail("destroy", "unavailable");
    const run = await startWith(s, "destroy");
    await s.complete(run);
    s.provider.faults.fail("finalize", "credential_unavailable");
    await s.retry("run", run);
    await s.advance("1 day", 2);
    expect(s.driver.resources.size).toBe(1);
    await s.retry("run", run);
    expect(s.driver.resources.size).toBe(0);
  });

  test("is to stop and retain when the saved one is missing, invalid or of an unknown version", async () => {
    const s = await scenario();
    expect(await s.leaseOf(await s.finish({ leases: [reusable] }))).toMatchObject({ resource: "stopped" });
    const unreadable = [null, "destroy", { version: 1, value: "shred" }, { version: 2, value: "destroy" }];
    for (const [n, saved] of unreadable.entries()) {
      const run = await startWith(s, "destroy", { taskId: `t${n}` });
      await s.tamper("run", run, "spec.disposition", saved);
      await s.complete(run);
      expect(await s.run(run)).toMatchObject({ status: "succeeded", leases: [{ resource: "stopped" }] });
    }
  });

  test("is the one saved with the export, if there is one", async () => {
    const s = await scenario();
    const spared = await startWith(s, "destroy");
    await s.complete(spared, { disposition: "stop_and_retain" });
    expect(await s.leaseOf(spared)).toMatchObject({ resource: "stopped" });
    await s.settled(s.api.retry({ kind: "run", id: spared, disposition: "destroy" }));
    expect(await s.leaseOf(spared)).toMatchObject({ resource: "destroyed" });
  });
});

test.for([
  ["ephemeral", "destroy", "success", "released", "destroyed"],
  ["ephemeral", "destroy", "a reported failure", "failed", "destroyed"],
  ["ephemeral", "destroy", "a failure", "failed", "stopped"],
  ["ephemeral", "destroy", "a timeout", "failed", "stopped"],
  ["ephemeral", "destroy", "a cancel", "expired", "stopped"],
  ["reuse_by_environment", "keep_running", "success", "retained", "running"],
  ["reuse_by_environment", "keep_running", "a reported failure", "released", "stopped"],
  ["reuse_by_workspace", "keep_running", "a timeout", "released", "stopped"],
  ["reuse_by_workspace", "keep_running", "a cancel", "released", "stopped"],
  ["retain_on_failure", "destroy", "success", "released", "destroyed"],
  ["retain_on_failure", "destroy", "a reported failure", "failed", "stopped"],
] as const)("%s with %s, after %s, is %s and %s", async ([policy, disposition, ending, status, resource]) => {
  const s = await scenario();
  const leases = [{ driver: "fake", policy, keepWarm: "1 day" }];
  const run = await s.start({ leases, disposition, deadline: "1h" });
  await endings[ending](s, run);
  expect(await s.leaseOf(run)).toMatchObject({ status, resource });
  expect(s.driver.resources.get("fake-1")?.state ?? "destroyed").toBe(resource);
});

test("keep_running keeps only the leases whose policy is reusable", async () => {
  const s = await scenario();
  const leases = [reusable, { driver: "fake" }, { driver: "fake", policy: "retain_on_failure" }] as const;
  const run = await s.finish({ leases, disposition: "keep_running" });
  expect((await s.run(run)).leases.map(({ resource }) => resource)).toEqual(["running", "stopped", "stopped"]);
});

test("settling writes nothing to the run, however it goes", async () => {
  const s = await scenario();
  s.driver.faults.fail("destroy", new Error("boom"), 2);
  const run = await s.finish({ leases: [reusable], disposition: "destroy" });
  const before = await s.journal("run", run);
  await s.advance("1h", 2);
  expect(await s.run(run)).toMatchObject({ status: "succeeded", leases: [{ resource: "destroyed" }] });
  expect(await s.journal("run", run)).toEqual(before);
});
