import { arg, channelOf, field, type Key, type Statement } from "./statement.ts";

/** A stretch of a stream: its bytes in base64, or the key of the object that has them. */
export interface Chunk {
  readonly start: number;
  readonly length: number;
  readonly body: string | null;
  readonly key: string | null;
}

const owned = `(tenant, kind, id) = (${field("tenant")}, ${field("kind")}, ${field("id")})`;

/**
 * Adds all of the chunks or none. Each must start where its stream was seen to end, so a repeat or a rival is a unique
 * violation. Those who watch the entity are told.
 */
export const addChunks: Statement<Key & { chunks: readonly (Chunk & { name: string })[] }, null> = {
  sql: (s) => `
    with added as (
      insert into ${s}.chunks
      select ${field("tenant")}, ${field("kind")}, ${field("id")}, name, start, length, decode(body, 'base64'), key
      from jsonb_to_recordset(${arg}->'chunks') c(name text, start bigint, length integer, body text, key text)
      returning key
    ), named as (
      delete from ${s}.loose_objects where key = any (array(select key from added))
    )
    select 'null' as out, pg_notify(${channelOf(s)}, 'grown ' || json_build_array(tenant, kind, id))::text
    from ${s}.entities where ${owned} and watched`,
};

/** The length of each of these streams. */
export const streamEnds: Statement<Key & { names: readonly string[] }, number[]> = {
  sql: (s) => `
    select json_agg(coalesce((
      select start + length from ${s}.chunks where ${owned} and name = wanted order by start desc limit 1
    ), 0) order by place)::text as out
    from jsonb_array_elements_text(${arg}->'names') with ordinality w(wanted, place)`,
};

/** In order, the first chunks that hold any of a stream's bytes from `from` up to `to`. */
export const readChunks: Statement<Key & { name: string; from: number; to: number; limit: number }, Chunk[]> = {
  sql: (s) => `
    select coalesce(json_agg(c order by start), '[]')::text as out from (
      select start, length, encode(body, 'base64') as body, key from ${s}.chunks
      where ${owned} and name = ${field("name")} and start < ${field("to")}::bigint and start + length > ${field("from")}::bigint
        and start >= (
          select coalesce(max(start), 0) from ${s}.chunks
          where ${owned} and name = ${field("name")} and start <= ${field("from")}::bigint)
      order by start limit ${field("limit")}::integer
    ) c`,
};

/** One stream, or all whose names sort before this. */
export type StreamChoice = { readonly only: string } | { readonly before: string };

/** Deletes an entity's streams, or a choice of them. */
export const dropStreams: Statement<Key | (Key & StreamChoice), null> = {
  sql: (s) => `
    delete from ${s}.chunks
    where ${owned} and name = coalesce(${field("only")}, name) and coalesce(name < ${field("before")}, true)`,
};

/** Notes objects before they are put, so that a crash cannot leak them. */
export const expectObjects: Statement<{ tenant: string; keys: readonly string[]; withinMs: number }, null> = {
  sql: (s) => `
    insert into ${s}.loose_objects
    select key, ${field("tenant")}, ${s}.now_ms() + ${field("withinMs")}::bigint from jsonb_array_elements_text(${arg}->'keys') key`,
};

export const dueObjects: Statement<{ limit: number }, { key: string; tenant: string }[]> = {
  sql: (s) => `
    select coalesce(json_agg(o), '[]')::text as out from (
      select key, tenant from ${s}.loose_objects where due_ms <= (select ${s}.now_ms()) limit ${field("limit")}::integer
    ) o`,
};

export const forgetObjects: Statement<{ keys: readonly string[] }, null> = {
  sql: (s) =>
    `delete from ${s}.loose_objects where key = any (array(select jsonb_array_elements_text(${arg}->'keys')))`,
};

export const streamNames: Statement<Key, string[]> = {
  sql: (s) =>
    `select coalesce(json_agg(name order by name), '[]')::text as out from ${s}.chunks where ${owned} and start = 0`,
};
