import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { SqlClient } from "effect/sql/SqlClient";
import { type MoorlineError, refusal } from "../errors.ts";
import type { Transaction } from "../sql/transaction.ts";
import { adapterOf } from "./adapter.ts";

/**
 * For `@effect/sql-pg`: yield it inside `sql.withTransaction`. It is an Effect because the client is a pool, and only
 * the fiber knows which of its connections holds the transaction.
 */
export function fromEffectSql(sql: Pick<SqlClient, "transactionService">): Effect.Effect<Transaction, MoorlineError> {
  return Effect.flatMap(
    Effect.serviceOption(sql.transactionService),
    Option.match({
      onNone: () =>
        Effect.fail(refusal("invalid_input", "there is no transaction; use fromEffectSql inside sql.withTransaction")),
      onSome: ([connection]) =>
        Effect.succeed(adapterOf(connection, (text, json) => connection.execute(text, [json], undefined))),
    }),
  );
}
