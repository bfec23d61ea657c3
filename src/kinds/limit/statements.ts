import { lines } from "../../machines/limit/demand.ts";
import type { LimitContext } from "../../machines/limit/protocol.ts";
import { type Rows, withSchedules } from "../../sql/reads.ts";
import { byTurn } from "../../sql/routines/claim-in-turn.ts";
import { allHeld, type Held } from "../../sql/routines/lines.ts";
import { arg, channelOf, field, type Key, type Statement, sameKey } from "../../sql/statement.ts";

/** A lease that a waiter could have: one that is kept for reuse, or a pool's spare. */
export interface Offer {
  readonly tenant: string;
  readonly id: string;
  readonly key: string;
  readonly version: number;
  readonly host: string | null;
  readonly holds: string | null;
}

/** The leases that are filed under each key, the most recently changed first. */
export const offersUnder: Statement<readonly { tenant: string; key: string; count: number }[], Offer[]> = {
  sql: (s) => `
    select coalesce(json_agg(e), '[]')::text as out
    from jsonb_to_recordset(${arg}) w(tenant text collate "C", key text collate "C", count integer) cross join lateral (
      select tenant, id, lookup as key, version, snapshot#>>'{context,host}' as host, holds from ${s}.entities
      where (tenant, kind, lookup) = (w.tenant, 'lease', w.key) order by since_ms desc limit w.count
    ) e`,
};

/** Of each group, the leases that have been idle longest. */
export const longestIdle: Statement<
  { groups: readonly { tenant: string; holds: string; count: number }[]; except: readonly string[] },
  (Key & { version: number })[]
> = {
  sql: (s) => `
    select coalesce(json_agg(e), '[]')::text as out
    from jsonb_to_recordset(${arg}->'groups') g(tenant text collate "C", holds text, count integer) cross join lateral (
      select tenant, kind, id, version from ${s}.entities
      where (tenant, kind, status) = (g.tenant, 'lease', 'retained') and status <> '' and holds = g.holds
        and not ${arg}->'except' ? id
      order by since_ms limit g.count
    ) e`,
};

/** Files drawn spares' resources under their new leases at once, so that `gc` never finds one without an owner. */
export const passResources: Statement<readonly { tenant: string; lease: string; driver: string; ref: string }[], null> =
  {
    sql: (s) => `
    insert into ${s}.resources select tenant, lease, md5(json_build_array(driver, ref)::text)
    from jsonb_to_recordset(${arg}) r(tenant text, lease text, driver text, ref text) on conflict do nothing`,
  };

const everyTenant = (s: string) => `recursive tenants(tenant) as (
      select min(tenant) from ${s}.entities
      union all
      select (select min(tenant) from ${s}.entities where tenant > t.tenant) from tenants t where t.tenant is not null)`;

/** Whether any other entity of a kind, in any tenant, is filed under a key. */
export const isAnyOtherFiled: Statement<Key & { key: string }, boolean> = {
  sql: (s) => `
    with ${everyTenant(s)}
    select to_json(exists (select from tenants t cross join lateral (
      select from ${s}.entities e where (e.tenant, e.kind, e.lookup) = (t.tenant, ${field("kind")}, ${field("key")})
        and (e.tenant, e.id) <> (${field("tenant")}, ${field("id")}) limit 1) e))::text as out`,
};

/** Sets a tenant's weight, or with null removes it, and has the nodes look at who waits. */
export const weighAndWake: Statement<{ tenant: string; weight: number | null; isChanged: boolean }, null> = {
  sql: (s) => `
    with removed as (
      delete from ${s}.weights where tenant = ${field("tenant")} and ${arg} @> '{"isChanged": true, "weight": null}'
    ), stored as (
      insert into ${s}.weights select ${field("tenant")}, ${field("weight")}::integer
      where ${arg} @> '{"isChanged": true}' and ${field("weight")} is not null
      on conflict (tenant) do update set weight = excluded.weight
    )
    select 'null' as out, pg_notify(${channelOf(s)}, 'work')::text`,
};

/** The runs and leases that were last written by a release that did not note what they hold. */
export const uncounted: Statement<null, Key[]> = {
  sql: (s) => `
    select coalesce(json_agg(e), '[]')::text as out, ${arg} from (
      select tenant, kind, id from ${s}.entities
      where history_ms is null and holds is null and kind in ('run', 'lease') and snapshot->>'format' = '1'
    ) e`,
};

export interface Standing {
  readonly limits: readonly { readonly tenant: string; readonly context: LimitContext }[];
  readonly held: readonly Held[];
}

const inForce = (s: string, tenants: string) => `(
      select coalesce(json_agg(e order by e.tenant, e.id), '[]') from ${tenants} t cross join lateral (
        select tenant, id, snapshot->'context' as context from ${s}.entities
        where (tenant, kind, status) = (t.tenant, 'limit', 'in_force') and status <> '' offset 0
      ) e)`;

/** The limits of some tenants, or with null of all, and everything that is held. */
export const readStanding: Statement<{ tenants: readonly string[] | null }, Standing> = {
  sql: (s) => `
    with ${everyTenant(s)}, asked as (
      select tenant from tenants where ${arg}->'tenants' = 'null'
      union select jsonb_array_elements_text(nullif(${arg}->'tenants', 'null')) collate "C"
    )
    select json_build_object('limits', ${inForce(s, "asked")}, 'held', ${allHeld(s)})::text as out`,
};

/** How many of its tenant's runs are ahead of one that waits for its turn. */
export const countAhead: Statement<Key & { most: number }, number> = {
  sql: (s) => `
    select count(*)::text as out from (
      select from ${s}.schedule own join ${s}.schedule c on (c.lane, c.tenant, c.kind) = ('${lines.turn}', own.tenant, own.kind)
      where (own.tenant, own.kind, own.id) = (${field("tenant")}, ${field("kind")}, ${field("id")})
        and (${byTurn}) < (own.turn, own.serial)
      limit ${field("most")}::integer
    ) ahead`,
};

/** The first of a tenant's runs that wait for their turn, in its order. */
export const listInLine: Statement<{ tenant: string; limit: number }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select e.*, k.place, k.serial from (
        select tenant, kind, id, coalesce(turn, queued_ms) as place, serial from ${s}.schedule
        where (lane, tenant, kind) = ('${lines.turn}', ${field("tenant")}, 'run')
        order by place, serial limit ${field("limit")}::integer
      ) k cross join lateral (select * from ${s}.entities e where ${sameKey("e", "k")} limit 1) e`,
      "e.place, e.serial",
    ),
};

/** Each queue that waits for permits, with its length and what its first waiter asks for. */
export const readQueues: Statement<{ tenant: string | null }, { tenant: string; count: number; params: unknown }[]> = {
  sql: (s) => `
    select coalesce(json_agg(q), '[]')::text as out from (
      select c.tenant, c.count, e.snapshot#>'{pending,call,params}' as params from (
        select tenant, kind, min(id) as id, count(*) from ${s}.schedule
        where lane = '${lines.turn}' and (${field("tenant")} is null or tenant = ${field("tenant")}) group by tenant, queue, kind
      ) c join ${s}.entities e on ${sameKey("e", "c")}
    ) q`,
};
