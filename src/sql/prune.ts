import { arg, field, type Statement, sameKey } from "./statement.ts";

interface Batch {
  readonly olderThanMs: number;
  readonly limit: number;
}

/**
 * Deletes one batch of old history, each entity with its journal and payloads. What is still pending, is pinned, or
 * leads others that are left has its age reset instead. Receipts are never deleted: they answer replays.
 */
export const prune: Statement<Batch & { readonly leaders: readonly string[] }, { pruned: number; examined: number }> = {
  sql: (s) => `
    with old as materialized (
      select tenant, kind, id from ${s}.entities
      where history_ms < (select ${s}.now_ms()) - ${field("olderThanMs")}::bigint
      order by history_ms limit ${field("limit")}::integer for update skip locked
    ), weighed as materialized (
      select o.*, (
        (select true from ${s}.schedule c where ${sameKey("c", "o")})
        or (select true from ${s}.entities p
          where (p.tenant, p.pins) = (o.tenant, o.id) and p.history_ms is null limit 1)
      ) is true as needed from old o
    ), judged as materialized (
      select o.tenant, o.kind, o.id, o.needed or (
        select true from ${s}.entities m
        where ${arg}->'leaders' ? o.kind and (m.tenant, m.task) = (o.tenant, o.id) and m.kind <> o.kind
          and (m.tenant, m.kind, m.id) not in (select tenant, kind, id from weighed where not needed) limit 1
      ) is true as needed from weighed o
    ), spared as (
      update ${s}.entities e set history_ms = ${s}.now_ms() from judged j where ${sameKey("e", "j")} and j.needed
    ), gone as (
      delete from ${s}.entities e using judged j where ${sameKey("e", "j")} and not j.needed returning e.tenant, e.kind, e.id
    ), journal_gone as (
      delete from ${s}.journal j using gone g where ${sameKey("j", "g")}
    ), payloads_gone as (
      delete from ${s}.payloads p using gone g where ${sameKey("p", "g")}
    )
    select json_build_object('pruned', count(*), 'examined', (select count(*) from old))::text as out from gone`,
};

/** Deletes one batch of old journal entries, those of living entities among them. */
export const pruneJournals: Statement<Batch, number> = {
  sql: (s) => `
    with gone as (
      delete from ${s}.journal where ctid = any (array(
        select ctid from ${s}.journal where at_ms < (select ${s}.now_ms()) - ${field("olderThanMs")}::bigint
        order by at_ms limit ${field("limit")}::integer for update skip locked))
      returning 1
    )
    select count(*)::text as out from gone`,
};

/** The time of the oldest thing that will be pruned one day. */
export const oldestRecord: Statement<null, number | null> = {
  sql: (s) => `
    select to_json(least((select min(history_ms) from ${s}.entities), (select min(at_ms) from ${s}.journal)))::text as out,
      ${arg}`,
};
