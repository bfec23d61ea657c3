import { randomUUID } from "node:crypto";
import type { Transaction } from "../sql/transaction.ts";
import { adapterOf, requireTransaction } from "./adapter.ts";

/** What Kysely's `CompiledQuery.raw` makes. */
interface RawQuery {
  readonly sql: string;
  readonly parameters: readonly unknown[];
  readonly query: { readonly kind: "RawNode"; readonly sqlFragments: readonly string[]; readonly parameters: [] };
  readonly queryId: { readonly queryId: string };
}

interface KyselyTransaction {
  readonly isTransaction: true;
  readonly executeQuery: (query: RawQuery) => PromiseLike<{ readonly rows: readonly unknown[] }>;
  readonly withoutPlugins?: () => Pick<KyselyTransaction, "executeQuery">;
}

/** For Kysely: what `db.transaction().execute` passes to its callback, or what `startTransaction` gives. */
export function fromKysely(trx: KyselyTransaction): Transaction {
  requireTransaction(trx?.isTransaction, "give fromKysely what db.transaction().execute passes to its callback");
  return adapterOf(trx, async (sql, json) => {
    // A plugin that parses results would also parse whatever looks like JSON inside them.
    const { rows } = await (trx.withoutPlugins?.() ?? trx).executeQuery({
      sql,
      parameters: [json],
      query: { kind: "RawNode", sqlFragments: [sql], parameters: [] },
      queryId: { queryId: randomUUID() },
    });
    return rows as readonly object[];
  });
}
