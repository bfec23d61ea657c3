import { type Key, type Routine, routine, sameKey } from "../statement.ts";

export interface Renewed {
  readonly now: number;
  /** The claims that are still the node's. One whose row was locked is not renewed, and is tried again next time. */
  readonly held: { epoch: number; version: number; renewed: boolean }[] | null;
}

/** Renews all of a node's claims. It returns each entity's version, so a command reaches its actor even unannounced. */
export const renew: Routine<{ ttlMs: number; claims: readonly (Key & { epoch: number })[] }, Renewed> = routine(
  "renew_claims",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  held json;
begin
  with input as materialized (
    select * from jsonb_to_recordset(arg->'claims') i(
      tenant text collate "C", kind text collate "C", id text collate "C", epoch bigint)
  ), free as materialized (
    select i.*, exists (
      select from ${s}.schedule c where ${sameKey("c", "i")} and c.epoch = i.epoch for update skip locked
    ) as renewed from input i
  ), renewed as (
    update ${s}.schedule c set due_ms = now_ms + (arg->>'ttlMs')::bigint
    from free i where ${sameKey("c", "i")} and i.renewed
  )
  select json_agg(json_build_object('epoch', i.epoch, 'version', e.version, 'renewed', i.renewed)) into held
  from free i
  join ${s}.schedule c on ${sameKey("c", "i")} and c.epoch = i.epoch
  join ${s}.entities e on ${sameKey("e", "i")};

  return json_build_object('now', now_ms, 'held', held);
end`,
);
