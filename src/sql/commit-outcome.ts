import type { Committed } from "./commit-rows.ts";
import { field, type Key, type Statement } from "./statement.ts";

/**
 * What became of a transaction whose COMMIT went unanswered. After a crash, the id of one that left no trace may be
 * given out again, so a commit counts only if the entity that it wrote has reached the version that it wrote.
 */
export const commitOutcome: Statement<Key & { xid: string; version: number }, "committed" | "aborted" | "in progress"> =
  {
    sql: (s) => `
    select to_json(case
      when ${field("xid")}::xid8 >= pg_current_xact_id() then 'aborted'
      when pg_xact_status(${field("xid")}::xid8) <> 'committed' then pg_xact_status(${field("xid")}::xid8)
      when not pg_visible_in_snapshot(${field("xid")}::xid8, pg_current_snapshot()) then 'in progress'
      when exists (
        select from ${s}.entities
        where (tenant, kind, id) = (${field("tenant")}, ${field("kind")}, ${field("id")})
          and version >= ${field("version")}::integer
      ) then 'committed'
      else 'aborted' end)::text as out`,
  };

/**
 * The answer to a shared commit that went unanswered, or null if it did not happen. It waits for a commit that is
 * still under way, and keeps one that has yet to arrive from ever happening.
 */
export const sharedOutcome: Statement<{ name: string; serial: number }, Committed | null> = {
  sql: (s) => `
    insert into ${s}.commits as c (writer, serial, at_ms) values (${field("name")}, ${field("serial")}::bigint, ${s}.now_ms())
    on conflict (writer) do update set serial = excluded.serial, at_ms = excluded.at_ms,
      answer = case when c.serial = excluded.serial then c.answer end
    returning coalesce(answer::text, 'null') as out`,
};
