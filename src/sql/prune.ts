import { field, type Statement, sameKey } from "./statement.ts";

/**
 * Deletes one batch of old history, each entity with its journal and payloads. What is still pending, pinned, or a
 * task with runs left, has its age reset instead. Receipts are never deleted: they answer replays.
 */
export const prune: Statement<{ olderThanMs: number; limit: number }, number> = {
  sql: (s) => `
    with old as materialized (
      select tenant, kind, id from ${s}.entities
      where history_ms < (select ${s}.now_ms()) - ${field("olderThanMs")}::bigint
      order by history_ms limit ${field("limit")}::integer for update skip locked
    ), judged as materialized (
      select o.*, (
        (select true from ${s}.schedule c where ${sameKey("c", "o")})
        or (select true from ${s}.entities p
          where o.kind = 'run' and (p.tenant, p.pins) = (o.tenant, o.id) and p.history_ms is null limit 1)
        or (select true from ${s}.entities m
          where o.kind = 'task' and (m.tenant, m.task) = (o.tenant, o.id) and m.kind <> 'task'
            and (m.tenant, m.kind, m.id) not in (select * from old) limit 1)
      ) is true as needed from old o
    ), spared as (
      update ${s}.entities e set history_ms = ${s}.now_ms() from judged j where ${sameKey("e", "j")} and j.needed
    ), gone as (
      delete from ${s}.entities e using judged j where ${sameKey("e", "j")} and not j.needed returning e.tenant, e.kind, e.id
    ), journal_gone as (
      delete from ${s}.journal j using gone g where ${sameKey("j", "g")}
    ), payloads_gone as (
      delete from ${s}.payloads p using gone g where ${sameKey("p", "g")}
    )
    select count(*)::text as out from gone`,
};
