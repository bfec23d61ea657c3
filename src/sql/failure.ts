import { type ErrorCode, MoorlineError } from "../errors.ts";

/** An error and what it wraps, from the outside in. Every client wraps Postgres's own error in its own way. */
function chain(error: unknown): Record<string, unknown>[] {
  const links: Record<string, unknown>[] = [];
  for (let link = error; typeof link === "object" && link !== null && links.length < 8; ) {
    const { reason, cause } = link as Record<string, unknown>;
    links.push(link as Record<string, unknown>);
    link = typeof reason === "object" ? reason : cause;
  }
  return links;
}

const codeMatching = (error: unknown, pattern: RegExp) =>
  chain(error)
    .map(({ code }) => String(code))
    .find((code) => pattern.test(code));

/** With none, the server was not reached. */
export const sqlStateOf = (error: unknown): string | undefined => codeMatching(error, /^(\d|[FHPX])[0-9A-Z]{4}$/);

/** The SQLSTATE with which a standby, or a server that is set to be read-only, refuses a write. */
export const readOnlyState = "25006";

export const uniqueViolationState = "23505";

/** The server answered a request for TLS with no. The wire driver has no code for that. */
export const refusesTls = (error: unknown): boolean =>
  chain(error).some(({ message }) => message === "PgConnection: Server refused TLS");

/** The two sides could not agree on TLS. A certificate that we do not accept has another code. */
export const failsHandshake = (error: unknown): boolean => codeMatching(error, /^ERR_SSL_/) !== undefined;

function codeOf(sqlState: string | undefined, said: readonly string[]): ErrorCode {
  if (sqlState === undefined || /^(08|53|57P0|25P03|25006)/.test(sqlState)) return "database_unavailable";
  // A lock timeout that fires just as its lock is granted can come out as a plain cancellation. Only its words tell
  // that from a statement timeout, which would most likely strike again.
  if (sqlState === "57014")
    return said.some((words) => words.includes("statement timeout")) ? "database_error" : "transaction_conflict";
  return ["40001", "40P01", "55P03"].includes(sqlState) ? "transaction_conflict" : "database_error";
}

/** Node's codes for a certificate that it will not accept, and the way out of each. */
const certificateAdvice: readonly (readonly [RegExp, string])[] = [
  [/^ERR_TLS_CERT_ALTNAME/, "connect by a name that it holds, or use sslmode=verify-ca with sslrootcert"],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID|REVOKED)/, "have it renewed, and check this machine's clock"],
  [
    /^(?!ERR_SSL).*(CERT|UNABLE_TO_|INVALID_CA)/,
    "download its authority's certificate from your provider and add sslrootcert=FILE to the URL, or use sslmode=no-verify to encrypt without checking",
  ],
];

function whyUnavailable(cause: unknown, detail: string): string {
  const [, advice] = certificateAdvice.find(([pattern]) => codeMatching(cause, pattern)) ?? [];
  if (advice) return `the database's TLS certificate was not accepted (${detail.split(";")[0]}); ${advice}`;
  if (refusesTls(cause))
    return "the database does not offer TLS, and the URL, a PG variable or databaseTls asks for it; turn it on there, or use sslmode=disable";
  if (sqlStateOf(cause) === readOnlyState)
    return `the database is a standby or read-only (${detail}); wait for the failover to end, or use the primary's URL`;
  return `the database cannot be reached (${detail}); check its URL, and that it is running`;
}

/** Turns any client's error into ours, by its SQLSTATE. */
export function databaseFailure(cause: unknown): MoorlineError {
  const said = chain(cause).flatMap(({ message }) => (typeof message === "string" && message !== "" ? message : []));
  const [detail = ""] = (said.at(-1) ?? "no answer").split("\n");
  const code = codeOf(sqlStateOf(cause), said);
  const lacksPassword = said.includes("PgConnection: No password configured");
  const message = lacksPassword
    ? "the database asks for a password; give one in the URL, PGPASSWORD, ~/.pgpass or databasePassword"
    : code === "database_unavailable"
      ? whyUnavailable(cause, detail)
      : code === "transaction_conflict"
        ? `the transaction conflicted with another (${detail}); run it again`
        : `the database refused (${detail})`;
  return new MoorlineError({ code, message, cause });
}
