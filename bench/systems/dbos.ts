import { DBOS, DBOSClient } from "@dbos-inc/dbos-sdk";
import pg from "pg";
import { defaultWhole, tunedWhole } from "../whole/dbos.ts";
import { hostOf, record, settled } from "./leases.ts";
import type { NodeSettings, System } from "./system.ts";

const job = { queueName: "settle", workflowName: "settle", appVersion: "1" };

let step: (lease: number) => Promise<unknown>;
DBOS.registerWorkflow((lease: number) => DBOS.runStep(() => step(lease), { name: "call" }), { name: job.workflowName });

async function launch({ url, host }: NodeSettings): Promise<void> {
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: url,
    executorID: host,
    applicationVersion: "1",
    logLevel: "error",
  });
  await DBOS.launch();
}

export const dbos: System = {
  async connect(settings, pool) {
    const { rows } = await pool.query("select from pg_namespace where nspname = 'dbos'");
    if (rows.length === 0) {
      // Only a launch migrates.
      await launch(settings);
      await DBOS.registerQueue(job.queueName);
      await DBOS.shutdown();
    }
    const client = await DBOSClient.create({ systemDatabaseUrl: settings.url });
    return hostOf(pool, {
      add: (transaction, lease) => client.enqueueInTransaction(transaction, job, lease),
      addAt: (lease, at) => client.enqueue({ ...job, delaySeconds: (at.getTime() - Date.now()) / 1000 }, lease),
      addAll: (leases) => Promise.all(leases.map((lease) => client.enqueue(job, lease))),
      close: () => client.destroy(),
    });
  },
  async start(settings, call) {
    const pool = new pg.Pool({ connectionString: settings.url });
    step = async (lease) => {
      await record(pool, [lease], [await call(lease)]);
    };
    await launch(settings);
    return () => DBOS.shutdown().then(() => pool.end());
  },
  unfinished: "select from dbos.workflow_status where status in ('ENQUEUED', 'PENDING', 'DELAYED')",
  settled,
  share: 0.2,
  whole: defaultWhole,
};

/** It differs only in whole runs, so nothing else is measured of it. */
export const tuned: System = { ...dbos, whole: tunedWhole };
