import type { Transaction } from "../sql/transaction.ts";
import { adapterOf, requireTransaction } from "./adapter.ts";
import { type PostgresJs, untransformed } from "./postgres-js.ts";

interface DrizzleTransaction {
  readonly rollback: unknown;
  readonly _: {
    readonly session: {
      prepareQuery(
        query: { sql: string; params: unknown[] },
        fields: undefined,
        name: undefined,
        arrayMode: false,
      ): { execute(): PromiseLike<unknown> };
    };
  };
}

/** For Drizzle, over node-postgres or postgres.js: what `db.transaction` passes to its callback. */
export function fromDrizzle(tx: DrizzleTransaction): Transaction {
  requireTransaction(tx?.rollback, "give fromDrizzle what db.transaction passes to its callback");
  // `tx.execute` takes parameters only through Drizzle's own template tag, which would have to be imported.
  return adapterOf(tx, async (sql, json) => {
    const { client } = tx._.session as { readonly client?: Partial<PostgresJs> };
    if (client?.unsafe !== undefined) return untransformed(client as PostgresJs, sql, json);
    const prepared = tx._.session.prepareQuery({ sql, params: [json] }, undefined, undefined, false);
    const result = (await prepared.execute()) as object[] | { rows: object[] };
    return Array.isArray(result) ? result : result.rows;
  });
}
