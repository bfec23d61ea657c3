import { setImmediate } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import pg from "pg";
import { plainWhole, tunedWhole } from "../whole/graphile.ts";
import { hostOf, record, settled } from "./leases.ts";
import type { System } from "./system.ts";

type Recorder = (pool: pg.Pool) => (lease: number, result: string) => Promise<unknown>;

const logger = new Logger(() => () => {});

const oneByOne: Recorder = (pool) => (lease, result) => record(pool, [lease], [result]);

/** Merges the updates of one turn of the event loop. */
const merged: Recorder = (pool) => {
  const leases: number[] = [];
  const results: string[] = [];
  let written: Promise<unknown>;
  return (lease, result) => {
    if (leases.length === 0) written = setImmediate().then(() => record(pool, leases.splice(0), results.splice(0)));
    leases.push(lease);
    results.push(result);
    return written;
  };
};

function graphile(worker: GraphileConfig.WorkerOptions, recorder: Recorder): System {
  return {
    async connect({ url }, pool) {
      const utils = await makeWorkerUtils({ connectionString: url, logger });
      await utils.migrate();
      return hostOf(pool, {
        add: (client, lease) => client.query("select graphile_worker.add_job('settle', $1)", [{ lease }]),
        addAt: (lease, runAt) => utils.addJob("settle", { lease }, { runAt }),
        addAll: (leases) => utils.addJobs(leases.map((lease) => ({ identifier: "settle", payload: { lease } }))),
        close: async () => utils.release(),
      });
    },
    async start({ url }, call) {
      const pool = new pg.Pool({ connectionString: url, max: worker.maxPoolSize });
      pool.on("error", console.error).on("connect", (client) => client.on("error", console.error));
      const write = recorder(pool);
      const runner = await run({
        pgPool: pool,
        logger,
        noHandleSignals: true,
        crontab: "",
        preset: { worker: { ...worker, completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
        taskList: {
          async settle(payload) {
            const { lease } = payload as { lease: number };
            await write(lease, await call(lease));
          },
        },
      });
      return () => runner.stop().then(() => pool.end());
    },
    unfinished: "select from graphile_worker._private_jobs",
    settled,
  };
}

/** The settings of graphile-worker's page on performance. */
export const documented = graphile({ concurrentJobs: 24, maxPoolSize: 25, localQueue: { size: 500 } }, oneByOne);

export const tuned: System = {
  ...graphile({ concurrentJobs: 1000, maxPoolSize: 10, localQueue: { size: 1001 }, pollInterval: 500 }, merged),
  whole: tunedWhole,
};

/** It differs only in whole runs, so nothing else is measured of it. */
export const plain: System = { ...tuned, whole: plainWhole };
