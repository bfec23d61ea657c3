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

function codeOf(sqlState: string | undefined): ErrorCode {
  if (sqlState === undefined || /^(08|53|57P0|25P03|25006)/.test(sqlState)) return "database_unavailable";
  return ["40001", "40P01", "55P03"].includes(sqlState) ? "transaction_conflict" : "database_error";
}

/** Turns any client's error into ours, by its SQLSTATE. With none, the server was not reached. */
export function databaseFailure(cause: unknown): MoorlineError {
  const links = chain(cause);
  const sqlState = links.map(({ code }) => String(code)).find((code) => /^(\d|[FHPX])[0-9A-Z]{4}$/.test(code));
  const said = links.flatMap(({ message }) => (typeof message === "string" && message !== "" ? message : []));
  const [detail] = (said.at(-1) ?? "no answer").split("\n");
  const code = codeOf(sqlState);
  const message =
    code === "database_unavailable"
      ? `the database cannot be reached (${detail}); check its URL, and that it is running`
      : code === "transaction_conflict"
        ? `the transaction conflicted with another (${detail}); run it again`
        : `the database refused (${detail})`;
  return new MoorlineError({ code, message, cause });
}
