import type { FullRow } from "../reads.ts";
import type { Key, Routine } from "../statement.ts";
import { committingRoutine, routine, sameKey } from "../statement.ts";

export interface Wanted extends Key {
  /** Also read the entity whose lock it shares. */
  readonly leader?: string | undefined;
  /** Have every later change to it announced. */
  readonly watch?: true | undefined;
}

export interface ReadRow extends FullRow {
  /** Its place in what was asked for, from 1. */
  readonly place: number;
  readonly written_by: string;
  /** Its changes are announced. A change that is in progress keeps it from being marked, since that could slip between. */
  readonly watched: boolean;
}

const body = (s: string) => `
declare
  found_rows json;
begin
  if arg @> '[{"watch": true}]' then
    -- A mark that a crash loses is made again, since its waiter then reads again.
    perform set_config('synchronous_commit', 'off', true);
    update ${s}.entities set watched = true where ctid = any (array(
      select e.ctid from jsonb_to_recordset(arg) w(tenant text collate "C", kind text collate "C", id text collate "C")
      cross join lateral (
        select e.ctid from ${s}.entities e where ${sameKey("e", "w")} and not e.watched for update skip locked
      ) e));
  end if;

  select json_agg(r) into found_rows from (
    select w.place, e.kind, e.id, e.version, e.status, e.created_ms as created, e.since_ms as since, e.snapshot, e.watched,
      e.written_by, (select to_json(c) from (
        select due_ms as due, lane, queued_ms as queued, epoch, strikes, cause from ${s}.schedule c where ${sameKey("c", "e")}
      ) c) as schedule
    from rows from (jsonb_to_recordset(arg) as (tenant text collate "C", kind text collate "C", id text collate "C", leader text collate "C"))
      with ordinality w(tenant, kind, id, leader, place)
    cross join lateral (select e.*, e.xmin as written_by from ${s}.entities e where ${sameKey("e", "w")} limit 1) own
    cross join lateral (
      select own.*
      union all
      (select e.*, e.xmin from ${s}.entities e
      where w.leader <> w.kind and (e.tenant, e.kind, e.id) = (w.tenant, w.leader, own.task) limit 1)
    ) e
    where e.version > 0
  ) r;
  return json_build_object('rows', coalesce(found_rows, '[]'), 'now', ${s}.now_ms());
end`;

type Reading = Routine<readonly Wanted[], { readonly now: number; readonly rows: ReadRow[] }>;

/** Reads entities by key, each with its schedule row. Either all that are asked for are to be watched, or none. */
export const readAndWatch: Reading = committingRoutine("read_entities", body);

/** The same with nothing to commit, so that it can be used in a transaction. */
export const readByKey: Omit<Reading, "create"> = { sql: routine("read_entities", body).sql };
