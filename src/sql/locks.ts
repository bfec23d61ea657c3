import type { EntityRow, LockInput } from "./routines/lock.ts";
import { arg, type Key, type Routine, routine, type Statement, sameKey } from "./statement.ts";

/** What was locked, and the moment after any wait. */
export interface Locked<Row> {
  readonly locked: { readonly now: number; readonly hooks: string[] | null; readonly rows: Row[] | null };
  readonly gates: string[] | null;
}

const withGates = (s: string, locking: string) => `
  select json_build_object('locked', ${s}.${locking}(${arg}),
    'gates', (select json_agg(substr(name, 6)) from ${s}.settings where name like 'gate/%'))::text as out`;

/** Locks entities of one rank, each after its leader. */
export const lockInOrder: Statement<LockInput, Locked<EntityRow>> = { sql: (s) => withGates(s, "lock_entities") };

/** Locks entities of any tenants, with their leaders, and waits for none: one that is locked already is left out. */
export const lockIfFree: Routine<{ keys: readonly Key[]; leader: string }, Locked<EntityRow & Key>> = {
  sql: (s) => withGates(s, "lock_if_free"),
  create: routine(
    "lock_if_free",
    (s) => `
declare
  found_rows json;
begin
  with asked as (
    select * from jsonb_to_recordset(arg->'keys') k(tenant text collate "C", kind text collate "C", id text collate "C")
  ), wanted as materialized (
    select * from asked
    union
    select a.tenant, arg->>'leader', e.task from asked a cross join lateral (
      select e.task from ${s}.entities e where ${sameKey("e", "a")} limit 1
    ) e where e.task is not null
  )
  select json_agg(l) into found_rows from wanted w cross join lateral (
    select e.tenant, e.kind, e.id, e.version, e.since_ms as since, e.snapshot from ${s}.entities e
    where ${sameKey("e", "w")} and e.version > 0 for update skip locked
  ) l;
  return json_build_object(
    'rows', found_rows, 'hooks', (select value from ${s}.settings where name = 'hooks'), 'now', ${s}.now_ms());
end`,
  ).create,
};
