import * as PgClient from "@effect/sql-pg/PgClient";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { expect, test } from "vitest";
import { freshDatabase } from "../support/database.ts";
import { query } from "../support/query.ts";

test("each fresh database is empty, and its URL suits both pg and Effect", async () => {
  const [first, second] = await Promise.all([freshDatabase(), freshDatabase()]);
  await query(first, "create table notes ()");
  const count = (url: string) =>
    PgClient.PgClient.use((sql) => sql`select count(*)::int from pg_tables where tablename = 'notes'`).pipe(
      Effect.provide(PgClient.layer({ url: Redacted.make(url) })),
      Effect.runPromise,
    );
  expect([await count(first), await count(second)]).toEqual([[{ count: 1 }], [{ count: 0 }]]);
});
