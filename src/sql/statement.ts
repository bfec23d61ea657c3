import type * as Effect from "effect/Effect";
import type { MoorlineError } from "../errors.ts";

/**
 * Every statement takes one JSON value as text, and answers with one as text in its first column. So it means
 * the same through any client, whatever that client does to arrays, numbers, JSON or column names.
 */
export interface Statement<Input, Output> {
  readonly sql: (schema: string) => string;
  /** Never set. It only carries the types. */
  readonly types?: (input: Input) => Output;
}

export type Run = <Input, Output>(
  statement: Statement<Input, Output>,
  input: Input,
) => Effect.Effect<Output, MoorlineError>;

/** The statement's input, as `jsonb`. */
export const arg = "($1::text::jsonb)";

/** A text field of the statement's input. */
export function field(name: string): string {
  return `(${arg}->>'${name}')`;
}

/** The channel that a schema's nodes listen on, which has the schema's name. */
export function channelOf(schema: string): string {
  return `'${schema.replaceAll('"', "")}'`;
}

/**
 * A statement on the hot path, kept in the database as a function. Its plan is then cached on every connection, the
 * host's and a pooler's too, and stays on the indexes even if it was made while the tables were empty.
 * To keep it there, a routine joins no table: it looks rows up one by one in `lateral` subqueries, locks them, and
 * changes them by `ctid` in its next statement, whose snapshot sees the versions that were locked.
 * A routine that has been released never changes: a new one, under a new name, comes with a migration.
 */
export interface Routine<Input, Output> extends Statement<Input, Output> {
  readonly create: (schema: string) => string[];
}

export function routine<Input, Output>(
  name: string,
  body: (schema: string) => string,
  { argument = "jsonb", needs }: { argument?: "json" | "jsonb"; needs?: (schema: string) => string } = {},
): Routine<Input, Output> {
  return {
    sql: (s) => `select ${s}.${name}($1::text::${argument})::text as out`,
    create: (s) => [
      ...(needs ? [needs(s)] : []),
      `create function ${s}.${name}(arg ${argument}) returns json language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set plan_cache_mode = force_generic_plan set jit = off
as $routine$${body(s)}$routine$`,
    ],
  };
}

/**
 * A routine that commits before it answers. Otherwise a long answer to a node that has frozen would block in the
 * socket, with the transaction open and its rows locked against every other node.
 */
export function committingRoutine<Input, Output>(
  name: string,
  body: (schema: string) => string,
): Routine<Input, Output> {
  return {
    sql: (s) => `call ${s}.${name}_and_commit(${arg}, null)`,
    create: (s) => [
      ...routine(name, body).create(s),
      `create procedure ${s}.${name}_and_commit(arg jsonb, inout answer text) language plpgsql
as $routine$ begin answer := ${s}.${name}(arg); commit; end $routine$`,
    ],
  };
}

/** Names a row of `entities` or `schedule`. */
export interface Key {
  readonly tenant: string;
  readonly kind: string;
  readonly id: string;
}

export function sameKey(a: string, b: string): string {
  return `(${a}.tenant, ${a}.kind, ${a}.id) = (${b}.tenant, ${b}.kind, ${b}.id)`;
}
