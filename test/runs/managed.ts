import { vi } from "vitest";
import type { Options } from "../../src/index.ts";
import { fakeDriver } from "../../src/testing/index.ts";
import { startKit } from "../support/kit.ts";
import type { Start } from "./scenario.ts";

export const eventually = <A>(check: () => Promise<A>) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });

/** A kit whose managed runs play scripts under real runners, on task `t`. */
export async function managed(options: Partial<Options> = {}) {
  const kit = await startKit({ drivers: [fakeDriver("box")], ...options });
  const run = (id: string) => kit.moorline.explain({ kind: "run", id });
  const task = () => kit.moorline.explain({ kind: "task", id: "t" });
  const leases = [{ driver: "box", policy: "reuse_by_workspace" }] as const;
  const ended = async (id: string) => {
    await eventually(async () => !["queued", "running"].includes((await run(id)).status));
    return run(id);
  };
  return {
    kit,
    run,
    task,
    ended,
    start: async (start: Start) =>
      (await kit.moorline.runs.start({ taskId: "t", command: ["agent"], leases, ...start })).runId,
    /** The task's nth run, once it has ended. */
    nth: async (n: number) => ended((await eventually(async () => (await task()).runs[n - 1])).id),
  };
}
