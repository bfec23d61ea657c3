import type { Transaction } from "../sql/transaction.ts";
import { adapterOf, requireTransaction } from "./adapter.ts";

interface PgClient {
  query(text: string, values: string[]): PromiseLike<{ readonly rows: readonly object[] }>;
  /** A client has this, and a pool does not. */
  readonly escapeLiteral: unknown;
}

/** For node-postgres: the client on which you sent `begin`. */
export function fromPg(client: PgClient): Transaction {
  requireTransaction(client?.escapeLiteral, "give fromPg the client on which you sent begin");
  return adapterOf(client, async (text, json) => (await client.query(text, [json])).rows);
}
