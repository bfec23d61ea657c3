import type { Options } from "../../src/index.ts";
import { always, type Scenario, scenario } from "../runs/scenario.ts";
import { makeProject } from "../support/git.ts";

/** Leaves a lease of task `t` that its driver refuses to destroy. Its own next attempt is far away. */
export async function strandLease(s: Scenario): Promise<string> {
  s.driver.faults.fail("destroy", new Error("no"), always);
  const run = await s.finish({ leases: [{ driver: "fake" }], disposition: "destroy" });
  await s.advance("1 hour", 4);
  return (await s.leaseOf(run)).id;
}

/** A real repository, and a run of task `t` that holds a worktree of it. */
export async function inRepository(options: Partial<Options> = {}) {
  const project = makeProject();
  const s = await scenario(options);
  await s.api.sources.define({ sourceId: "real", repository: project.repository });
  const run = await s.start({ sourceId: "real", branch: "fix" });
  const { id, path } = await s.workspaceOf(run);
  return { s, project, run, id, path: path! };
}

/** Tasks `task-00`, `task-01` and so on. */
export async function makeTasks({ api }: Scenario, count: number): Promise<string[]> {
  const ids = Array.from({ length: count }, (_, index) => `task-${String(index).padStart(2, "0")}`);
  await Promise.all(ids.map((taskId) => api.tasks.create({ taskId, status: "todo" })));
  return ids;
}
