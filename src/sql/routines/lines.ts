import type { Call } from "../../machines/core/entity.ts";
import type { Key, Routine, Statement } from "../statement.ts";
import { arg, routine, sameKey } from "../statement.ts";
import { byTurn } from "./claim-in-turn.ts";

/** Held until the transaction ends. Whoever lets anything in, or changes what may be, holds it. */
const takeTheDoor = (s: string) => `pg_advisory_xact_lock(hashtext('${s}'), 0)`;

export const holdTheDoor: Statement<null, null> = {
  sql: (s) => `select 'null' as out, ${takeTheDoor(s)}::text, ${arg}`,
};

interface SurveyInput {
  readonly lanes: readonly string[];
  /** About how many waiters to read, over all queues. */
  readonly budget: number;
  readonly formats: Readonly<Record<string, number>>;
  /** Waiters to pass over, each as its tenant, kind and id. */
  readonly shunned: readonly (readonly string[])[];
  /** Where the limits are filed: in each tenant that waits, and in the one that holds what all share. */
  readonly limits: { readonly kind: string; readonly key: string; readonly shared: string };
  readonly timeouts: { readonly lockMs: number; readonly idleMs: number };
}

export interface Waiter<Params = Call["params"]> extends Key {
  readonly version: number;
  readonly turn: number;
  readonly serial: number | null;
  readonly params: Params;
}

export interface Queue<Params = Call["params"]> {
  readonly lane: string;
  readonly tenant: string;
  readonly queue: string;
  readonly weight: number;
  /** Its first few, in order. */
  readonly waiters: readonly Waiter<Params>[];
  /** There may be others behind them. */
  readonly hasMore: boolean;
}

/** How many of a tenant's entities hold the same, and since when the one that changed longest ago has. */
export interface Held {
  readonly tenant: string;
  readonly holds: string;
  readonly count: number;
  readonly since: number;
}

export interface Survey {
  readonly now: number;
  readonly queues: readonly Queue[];
  readonly limits: readonly { readonly tenant: string; readonly context: unknown }[];
  /** Counted only if there is a gate. */
  readonly held: readonly Held[];
  readonly gates: readonly string[];
}

export const allHeld = (s: string): string => `(
    select coalesce(json_agg(h), '[]') from (
      select tenant, holds, count(*), min(since_ms) as since from ${s}.entities where holds is not null group by tenant, holds
    ) h)`;

/** Takes the door, and then reads the head of each queue and what is held. It costs the same however long the queues are. */
export const survey: Routine<SurveyInput, Survey> = routine(
  "survey_lines",
  (s) => `
declare
  queues json;
  tenants text[];
  gates json;
begin
  perform set_config('lock_timeout', arg#>>'{timeouts,lockMs}', true),
    set_config('idle_in_transaction_session_timeout', arg#>>'{timeouts,idleMs}', true);
  perform ${takeTheDoor(s)};

  with recursive found(lane, tenant, queue) as (
    select c.* from jsonb_array_elements_text(arg->'lanes') l cross join lateral (
      select lane, tenant, queue from ${s}.schedule where lane = l collate "C" order by tenant, queue limit 1
    ) c
    union all
    select c.* from found f cross join lateral (
      (select lane, tenant, queue from ${s}.schedule
      where lane = f.lane and tenant = f.tenant and queue > f.queue order by queue limit 1)
      union all
      (select lane, tenant, queue from ${s}.schedule where lane = f.lane and tenant > f.tenant order by tenant, queue limit 1)
      limit 1
    ) c
  )
  select json_agg(q), array_agg(distinct q.tenant) into queues, tenants from (
    select f.lane, f.tenant, f.queue, coalesce((select weight from ${s}.weights where tenant = f.tenant), 1) as weight,
      w.waiters, w.count = f.depth as "hasMore"
    from (select *, greatest(2, (arg->>'budget')::integer / count(*) over ()) as depth from found) f cross join lateral (
      select count(*), json_agg(w order by w.turn, w.serial) as waiters from (
        select c.tenant, c.kind, c.id, c.turn, c.serial, e.version, e.snapshot#>'{pending,call,params}' as params
        from ${s}.schedule c cross join lateral (select * from ${s}.entities e where ${sameKey("e", "c")} limit 1) e
        where (c.lane, c.tenant, c.queue) = (f.lane, f.tenant, f.queue) and c.format <= (arg->'formats'->>c.kind)::integer
          and not arg->'shunned' @> jsonb_build_array(jsonb_build_array(c.tenant, c.kind, c.id))
        order by ${byTurn} limit f.depth
      ) w
    ) w where w.count > 0
  ) q;

  select json_agg(substr(name, 6)) into gates from ${s}.settings where name like 'gate/%';
  return json_build_object(
    'queues', coalesce(queues, '[]'),
    'gates', coalesce(gates, '[]'),
    'limits', (
      select coalesce(json_agg(l), '[]')
      from (select distinct unnest(tenants || (arg#>>'{limits,shared}')) collate "C" as tenant) t cross join lateral (
        select e.tenant, e.snapshot->'context' as context from ${s}.entities e
        where (e.tenant, e.kind, e.lookup) = (t.tenant, arg#>>'{limits,kind}', arg#>>'{limits,key}') offset 0
      ) l),
    'held', case when gates is not null then ${allHeld(s)} else '[]' end,
    'now', ${s}.now_ms());
end`,
);
