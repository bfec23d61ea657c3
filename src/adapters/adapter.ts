import { refusal } from "../errors.ts";
import type { Transaction } from "../sql/transaction.ts";

const adapters = new WeakMap<object, Transaction>();

/** One adapter for each client, because commands take turns by adapter. */
export function adapterOf(client: object, query: Transaction["query"]): Transaction {
  const adapter = adapters.get(client) ?? { query };
  adapters.set(client, adapter);
  return adapter;
}

/** A pool would commit each statement by itself, and the host's rollback would undo nothing. */
export function requireTransaction(isOne: unknown, advice: string): void {
  if (!isOne) throw refusal("invalid_input", `that is not a transaction; ${advice}`);
}
