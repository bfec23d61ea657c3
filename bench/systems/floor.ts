// The least that Postgres can be asked to do: one update to claim a batch and one to record it, in two lanes.
// It has no timers, and survives nothing.
import pg from "pg";
import { hostOf, record, settled } from "./leases.ts";
import type { System } from "./system.ts";

const claim = {
  name: "claim",
  text: `update leases set status = 'claimed' where id = any(array(
    select id from leases where status = 'pending' order by id limit 500 for update skip locked)) returning id`,
};

export const floor: System = {
  async connect(_, pool) {
    const host = await hostOf(pool, {
      add: (client) => client.query("notify work"),
      addAt: () => Promise.reject(new Error("the floor has no timers")),
      addAll: () => pool.query("notify work"),
      close: () => Promise.resolve(),
    });
    await pool.query("create index if not exists pending on leases (id) where status = 'pending'");
    return host;
  },
  async start({ url }, call) {
    const pool = new pg.Pool({ connectionString: url });
    const lane = async () => {
      for (let full = true; full; ) {
        const leases = (await pool.query<{ id: number }>(claim)).rows.map(({ id }) => id);
        if (leases.length > 0) await record(pool, leases, await Promise.all(leases.map((lease) => call(lease))));
        full = leases.length === 500;
      }
    };
    const listener = await pool.connect();
    listener.on("notification", () => void lane());
    await listener.query("listen work");
    const lanes = Promise.all([lane(), lane()]);
    return async () => {
      await lanes;
      listener.release();
      await pool.end();
    };
  },
  unfinished: "select from leases where status <> 'released'",
  settled,
};
