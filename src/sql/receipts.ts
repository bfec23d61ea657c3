import type { Statement } from "./statement.ts";
import { arg } from "./statement.ts";

/** A receipt answers the replay of a keyed command. It is filed under a task, and never changes. */
export interface Receipt {
  readonly tenant: string;
  readonly task: string;
  readonly key: string;
  readonly answer: string;
}

/** The answer under each key, in order. */
export const readReceipts: Statement<readonly Omit<Receipt, "answer">[], (string | null)[]> = {
  sql: (s) => `
    select json_agg((
      select answer from ${s}.receipts where (tenant, task, key) = (w->>'tenant', w->>'task', w->>'key')
    ) order by place)::text as out from jsonb_array_elements(${arg}) with ordinality wanted(w, place)`,
};
