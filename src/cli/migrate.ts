import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { migrate, migrationStatements, schemaVersion, storedVersion } from "../sql/migrate.ts";
import { type Failure, misuse, toFailure } from "./failure.ts";
import { attempt, type Invocation } from "./invocation.ts";
import { type Given, loadConfig } from "./serve/config.ts";
import { connect } from "./serve/database.ts";
import { reachEmbedded } from "./serve/embedded.ts";
import { write } from "./terminal.ts";

/** Migrates, or prints the SQL that would. */
export const migrateSchema: (
  flags: Given & { readonly print: boolean },
  cli: Invocation,
) => Effect.Effect<void, Failure, Scope.Scope> = Effect.fnUntraced(function* (flags, cli) {
  if (cli.url !== undefined) return yield* misuse("--url: migrate works on the database itself; pass --database-url");
  const config = yield* loadConfig(flags, cli.home);
  const { databaseUrl, schema = "moorline" } = config;

  if (flags.print) {
    const from = databaseUrl === undefined ? 0 : yield* storedVersion((yield* connect(config, databaseUrl)).run);
    const statements = migrationStatements(`"${schema}"`, from);
    const sql = statements.length === 0 ? "-- Up to date.\n" : `${["begin", ...statements, "commit"].join(";\n\n")};\n`;
    const result = { schema, from, to: Math.max(from, schemaVersion), sql };
    return yield* attempt<unknown>(() => (cli.json ? cli.print(result) : write(sql)));
  }

  const from = yield* migrate(yield* connect(config, databaseUrl ?? (yield* reachEmbedded(cli.dataDir))));
  const to = Math.max(from, schemaVersion);
  const said = from === to ? `is up to date, at version ${to}` : `went from version ${from} to ${to}`;
  yield* attempt(() => cli.print({ schema, from, to }, `The schema ${schema} ${said}.`));
}, Effect.mapError(toFailure));
