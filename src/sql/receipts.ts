import { field, type Statement } from "./statement.ts";

/** A receipt answers the replay of a keyed command. Its task is locked while it is read or stored. */
interface ReceiptKey {
  readonly tenant: string;
  readonly task: string;
  readonly key: string;
}

const key = `${field("tenant")}, ${field("task")}, ${field("key")}`;

export const readReceipt: Statement<ReceiptKey, string | null> = {
  sql: (s) => `select to_json(answer)::text as out from ${s}.receipts where (tenant, task, key) = (${key})`,
};

export const storeReceipt: Statement<ReceiptKey & { readonly answer: string }, null> = {
  sql: (s) => `insert into ${s}.receipts (tenant, task, key, answer) values (${key}, ${field("answer")})`,
};
