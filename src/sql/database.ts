import * as PgClient from "@effect/sql-pg/PgClient";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Reactivity from "effect/reactivity/Reactivity";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { pacing } from "../limits.ts";
import { databaseFailure } from "./failure.ts";
import type { Run } from "./statement.ts";

type Query = (text: string, json: string) => Effect.Effect<readonly object[], unknown>;

/** Runs statements through any client. A statement that returns no row answers null. */
export function runner(schema: string, query: Query): Run {
  return (statement, input) =>
    Effect.mapBoth(query(statement.sql(schema), JSON.stringify(input)), {
      onFailure: databaseFailure,
      onSuccess: ([row]) => JSON.parse(Object.values(row ?? {})[0] ?? "null"),
    });
}

interface OwnTransaction {
  readonly run: Run;
  readonly exec: (sql: string) => Effect.Effect<void, MoorlineError>;
}

const connection = {
  applicationName: "moorline",
  connectTimeout: "5 seconds",
  keepAlive: "30 seconds",
  prepare: false,
} as const;

const make = Effect.gen(function* () {
  const config = yield* Config;
  const schema = `"${config.schema}"`;
  const client = yield* PgClient.make({
    ...connection,
    url: Redacted.make(config.databaseUrl),
    maxConnections: config.poolSize,
    idleTimeout: "10 minutes",
    acquireTimeout: pacing.statementMs,
    maxMessageSize: 2 ** 28,
  }).pipe(Effect.mapError(databaseFailure));

  const run = runner(schema, (text, json) =>
    Effect.timeout(client.unsafe<object>(text, [json]).withoutTransform, pacing.statementMs),
  );

  const transaction = <A, E>(body: (transaction: OwnTransaction) => Effect.Effect<A, E>) =>
    Effect.gen(function* () {
      const reserved = yield* Effect.mapError(client.reserve, databaseFailure);
      const exec = (sql: string) =>
        reserved
          .executeUnprepared(sql, [], undefined)
          .pipe(Effect.timeout(pacing.statementMs), Effect.mapError(databaseFailure), Effect.asVoid);
      yield* Effect.addFinalizer((exit) => (Exit.isSuccess(exit) ? Effect.void : Effect.ignore(exec("rollback"))));
      yield* exec("begin isolation level read committed");
      const value = yield* body({
        run: runner(schema, (text, json) =>
          Effect.timeout(reserved.executeUnprepared(text, [json], undefined), pacing.statementMs),
        ),
        exec,
      });
      yield* Effect.mapError(exec("commit"), (error) =>
        error.code === "database_unavailable"
          ? refusal("outcome_unknown", "the database did not answer a commit, which may or may not have happened")
          : error,
      );
      return value;
    }).pipe(Effect.scoped);

  const listen = Effect.gen(function* () {
    const listener = yield* PgClient.makeClient({ ...connection, url: Redacted.make(config.listenUrl) });
    return yield* listener.listen(config.schema);
  }).pipe(Effect.provide(Reactivity.layer), Effect.timeout(pacing.statementMs), Effect.mapError(databaseFailure));

  return { schema, run, transaction, listen };
});

/** Moorline's own connections. Nothing is prepared or set for a session, so it works behind a transaction pooler. */
export class Database extends Context.Service<
  Database,
  {
    /** Quoted, for use in SQL. */
    readonly schema: string;
    readonly run: Run;
    /** Fails with `outcome_unknown` when the commit goes unanswered. */
    readonly transaction: <A, E>(
      body: (own: OwnTransaction) => Effect.Effect<A, E>,
    ) => Effect.Effect<A, E | MoorlineError>;
    /** Listens on a connection outside the pool, and returns once Postgres has confirmed. */
    readonly listen: Effect.Effect<Effect.Success<ReturnType<PgClient.PgClient["listen"]>>, MoorlineError, Scope.Scope>;
  }
>()("moorline/Database") {
  static readonly layer: Layer.Layer<Database, MoorlineError, Config> = Layer.effect(Database, make).pipe(
    Layer.provide(Reactivity.layer),
  );
}
