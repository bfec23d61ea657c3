import type { Transaction } from "../api/transaction.ts";
import { adapterOf, requireTransaction } from "./adapter.ts";

type PostgresJsConnection = { unsafe(text: string, parameters: string[]): PromiseLike<readonly object[]> } & (
  | { readonly savepoint: unknown }
  | { readonly release: unknown }
);

/** For postgres.js: what `sql.begin` or `savepoint` passes to its callback, or a reserved connection after `begin`. */
export function fromPostgresJs(sql: PostgresJsConnection): Transaction {
  requireTransaction(
    sql && ("savepoint" in sql || "release" in sql),
    "give fromPostgresJs what sql.begin passes to its callback",
  );
  return adapterOf(sql, (text, json) => sql.unsafe(text, [json]));
}
