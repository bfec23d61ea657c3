import type pg from "pg";
import type { Driver, Moorline } from "../../src/index.ts";
import { cloneTask } from "../clone.ts";
import { wholeOf } from "../whole/moorline.ts";
import { output } from "../whole/workload.ts";
import { type Source, sourceOf } from "./source.ts";
import type { Call, System } from "./system.ts";

const prefix = "sandbox-";
const numberOf = (name: string) => Number(name.slice(name.indexOf("-") + 1));

/** A run's result, of the size that the peers record. */
export const result = { verdict: "done", disposition: "destroy", output } as const;

function driverOf(call: Call): Driver {
  return {
    name: "bench",
    acquire: async ({ spec }) => ({ ref: `${prefix}${Number(spec.lease)}` }),
    inspect: async () => "running",
    resume: async () => "running",
    stop: async () => "stopped",
    destroy: ({ ref }) => call(numberOf(ref)).then(() => "destroyed"),
    list: async () => [],
  };
}

export function clientOf({ createMoorline }: Source, databaseUrl: string): Promise<Moorline> {
  return createMoorline({ databaseUrl, supervise: false });
}

/** A hosted run that holds a lease of the host's making. */
async function startRun(client: Moorline, lease: number): Promise<string> {
  const { runId } = await client.runs.start({ taskId: `task-${lease}` });
  await client.runs.registerLease({ runId, driver: "bench", ref: `${prefix}${lease}` });
  return runId;
}

/** Copies the rows of lease 0, its run and its task, until there are `count` of each. */
export function cloneLease(pool: pg.Pool, count: number): Promise<void> {
  return cloneTask(pool, "task-0", count - 1, { "task-0": "'task-' || n", [`${prefix}0`]: `'${prefix}' || n` });
}

const systemOf = (source: Source): System => ({
  async connect({ url }, pool) {
    const client = await clientOf(source, url);
    return {
      async begin(lease) {
        const runId = await startRun(client, lease);
        return (connection) => client.runs.complete({ runId, ...result }, { transaction: source.fromPg(connection) });
      },
      async schedule(lease, at) {
        const taskId = `timer-${lease}`;
        await client.tasks.create({ taskId, status: "in_progress", assignee: "agent" });
        await client.monitors.set({ taskId, key: "k", at: at.toISOString(), notes: "look again" });
      },
      async seed(count) {
        await client.runs.complete({ runId: await startRun(client, 0), ...result });
        await cloneLease(pool, count);
      },
      close: () => client.close(),
    };
  },
  async start({ url, host, keepHistory }, call) {
    const node = await source.createMoorline({
      databaseUrl: url,
      host,
      keepHistory,
      callsPerDriver: 1000,
      drivers: [driverOf(call)],
      hooks: { onWake: ({ taskId }) => call(numberOf(taskId)) },
    });
    return () => node.close();
  },
  unfinished: `select from moorline.entities
    where (tenant, kind) = ('default', 'lease') and status in ('acquiring', 'active', 'pending_cleanup')
    order by status, created_ms`,
  settled: "select count(*) from moorline.entities where (tenant, kind, status) = ('default', 'lease', 'released')",
  whole: wholeOf(source),
});

export const load = (system: string): Promise<System> => sourceOf(system).then(systemOf);
