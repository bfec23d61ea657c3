import { committingRoutine, type Key, type Routine, sameKey } from "../statement.ts";

interface Renewed {
  readonly now: number;
  /** The claims that are still the node's. One whose row was locked is not renewed, and is tried again next time. */
  readonly held: { epoch: number; version: number; renewed: boolean }[] | null;
}

/** Renews all of a node's claims. It returns each entity's version, so a command reaches its actor even unannounced. */
export const renew: Routine<{ ttlMs: number; claims: readonly (Key & { epoch: number })[] }, Renewed> =
  committingRoutine(
    "renew_claims",
    (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  locked tid[];
  held json;
begin
  select array_agg(free.ctid), json_agg(json_build_object('epoch', i.epoch, 'version', e.version, 'renewed', free.ctid is not null))
  into locked, held
  from jsonb_to_recordset(arg->'claims') i(tenant text collate "C", kind text collate "C", id text collate "C", epoch bigint)
  cross join lateral (select from ${s}.schedule c where ${sameKey("c", "i")} and c.epoch = i.epoch limit 1) ours
  cross join lateral (select version from ${s}.entities e where ${sameKey("e", "i")} limit 1) e
  left join lateral (
    select c.ctid from ${s}.schedule c where ${sameKey("c", "i")} and c.epoch = i.epoch for update skip locked
  ) free on true;

  update ${s}.schedule set due_ms = now_ms + (arg->>'ttlMs')::bigint where ctid = any (locked);

  return json_build_object('now', now_ms, 'held', held);
end`,
  );
