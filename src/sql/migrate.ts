import * as Effect from "effect/Effect";
import { type MoorlineError, refusal } from "../errors.ts";
import type { Database } from "./database.ts";
import { migrations } from "./migrations/index.ts";
import { arg, type Run, type Statement } from "./statement.ts";

const hasSchema: Statement<null, boolean> = {
  sql: (s) => `select to_json(exists (
    select from pg_tables where quote_ident(schemaname) = quote_ident(trim('"' from '${s}')) and tablename = 'migrations'
  ))::text as out, ${arg}`,
};

const applied: Statement<null, { version: number; usableFrom: number }> = {
  sql: (s) => `select json_build_object('version', max(version), 'usableFrom', max(usable_from))::text as out, ${arg}
    from ${s}.migrations`,
};

/** The version of the schema that this code was written for. */
export const schemaVersion: number = migrations.length;

/** The version that the database has, or 0. Fails if this code is too old to use it. */
export const storedVersion: (run: Run) => Effect.Effect<number, MoorlineError> = Effect.fnUntraced(function* (run) {
  if (!(yield* run(hasSchema, null))) return 0;
  const { version, usableFrom } = yield* run(applied, null);
  if (usableFrom <= schemaVersion) return version;
  const versions = `the database's schema is version ${version}, and this Moorline knows only version ${schemaVersion}`;
  return yield* refusal("schema_mismatch", `${versions}; upgrade Moorline`);
});

/** The statements that bring a schema from version `from` up to date. */
export function migrationStatements(schema: string, from: number): string[] {
  const ground = [
    // `if not exists` would ask for the right to create schemas even when this one is there.
    `do $$ begin if to_regnamespace('${schema}') is null then create schema ${schema}; end if; end $$`,
    `create table ${schema}.migrations (version integer primary key, usable_from integer not null)`,
  ];
  const steps = migrations.map(({ statements, usableFrom }, index) => [
    ...statements(schema),
    `insert into ${schema}.migrations values (${index + 1}, ${usableFrom})`,
  ]);
  return [...(from === 0 ? ground : []), ...steps.slice(from).flat()];
}

const takeTurns: Statement<null, null> = {
  sql: (s) => `select 'null' as out, ${arg}, pg_advisory_xact_lock(hashtext('moorline ${s}'))::text`,
};

/** Brings the schema up to date in one transaction, and returns the version that it had. Any number of nodes may. */
export const migrate: (database: Database["Service"]) => Effect.Effect<number, MoorlineError> = Effect.fnUntraced(
  function* (database) {
    const found = yield* storedVersion(database.run);
    if (found >= schemaVersion) return found;
    return yield* database.transaction(
      Effect.fnUntraced(function* ({ run, exec }) {
        yield* run(takeTurns, null);
        const from = yield* storedVersion(run);
        yield* Effect.forEach(migrationStatements(database.schema, from), exec, { discard: true });
        return from;
      }),
    );
  },
);

export const requireSchema: (run: Run) => Effect.Effect<void, MoorlineError> = Effect.fnUntraced(function* (run) {
  const version = yield* storedVersion(run);
  if (version >= schemaVersion) return;
  const versions = `the database's schema is version ${version}, and this Moorline needs version ${schemaVersion}`;
  return yield* refusal("schema_mismatch", `${versions}; run "moorline migrate"`);
});
