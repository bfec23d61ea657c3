import type { Transaction } from "../sql/transaction.ts";
import { adapterOf, requireTransaction } from "./adapter.ts";

/** Any postgres.js client. */
export interface PostgresJs {
  unsafe(text: string, parameters: string[]): PromiseLike<readonly object[]> & { transform?(on: false): unknown };
}

type PostgresJsConnection = PostgresJs & ({ readonly savepoint: unknown } | { readonly release: unknown });

/** Runs a statement with the client's transforms turned off, where its version allows that. */
export function untransformed(sql: PostgresJs, text: string, json: string): PromiseLike<readonly object[]> {
  const query = sql.unsafe(text, [json]);
  query.transform?.(false);
  return query;
}

/** For postgres.js: what `sql.begin` or `savepoint` passes to its callback, or a reserved connection after `begin`. */
export function fromPostgresJs(sql: PostgresJsConnection): Transaction {
  requireTransaction(
    sql && ("savepoint" in sql || "release" in sql),
    "give fromPostgresJs what sql.begin passes to its callback",
  );
  return adapterOf(sql, (text, json) => untransformed(sql, text, json));
}
