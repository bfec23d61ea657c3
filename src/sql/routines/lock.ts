import { type Routine, routine } from "../statement.ts";

export interface EntityRow {
  readonly kind: string;
  readonly id: string;
  readonly version: number;
  readonly since: number;
  readonly snapshot: unknown;
}

export interface LockInput {
  readonly tenant: string;
  readonly refs: readonly { readonly kind: string; readonly id: string; readonly ensure?: boolean }[];
  /** Settings for the rest of the transaction. Never given when it is the host's. */
  readonly timeouts?: { readonly lockMs: number; readonly idleMs: number };
}

/**
 * Locks entities of one rank, each after the task whose lock it shares, and reads them. `ensure` puts a placeholder
 * where there is no row, so that two commands that would make the same entity meet on it. The time is read last,
 * after any wait.
 */
export const lock: Routine<LockInput, { now: number; hooks: string[] | null; rows: EntityRow[] | null }> = routine(
  "lock_entities",
  (s) => `
declare
  t text collate "C" := arg->>'tenant';
  found_rows json;
begin
  if arg ? 'timeouts' then
    perform set_config('lock_timeout', arg#>>'{timeouts,lockMs}', true),
      set_config('idle_in_transaction_session_timeout', arg#>>'{timeouts,idleMs}', true);
  end if;

  if arg->'refs' @> '[{"ensure": true}]' then
    insert into ${s}.entities (tenant, kind, id)
    select t, r.kind, r.id from jsonb_to_recordset(arg->'refs') r(kind text, id text, ensure boolean)
    where r.ensure order by r.kind, r.id
    on conflict do nothing;
  end if;

  with asked as (
    select * from jsonb_to_recordset(arg->'refs') r(kind text collate "C", id text collate "C")
  ), wanted as materialized (
    select * from (
      select kind, id from asked
      union
      select 'task', e.task from asked a cross join lateral (
        select e.task from ${s}.entities e where (e.tenant, e.kind, e.id) = (t, a.kind, a.id) limit 1
      ) e where e.task is not null
    ) w order by kind <> 'task', kind, id
  )
  select json_agg(l) into found_rows from wanted w cross join lateral (
    select e.kind, e.id, e.version, e.since_ms as since, e.snapshot from ${s}.entities e
    where (e.tenant, e.kind, e.id) = (t, w.kind, w.id) for update
  ) l;

  return json_build_object(
    'rows', found_rows,
    'hooks', (select value from ${s}.settings where name = 'hooks'),
    'now', ${s}.now_ms());
end`,
);
