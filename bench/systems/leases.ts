// The table that a host keeps for itself when all it has is a queue.
import type pg from "pg";
import type { Host } from "./system.ts";

export const settled = "select count(*) from leases where status = 'released'";

export const numbers = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);

/** A queue, as its host uses it. */
interface Queue {
  add(client: pg.PoolClient, lease: number): Promise<unknown>;
  addAt(lease: number, at: Date): Promise<unknown>;
  addAll(leases: number[]): Promise<unknown>;
  close(): Promise<unknown>;
}

export async function hostOf(pool: pg.Pool, queue: Queue): Promise<Host> {
  await pool.query("create table if not exists leases (id integer primary key, status text not null, result text)");
  const insert = (leases: number[], status: string) =>
    pool.query("insert into leases select unnest($1::integer[]), $2", [leases, status]);
  return {
    async begin(lease) {
      await insert([lease], "active");
      return async (client) => {
        await client.query("update leases set status = 'pending' where id = $1", [lease]);
        await queue.add(client, lease);
      };
    },
    schedule: (lease, at) => insert([lease], "waiting").then(() => queue.addAt(lease, at)),
    seed: (count) => insert(numbers(count), "pending").then(() => queue.addAll(numbers(count))),
    close: () => queue.close(),
  };
}

/** Records results, in one statement. */
export function record(pool: pg.Pool, leases: number[], results: string[]): Promise<unknown> {
  return pool.query({
    name: "record",
    text: `update leases set status = 'released', result = r.result
      from unnest($1::integer[], $2::text[]) r(id, result) where leases.id = r.id`,
    values: [leases, results],
  });
}
