// What a host would write for itself on a job queue: a table of runs, one of leases, and two jobs.
import { Logger, run } from "graphile-worker";
import pg from "pg";
import { output, type Workload } from "./workload.ts";

const tables = `create table runs (id integer primary key, status text not null, output text);
  create table leases (run integer primary key, status text not null, ref text)`;

/** What the host writes, by the job that it adds. `$1` is the run. */
const changes = {
  acquire:
    "with run as (insert into runs values ($1, 'queued')), lease as (insert into leases values ($1, 'acquiring'))",
  destroy: `with run as (update runs set status = 'succeeded', output = $2 where id = $1 and status = 'running'),
    lease as (update leases set status = 'pending' where run = $1)`,
};

const acquired = `with run as (update runs set status = 'running' where id = $1),
  lease as (update leases set status = 'active', ref = $2 where run = $1)
  select pg_notify('running', $1::text)`;

const released = "update leases set status = 'released' where run = $1";

type Job = keyof typeof changes;
type Commit = (pool: pg.Pool, job: Job, values: unknown[]) => Promise<unknown>;

const add = (job: Job) => `select from graphile_worker.add_job('${job}', to_json($1::integer))`;

const inOneStatement: Commit = (pool, job, values) =>
  pool.query({ name: job, text: `${changes[job]} ${add(job)}`, values });

const statementByStatement: Commit = async (pool, job, values) => {
  const client = await pool.connect();
  try {
    await client.query("begin");
    await client.query({ name: job, text: `${changes[job]} select`, values });
    await client.query({ name: `add ${job}`, text: add(job), values: values.slice(0, 1) });
    await client.query("commit");
  } finally {
    client.release();
  }
};

function poolOf(connectionString: string): pg.Pool {
  const pool = new pg.Pool({ connectionString, max: 10 });
  return pool.on("error", console.error).on("connect", (client) => client.on("error", console.error));
}

const byHand = (commit: Commit): Workload => ({
  async open({ url }, onDestroy) {
    const [host, worker, listener] = [poolOf(url), poolOf(url), new pg.Client(url)];
    await host.query(tables);
    const waiting = new Map<number, () => void>();
    await listener.connect();
    await listener.on("notification", ({ payload }) => waiting.get(Number(payload))?.()).query("listen running");
    const delays = { completeJobBatchDelay: 0, failJobBatchDelay: 0, pollInterval: 500 };
    await run({
      pgPool: worker,
      logger: new Logger(() => () => {}),
      noHandleSignals: true,
      crontab: "",
      preset: { worker: { concurrentJobs: 200, maxPoolSize: 10, localQueue: { size: 201 }, ...delays } },
      taskList: {
        async acquire(n) {
          await worker.query({ name: "acquired", text: acquired, values: [n, `sandbox-${Number(n)}`] });
        },
        async destroy(n) {
          onDestroy(Number(n));
          await worker.query({ name: "released", text: released, values: [n] });
        },
      },
    });
    return async (n) => {
      const running = new Promise<void>((resolve) => waiting.set(n, resolve));
      await commit(host, "acquire", [n]);
      await running;
      waiting.delete(n);
      await commit(host, "destroy", [n, output]);
      return String(n);
    };
  },
  destroyed: "select from leases where run = $1 and status = 'released'",
  unfinished: "select from graphile_worker._private_jobs",
  endState: `select (select count(*) from runs where status = 'succeeded' and output = $1) runs,
    (select count(*) from leases where status = 'released' and ref is not null) destroyed`,
});

export const tunedWhole: Workload = byHand(inOneStatement);

export const plainWhole: Workload = byHand(statementByStatement);
