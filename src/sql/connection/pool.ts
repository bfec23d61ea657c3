import type { PgConnection } from "@effect/sql-pg/PgConnection";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Latch from "effect/Latch";
import * as Pool from "effect/Pool";
import type * as Scope from "effect/Scope";
import { MoorlineError, refusal } from "../../errors.ts";
import { pacing } from "../../limits.ts";
import { databaseFailure, readOnlyState, sqlStateOf } from "../failure.ts";
import { open, type Role, type Session } from "./open.ts";
import type { Target } from "./target.ts";

/** Runs a statement on one connection, and gives its rows. */
export type Send = (text: string, parameters: readonly string[]) => Effect.Effect<readonly object[], MoorlineError>;

/** Connections that follow the primary through a failover. */
export interface Connections {
  /** Lends a connection until the scope closes. */
  readonly borrow: Effect.Effect<Send, MoorlineError, Scope.Scope>;
  /** The same for a transaction. If that is still open at the end, the connection is closed. */
  readonly reserve: Effect.Effect<Send, MoorlineError, Scope.Scope>;
  /** What the server was when it last answered a new connection or refused a write. */
  readonly role: () => Role;
  /** Gives a wait for the next change of role, after which a connection may be to the wrong server. */
  readonly nextChange: () => Effect.Effect<void>;
}

/** What to tell an operator whose database takes no writes. */
export const roleProblems: Readonly<Record<Exclude<Role, "primary">, string>> = {
  standby: "the database is a standby",
  "read-only": "the database is read-only",
};

const awaitingPrimary = () =>
  refusal("database_unavailable", `${roleProblems.standby}; wait for the failover to end, or use the primary's URL`);

export const makeConnections: (target: Target, size: number) => Effect.Effect<Connections, never, Scope.Scope> =
  Effect.fnUntraced(function* (target, size) {
    const fork = Effect.runForkWith(yield* Effect.context<never>());
    const sessions = new Set<Session>();
    const seen = new Set<Role>();
    const unwritable = Latch.makeUnsafe();
    let role: Role = "primary";
    let change = Deferred.makeUnsafe<void>();

    const learn = (found: Role) => {
      seen.add(found);
      if (found === "primary") unwritable.closeUnsafe();
      else unwritable.openUnsafe();
      const flipped = (found === "primary") !== (role === "primary");
      role = found;
      if (!flipped) return;
      const past = change;
      change = Deferred.makeUnsafe();
      Deferred.doneUnsafe(past, Exit.void);
    };
    const drop = (session: Session) => void fork(Pool.invalidate(pool, session));

    const connect = open(target).pipe(
      Effect.tap((session) => Effect.sync(() => learn(session.role))),
      // Settings that have worked are not at fault. A token has run out, or a new server is still being set up.
      Effect.mapError((error) =>
        seen.size === 0 || error.retryable
          ? error
          : new MoorlineError({ code: "database_unavailable", message: error.message, cause: error.cause }),
      ),
    );

    const acquire = Effect.gen(function* () {
      const session = yield* connect;
      // A standby may lack what we wrote a moment ago. Only a process that has never met the primary may read there.
      if (session.role === "standby" && seen.has("primary")) return yield* awaitingPrimary();
      sessions.add(session);
      session.socket.once("close", () => drop(session));
      yield* Effect.addFinalizer(() => Effect.sync(() => sessions.delete(session)));
      if (session.role !== "primary") setTimeout(drop, pacing.readOnlyMs, session).unref();
      return session;
    });
    const pool: Pool.Pool<Session, MoorlineError> = yield* Pool.makeWithTTL({
      acquire,
      min: 0,
      max: size,
      timeToLive: pacing.idleConnectionMs,
      timeToLiveStrategy: "usage",
    });

    // An idle process opens no connection, and its health would stay degraded after the failover.
    const recheck = Effect.andThen(Effect.sleep(pacing.readOnlyMs), Effect.ignore(Effect.scoped(connect)));
    yield* Effect.forkScoped(Effect.forever(Effect.andThen(unwritable.await, recheck)));

    const judge = (session: Session, { code, cause }: MoorlineError) => {
      if (code === "database_unavailable") drop(session);
      if (sqlStateOf(cause) !== readOnlyState || session.role !== "primary") return;
      // The server has been demoted under us, and each of its other connections would fail a write in turn.
      [...sessions].forEach(drop);
      learn("read-only");
    };
    const sendOn =
      (session: Session, connection: PgConnection): Send =>
      (text, parameters) =>
        connection.query(text, parameters).pipe(
          Effect.onInterrupt(() => Effect.sync(() => drop(session))),
          Effect.timeout(pacing.statementMs),
          Effect.mapBoth({ onFailure: databaseFailure, onSuccess: ({ rows }) => rows }),
          Effect.tapError((error) => Effect.sync(() => judge(session, error))),
        );

    const get = Effect.timeoutOrElse(Pool.get(pool), {
      duration: pacing.statementMs,
      orElse: () => databaseFailure(new Error("no connection came free in time")),
    });
    return {
      borrow: Effect.map(get, (session) => sendOn(session, session.connection)),
      reserve: Effect.flatMap(get, (session) => Effect.map(session.connection.pin, (own) => sendOn(session, own))),
      role: () => role,
      nextChange: () => Deferred.await(change),
    };
  });
