import type { Notification } from "@effect/sql-pg/PgConnection";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { pacing } from "../limits.ts";
import { open } from "./connection/open.ts";
import { makeConnections, roleProblems } from "./connection/pool.ts";
import { databaseFailure, sqlStateOf } from "./failure.ts";
import type { Run } from "./statement.ts";

type Query<E> = (text: string, json: string) => Effect.Effect<readonly object[], E>;

/** A statement that returns no row answers null. */
function runThrough(schema: string, query: Query<MoorlineError>): Run {
  return (statement, input) =>
    Effect.map(query(statement.sql(schema), JSON.stringify(input)), ([row]) =>
      JSON.parse(Object.values(row ?? {})[0] ?? "null"),
    );
}

/** Runs statements through any client. */
export function runner(schema: string, query: Query<unknown>): Run {
  return runThrough(schema, (text, json) => Effect.mapError(query(text, json), databaseFailure));
}

interface OwnTransaction {
  readonly run: Run;
  readonly exec: (sql: string) => Effect.Effect<void, MoorlineError>;
}

const unanswered = () =>
  refusal("outcome_unknown", "the database did not answer a commit, which may or may not have happened");

const make = Effect.gen(function* () {
  const config = yield* Config;
  const schema = `"${config.schema}"`;
  const connections = yield* makeConnections(config.database, config.poolSize);

  const running = (onSendFailure: (error: MoorlineError) => MoorlineError) =>
    runThrough(schema, (text, json) =>
      Effect.flatMap(connections.borrow, (send) => Effect.mapError(send(text, [json]), onSendFailure)).pipe(
        Effect.scoped,
        Effect.withSpan(
          "sql.execute",
          { kind: "client", attributes: { "db.query.text": text } },
          { captureStackTrace: false },
        ),
      ),
    );
  const run = running((error) => error);
  // A server that names what is wrong has rolled back, unless that is the end of the connection.
  const runAndCommit = running((error) =>
    error.code === "database_unavailable" && /^(08|57P|$)/.test(sqlStateOf(error.cause) ?? "") ? unanswered() : error,
  );

  const transaction = <A, E>(body: (transaction: OwnTransaction) => Effect.Effect<A, E>) =>
    Effect.gen(function* () {
      const send = yield* connections.reserve;
      const exec = (sql: string) => Effect.asVoid(send(sql, []));
      yield* Effect.addFinalizer((exit) => (Exit.isSuccess(exit) ? Effect.void : Effect.ignore(exec("rollback"))));
      yield* exec("begin isolation level read committed");
      const value = yield* body({ run: runThrough(schema, (text, json) => send(text, [json])), exec });
      yield* Effect.mapError(exec("commit"), (error) => (error.code === "database_unavailable" ? unanswered() : error));
      return value;
    }).pipe(Effect.scoped);

  const listen = Effect.gen(function* () {
    const changed = connections.nextChange();
    const { connection } = yield* open(config.listener);
    const listening = Effect.timeout(connection.listen(config.schema), pacing.statementMs);
    const source = yield* Effect.mapError(listening, databaseFailure);
    const heard = yield* Queue.unbounded<Notification, MoorlineError>();
    yield* Effect.flatMap(Queue.takeAll(source), (batch) => Queue.offerAll(heard, batch)).pipe(
      Effect.forever,
      Effect.mapError(databaseFailure),
      // A server that has been demoted still lets us listen, and says nothing.
      Effect.raceFirst(Effect.andThen(changed, refusal("database_unavailable", "the primary has changed"))),
      Effect.catchCause((cause) => Queue.failCause(heard, cause)),
      Effect.forkScoped,
    );
    return heard;
  });

  const whyUnwritable = () => {
    const role = connections.role();
    return role === "primary" ? null : roleProblems[role];
  };

  return { schema, run, runAndCommit, transaction, listen, whyUnwritable };
});

/** Moorline's own connections. Nothing is prepared or set for a session, so it works behind a transaction pooler. */
export class Database extends Context.Service<
  Database,
  {
    /** Quoted, for use in SQL. */
    readonly schema: string;
    readonly run: Run;
    /** The same, but it fails with `outcome_unknown` if the statement was sent and may have committed. */
    readonly runAndCommit: Run;
    /** Fails with `outcome_unknown` when the commit goes unanswered. */
    readonly transaction: <A, E>(
      body: (own: OwnTransaction) => Effect.Effect<A, E>,
    ) => Effect.Effect<A, E | MoorlineError>;
    /** Listens on a connection outside the pool, and returns once Postgres has confirmed. A failover fails the queue. */
    readonly listen: Effect.Effect<Queue.Dequeue<Notification, MoorlineError>, MoorlineError, Scope.Scope>;
    /** Says so if the server was last seen to be a standby, or read-only. */
    readonly whyUnwritable: () => string | null;
  }
>()("moorline/Database") {
  static readonly layer: Layer.Layer<Database, MoorlineError, Config> = Layer.effect(Database, make);
}
