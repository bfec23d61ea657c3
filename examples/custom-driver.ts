// A driver of your own, and Moorline used only for leases: the host executes the run, and Moorline cleans up after it.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createMoorline, type Driver, DriverError, fenced, type ListedResource, startPostgres } from "moorline";
import { driverConformance } from "moorline/testing";

/** Stands for your provider's API. */
const machines = new Map<string, ListedResource & { state: "running" | "stopped" }>();
const quota = 10;

function turn<State extends "running" | "stopped">(ref: string, state: State): State | "gone" {
  const machine = machines.get(ref);
  if (machine === undefined) return "gone";
  machine.state = state;
  return state;
}

const cloud: Driver = {
  name: "cloud",
  async acquire({ tenant, lease, labels }) {
    // Named after the lease, so that a repeated call finds the machine that the first one made.
    const ref = `${tenant}/${lease}`;
    if (machines.has(ref)) return { ref };
    if (machines.size >= quota) throw new DriverError("capacity");
    machines.set(ref, { ref, labels, createdAt: Date.now(), state: "running" });
    return { ref };
  },
  inspect: async ({ ref }) => machines.get(ref)?.state ?? "gone",
  stop: async ({ ref }) => turn(ref, "stopped"),
  resume: async ({ ref }) => turn(ref, "running"),
  destroy: async ({ ref }) => (machines.delete(ref) ? "destroyed" : "gone"),
  list: async ({ labels }) =>
    [...machines.values()].filter((machine) =>
      Object.entries(labels).every(([key, value]) => machine.labels[key] === value),
    ),
};

// In your own project, give each rule to your test runner.
for (const rule of driverConformance(() => fenced(cloud))) await rule.run();

const postgres = await startPostgres({ directory: ".moorline/postgres" });
const moorline = await createMoorline({ databaseUrl: postgres.url, drivers: [fenced(cloud)] });
try {
  const { runId } = await moorline.runs.start({
    taskId: randomUUID(),
    leases: [{ driver: "cloud" }],
    disposition: "destroy",
  });
  const { leases } = await moorline.waitFor({ kind: "run", id: runId, status: "running" });
  assert.equal(machines.size, 1);

  await moorline.runs.complete({ runId, verdict: "done" });
  for (const { id } of leases) await moorline.waitFor({ kind: "lease", id, status: "released" });
  assert.equal(machines.size, 0);
  console.log("The driver keeps the rules, and its machine is destroyed");
} finally {
  await moorline.close();
  await postgres.stop();
}
