import pg from "pg";
import { PgBoss } from "pg-boss";
import { hostOf, record, settled } from "./leases.ts";
import type { System } from "./system.ts";

const queue = "settle";

export const pgboss: System = {
  async connect({ url, takeover }, pool) {
    const boss = await new PgBoss({ connectionString: url, supervise: false, schedule: false }).start();
    await boss.createQueue(queue, { notify: true, ...(takeover && { heartbeatSeconds: 10 }) });
    return hostOf(pool, {
      add: (client, lease) =>
        boss.send(queue, { lease }, { db: { executeSql: (text, values) => client.query(text, values) } }),
      addAt: (lease, startAfter) => boss.send(queue, { lease }, { startAfter }),
      addAll: (leases) =>
        boss.insert(
          queue,
          leases.map((lease) => ({ data: { lease } })),
        ),
      close: () => boss.stop(),
    });
  },
  async start({ url, takeover }, call) {
    const pool = new pg.Pool({ connectionString: url });
    const watchful = takeover && { superviseIntervalSeconds: 1, monitorIntervalSeconds: 1 };
    const boss = await new PgBoss({ connectionString: url, useListenNotify: true, ...watchful }).start();
    const lanes = { batchSize: 500, localConcurrency: 2, burstWhenBatchFull: true };
    const polling = { pollingIntervalSeconds: 0.5, notifyPollingIntervalSeconds: 0.5 };
    await boss.work<{ lease: number }>(queue, { ...lanes, ...polling }, async (jobs) => {
      const leases = jobs.map(({ data }) => data.lease);
      await record(pool, leases, await Promise.all(leases.map((lease) => call(lease))));
    });
    return () => boss.stop().then(() => pool.end());
  },
  unfinished: "select from pgboss.job where state < 'completed'",
  settled,
};
