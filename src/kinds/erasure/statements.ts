import { type Rows, withSchedules } from "../../sql/reads.ts";
import { arg, field, type Key, type Statement, sameKey } from "../../sql/statement.ts";

type OfTenant = { readonly tenant: string };
type Page = Key & { readonly limit: number };

const mine = `tenant = ${field("tenant")}`;
const pastCursor = `(kind, id) > (${field("kind")}, ${field("id")}) order by kind, id limit ${field("limit")}::integer`;

/** A page of the entities that are not history, after a key. */
export const readLiving: Statement<Page, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select * from ${s}.entities where ${mine} and history_ms is null and version > 0 and ${pastCursor}`,
      "e.kind, e.id",
    ),
};

/** A page of the runs that may have left files on a machine, after a key. */
export const readOnHost: Statement<Page & { host: string }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select * from ${s}.entities
      where ${mine} and kind = 'run' and snapshot#>>'{context,host}' = ${field("host")} and ${pastCursor}`,
      "e.kind, e.id",
    ),
};

export const hostsOf: Statement<OfTenant, string[]> = {
  sql: (s) => `
    select to_json(array(
      select distinct host from ${s}.entities, lateral (select snapshot#>>'{context,host}' as host) h
      where ${mine} and kind in ('run', 'workspace') and host is not null order by host))::text as out`,
};

export const countRows: Statement<OfTenant, Record<string, number>> = {
  sql: (s) => `
    select coalesce(json_object_agg(kind, count), '{}')::text as out from (
      select kind, count(*) from ${s}.entities where ${mine} and version > 0 group by kind
      union all select 'usage', count(*) from ${s}.usage where ${mine} having count(*) > 0
    ) counted`,
};

/** Deletes a batch of entities with all that belongs to them, but for those that have changed since a time. */
export const deleteEntities: Statement<OfTenant & { before: number; limit: number }, number> = {
  sql: (s) => `
    with gone as (
      delete from ${s}.entities where ctid = any (array(
        select ctid from ${s}.entities where ${mine} and (created_ms <= ${field("before")}::bigint or history_ms is not null)
        limit ${field("limit")}::integer for update skip locked))
      returning tenant, kind, id
    ), ${["journal", "payloads", "schedule"].map((table) => `${table}_gone as (delete from ${s}.${table} t using gone g where ${sameKey("t", "g")})`).join(", ")}
    select count(*)::text as out from gone`,
};

export const sideTables = ["receipts", "usage", "weights", "chunks", "resources", "journal", "payloads"] as const;

export function deleteFrom(table: (typeof sideTables)[number]): Statement<OfTenant & { limit: number }, number> {
  return {
    sql: (s) => `
      with gone as (
        delete from ${s}.${table} where ctid = any (array(select ctid from ${s}.${table} where ${mine} limit ${field("limit")}::integer))
        returning 1
      )
      select count(*)::text as out from gone`,
  };
}

/** Drops its settings and its claims in the answers that writers keep, and makes its objects in the host's store due for deletion. */
export const letGoOfTheRest: Statement<OfTenant, null> = {
  sql: (s) => `
    with dropped as (
      delete from ${s}.settings where name like 'disabled/%' and substring(name from '^disabled/[^/]*/(.*)$') = ${field("tenant")}
    ), scrubbed as (
      update ${s}.commits set answer = (answer::jsonb || jsonb_build_object('settings', null, 'taken', (
        select jsonb_agg(claim) from jsonb_path_query(answer::jsonb, '$.taken[*]') claim where claim->>'tenant' <> ${field("tenant")})))::json
      where strpos(answer::text, btrim((${arg}->'tenant')::text, '"')) > 0
    )
    update ${s}.loose_objects set due_ms = 0 where ${mine}`,
};

export const countObjects: Statement<OfTenant, number> = {
  sql: (s) => `select count(*)::text as out from ${s}.loose_objects where ${mine}`,
};

/** Those of some erasures that exist, each with when it was over, or null if it is not. */
export const knownErasures: Statement<OfTenant & { ids: readonly string[] }, Record<string, number | null>> = {
  sql: (s) => `
    select coalesce(json_object_agg(id, history_ms), '{}')::text as out from ${s}.entities
    where ${mine} and kind = 'erasure' and ${arg}->'ids' ? id`,
};
