import { connect, type Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import * as PgConnection from "@effect/sql-pg/PgConnection";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Redacted from "effect/Redacted";
import * as Scope from "effect/Scope";
import { classAndCode } from "../../causes.ts";
import { type MoorlineError, refusal } from "../../errors.ts";
import { pacing } from "../../limits.ts";
import { databaseFailure, failsHandshake, refusesTls, sqlStateOf } from "../failure.ts";
import { Unusable } from "./parameters.ts";
import { type Endpoint, isSocket, socketPath, type Target } from "./target.ts";

/** What a server was to us when we connected. One that is `read-only` is no standby, but was set to refuse writes. */
export type Role = "primary" | "standby" | "read-only";

/** One open connection. */
export interface Session {
  readonly connection: PgConnection.PgConnection;
  readonly role: Role;
  /** The driver tells only its own pool that a connection has died, so we watch the socket. */
  readonly socket: Socket;
}

type Opening<A> = Effect.Effect<A, MoorlineError, Scope.Scope>;

const askRole = `select case when pg_is_in_recovery() then 'standby'
  when current_setting('transaction_read_only')::boolean then 'read-only' else 'primary' end as role`;

/** What the host's function threw is left out, since it may quote a key. */
function passwordFor({ askPassword, user }: Target, { host, port, password }: Endpoint): Opening<string | undefined> {
  if (askPassword === undefined) return Effect.sync(password);
  const failed = (how: string) => refusal("database_unavailable", `the databasePassword function ${how}`);
  return Effect.tryPromise({
    try: async (signal) => askPassword({ host, port, user, signal }),
    catch: (thrown) => failed(`failed (${Object.values(classAndCode(thrown)).join(", ")})`),
  }).pipe(
    Effect.timeoutOrElse({ duration: pacing.statementMs, orElse: () => failed("did not answer") }),
    Effect.filterOrFail(
      (answer) => typeof answer === "string",
      () => failed("gave no string"),
    ),
  );
}

/** The driver makes its TLS context inside an event handler, where a wrong key would end the process. */
function loadTls({ host }: Endpoint, read: () => ConnectionOptions): Opening<ConnectionOptions> {
  return Effect.try({
    try: () => {
      const options = read();
      return { host, secureContext: process.getBuiltinModule("node:tls").createSecureContext(options), ...options };
    },
    catch: (thrown) => {
      const { errorCode = "no code" } = classAndCode(thrown);
      const advice = "check the certificate, its key and the key's password";
      const unusable = `the database's TLS settings cannot be used (${errorCode}); ${advice}`;
      return refusal("invalid_options", thrown instanceof Unusable ? thrown.message : unusable);
    },
  });
}

function dial({ address, port }: Endpoint): Socket {
  return isSocket(address)
    ? connect(socketPath(address, port))
    : connect({ host: address, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: pacing.keepAliveMs });
}

const logIn = Effect.fnUntraced(function* (
  target: Target,
  endpoint: Endpoint,
  password: string | undefined,
  ssl: ConnectionOptions | false,
) {
  let socket: Socket | undefined;
  const connection = yield* PgConnection.make({
    host: endpoint.host,
    // It is called again for each request to cancel a statement.
    stream: () => (socket ? dial(endpoint) : (socket = dial(endpoint))),
    ssl,
    username: target.user,
    password: password === undefined ? undefined : Redacted.make(password),
    database: target.database,
    applicationName: target.applicationName,
    startupOptions: target.startupOptions,
    connectTimeout: target.connectMs,
    prepare: false,
    maxMessageSize: 2 ** 28,
  });
  const { rows } = yield* Effect.timeout(connection.query(askRole), pacing.statementMs);
  return { connection, role: rows[0]?.role as Role, socket: socket as Socket };
}, Effect.mapError(databaseFailure));

/** A server that offers TLS may still let us in only without it, by its `pg_hba.conf` or its ciphers. */
const isTurnedAway = ({ cause }: MoorlineError) => sqlStateOf(cause) === "28000" || failsHandshake(cause);

const openAt = Effect.fnUntraced(function* (target: Target, endpoint: Endpoint) {
  const password = yield* passwordFor(target, endpoint);
  const plain = logIn(target, endpoint, password, false);
  if (endpoint.tls === null) return yield* plain;
  const secure = logIn(target, endpoint, password, yield* loadTls(endpoint, endpoint.tls.options));
  if (endpoint.tls.required) return yield* secure;
  return yield* Effect.catch(secure, (first) => {
    if (refusesTls(first.cause)) return plain;
    return isTurnedAway(first) ? Effect.mapError(plain, (second) => (isTurnedAway(second) ? first : second)) : first;
  });
});

/** Connects to the first of a target's servers that takes writes, or failing that to the first that answers. */
export const open: (target: Target) => Opening<Session> = Effect.fnUntraced(function* (target) {
  const scope = yield* Effect.scope;
  const tried = [];
  for (const endpoint of target.endpoints) {
    const own = yield* Scope.fork(scope);
    const result = yield* Effect.result(Scope.provide(openAt(target, endpoint), own));
    tried.push({ own, result, rank: result._tag === "Failure" ? 2 : Number(result.success.role !== "primary") });
    if (tried.at(-1)?.rank === 0) break;
  }
  const best = tried.reduce((one, other) => (other.rank < one.rank ? other : one));
  for (const { own } of tried) if (own !== best.own) yield* Scope.close(own, Exit.void);
  return yield* Effect.fromResult(best.result);
});
