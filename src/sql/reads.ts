import { pacing } from "../limits.ts";
import type { EntityRow } from "./routines/lock.ts";
import { arg, field, type Key, type Statement, sameKey } from "./statement.ts";

interface ScheduleRow {
  readonly due: number | null;
  readonly lane: string | null;
  readonly queued: number | null;
  readonly epoch: number | null;
  readonly strikes: number;
  readonly cause: string | null;
}

export interface FullRow extends EntityRow {
  readonly status: string;
  readonly created: number;
  readonly schedule: ScheduleRow | null;
}

/** What is true of the whole database as some rows are read. */
export interface Circumstances {
  readonly now: number;
  /** The lanes in which some node is making a call. Looked for only if one of the rows has waited long in a lane. */
  readonly busyLanes: readonly (string | null)[] | null;
}

/** Claims expire within minutes, which keeps this to the near end of the index. */
const busyLanes = (s: string) => `(
  select json_agg(distinct b.snapshot#>>'{pending,call,params,lane}') from ${s}.schedule claimed cross join lateral (
    select snapshot from ${s}.entities b where ${sameKey("b", "claimed")} limit 1
  ) b where claimed.node is not null and claimed.due_ms > (select ${s}.now_ms())
    and claimed.due_ms < (select ${s}.now_ms()) + 900000)`;

export const readBusyLanes: Statement<null, Circumstances["busyLanes"]> = {
  sql: (s) => `select coalesce(${busyLanes(s)}::text, 'null') as out, ${arg}`,
};

export interface Rows extends Circumstances {
  readonly rows: FullRow[];
}

/** Answers with the entities that `picked` selects, each with its schedule row, in the order given. */
export function withSchedules(s: string, picked: string, order = "e.id"): string {
  return `
    select json_build_object('now', ${s}.now_ms(), 'rows', coalesce(json_agg(json_build_object(
      'kind', e.kind, 'id', e.id, 'version', e.version, 'status', e.status, 'created', e.created_ms,
      'since', e.since_ms, 'snapshot', e.snapshot,
      'schedule', to_json(c)
    ) order by ${order}), '[]'), 'busyLanes', case
      when min(c.queued) filter (where c.lane is not null) < ${s}.now_ms() - ${pacing.overdueMs} then ${busyLanes(s)} end
    )::text as out
    from (${picked}) e left join lateral (
      select due_ms as due, lane, queued_ms as queued, epoch, strikes, cause from ${s}.schedule c
      where ${sameKey("c", "e")} limit 1
    ) c on true where e.version > 0`;
}

const isKey = `(tenant, kind, id) = (${field("tenant")}, ${field("kind")}, ${field("id")})`;

/** The transactions that have written entities and not yet ended. Reads no table of ours. */
export const openWriters: Statement<null, string[]> = {
  sql: (s) => `
    select to_json(array(
      select virtualtransaction from pg_locks
      where relation = '${s}.entities'::regclass and mode = 'RowExclusiveLock'
        and database = (select oid from pg_database where datname = current_database())))::text as out, ${arg}`,
};

export const dropPlaceholder: Statement<Key, null> = {
  sql: (s) => `delete from ${s}.entities where ${isKey} and version = 0`,
};

/** The ids filed under a lookup key, the most recently changed first. */
export const lookUp: Statement<{ tenant: string; kind: string; key: string; limit: number }, string[]> = {
  sql: (s) => `
    select to_json(array(
      select id from ${s}.entities
      where (tenant, kind, lookup) = (${field("tenant")}, ${field("kind")}, ${field("key")})
      order by since_ms desc limit ${field("limit")}::integer))::text as out`,
};

export const readPayload: Statement<Key & { name: string }, unknown> = {
  sql: (s) => `select body as out from ${s}.payloads where ${isKey} and name = ${field("name")}`,
};

interface JournalRow {
  readonly version: number;
  readonly at: number;
  readonly state: string;
  readonly event: { readonly type: string };
}

/** A page of an entity's journal, the newest entry first. */
export const readJournal: Statement<Key & { before: number | null; limit: number }, JournalRow[]> = {
  sql: (s) => `
    select coalesce(json_agg(j), '[]')::text as out from (
      select version, at_ms as at, state, event from ${s}.journal
      where ${isKey} and version < coalesce(${field("before")}::integer, 2147483647)
      order by version desc limit ${field("limit")}::integer) j`,
};

/** One payload of each of several entities, in order. One that has none is left out. */
export const readPayloads: Statement<
  { tenant: string; kind: string; ids: readonly string[]; name: string },
  unknown[]
> = {
  sql: (s) => `
    select coalesce('[' || string_agg(p.body, ',' order by place) || ']', '[]') as out
    from jsonb_array_elements_text(${arg}->'ids') with ordinality wanted(id, place) cross join lateral (
      select body from ${s}.payloads where (tenant, kind, id, name) = (${field("tenant")}, ${field("kind")}, wanted.id, ${field("name")}) limit 1
    ) p`,
};
