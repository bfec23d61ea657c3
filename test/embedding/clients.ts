import * as PgClient from "@effect/sql-pg/PgClient";
import { sql as drizzleSql } from "drizzle-orm";
import { drizzle as drizzleOverPg } from "drizzle-orm/node-postgres";
import type { PgDatabase, PgQueryResultHKT } from "drizzle-orm/pg-core";
import { drizzle as drizzleOverPostgresJs } from "drizzle-orm/postgres-js";
import * as Effect from "effect/Effect";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Redacted from "effect/Redacted";
import { camelToSnake, snakeToCamel } from "effect/String";
import { CamelCasePlugin, Kysely, sql as kyselySql, ParseJSONResultsPlugin, PostgresDialect } from "kysely";
import pg from "pg";
import postgres from "postgres";
import { fromEffectSql } from "../../src/effect.ts";
import { fromDrizzle, fromKysely, fromPg, fromPostgresJs, type Transaction } from "../../src/index.ts";

type Body<A> = (host: HostTransaction) => Promise<A>;

/** A host's open transaction. Throwing from a body rolls it back. */
export interface HostTransaction {
  /** Calls the adapter afresh, as a host would for each command. */
  adapt(): Promise<Transaction>;
  execute(statement: string): PromiseLike<unknown>;
  savepoint<A>(body: Body<A>): Promise<A>;
}

/** One client library, used in its own way, with whatever it has for renaming columns and parsing results turned on. */
export interface Client {
  transact<A>(body: Body<A>): Promise<A>;
  /** The mistake of giving the adapter the pool. */
  adaptPool(): Promise<unknown>;
  close(): Promise<unknown>;
}

/** For clients that leave these statements to the host. */
async function between<A>(host: HostTransaction, [open, keep, undo]: string[], body: Body<A>): Promise<A> {
  await host.execute(open!);
  try {
    const answer = await body(host);
    await host.execute(keep!);
    return answer;
  } catch (error) {
    await host.execute(undo!);
    throw error;
  }
}

function byHand(adapt: () => Transaction, execute: HostTransaction["execute"]): HostTransaction {
  const host: HostTransaction = {
    adapt: async () => adapt(),
    execute,
    savepoint: (body) => between(host, ["savepoint s", "release s", "rollback to s"], body),
  };
  return host;
}

function postgresJsAt(url: string) {
  const { hostname, username, pathname } = new URL(url);
  return postgres({
    host: decodeURIComponent(hostname),
    username,
    database: pathname.slice(1),
    transform: {
      ...postgres.pascal,
      value: {
        from: (value: unknown) => (typeof value === "string" && value.startsWith("{") ? JSON.parse(value) : value),
      },
    },
  });
}

function drizzleClient<H extends PgQueryResultHKT>(db: PgDatabase<H>, close: Client["close"]): Client {
  const hostOf = (tx: Parameters<Parameters<typeof db.transaction>[0]>[0]): HostTransaction => ({
    adapt: async () => fromDrizzle(tx),
    execute: (statement) => tx.execute(drizzleSql.raw(statement)),
    savepoint: (body) => tx.transaction((inner) => body(hostOf(inner))),
  });
  return {
    transact: (body) => db.transaction((tx) => body(hostOf(tx))),
    // @ts-expect-error A database is not a transaction.
    adaptPool: async () => fromDrizzle(db),
    close,
  };
}

export const clients: Record<string, (url: string) => Client> = {
  "node-postgres": (url) => {
    const pool = new pg.Pool({ connectionString: url });
    return {
      async transact(body) {
        const client = await pool.connect();
        const host = byHand(
          () => fromPg(client),
          (statement) => client.query(statement),
        );
        return between(host, ["begin", "commit", "rollback"], body).finally(() => client.release());
      },
      // @ts-expect-error A pool is not a transaction.
      adaptPool: async () => fromPg(pool),
      close: () => pool.end(),
    };
  },

  "postgres.js": (url) => {
    const sql = postgresJsAt(url);
    const hostOf = (tx: postgres.TransactionSql): HostTransaction => ({
      adapt: async () => fromPostgresJs(tx),
      execute: (statement) => tx.unsafe(statement),
      savepoint: <A>(body: Body<A>) => tx.savepoint((inner) => body(hostOf(inner))) as Promise<A>,
    });
    return {
      transact: <A>(body: Body<A>) => sql.begin((tx) => body(hostOf(tx))) as Promise<A>,
      // @ts-expect-error A pool is not a transaction.
      adaptPool: async () => fromPostgresJs(sql),
      close: () => sql.end(),
    };
  },

  "Drizzle over node-postgres": (url) => {
    const db = drizzleOverPg({ connection: url, casing: "snake_case" });
    return drizzleClient(db, () => db.$client.end());
  },

  "Drizzle over postgres.js": (url) => {
    const db = drizzleOverPostgresJs({ client: postgresJsAt(url), casing: "snake_case" });
    return drizzleClient(db, () => db.$client.end());
  },

  Kysely: (url) => {
    const dialect = new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) });
    const db = new Kysely<{ notes: { text: string } }>({
      dialect,
      plugins: [new ParseJSONResultsPlugin(), new CamelCasePlugin()],
    });
    return {
      transact: (body) =>
        db.transaction().execute((trx) =>
          body(
            byHand(
              () => fromKysely(trx),
              (statement) => kyselySql.raw(statement).execute(trx),
            ),
          ),
        ),
      // @ts-expect-error A database is not a transaction.
      adaptPool: async () => fromKysely(db),
      close: () => db.destroy(),
    };
  },

  "@effect/sql-pg": (url) => {
    const runtime = ManagedRuntime.make(
      PgClient.layer({
        url: Redacted.make(url),
        transformResultNames: snakeToCamel,
        transformQueryNames: camelToSnake,
      }),
    );
    const within = <A>(sql: PgClient.PgClient, body: Body<A>): Effect.Effect<A, unknown> =>
      sql.withTransaction(
        Effect.gen(function* () {
          const run = Effect.runPromiseWith(yield* Effect.context());
          const host: HostTransaction = {
            adapt: () => run(fromEffectSql(sql)),
            execute: (statement) => run(sql.unsafe(statement)),
            savepoint: (inner) => run(within(sql, inner)),
          };
          return yield* Effect.tryPromise({ try: () => body(host), catch: (error) => error });
        }),
      );
    return {
      transact: (body) => runtime.runPromise(PgClient.PgClient.use((sql) => within(sql, body))),
      adaptPool: () => runtime.runPromise(PgClient.PgClient.use(fromEffectSql)),
      close: () => runtime.dispose(),
    };
  },
};
