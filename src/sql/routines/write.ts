import { type Key, type Routine, routine, sameKey } from "../statement.ts";

/** An actor's hold on the row that it writes. */
export interface Fence {
  readonly epoch: number;
  /** The actor has more to do, so the claim stays. */
  readonly keep: boolean;
  readonly doubt: string | null;
  readonly strikes: number;
}

export interface WriteRow extends Key, Partial<Fence> {
  /** The version that the change was made against; 0 for a new entity. */
  readonly expected: number;
  readonly version: number;
  readonly at: number;
  readonly status: string;
  readonly stuck: boolean;
  readonly since: number;
  readonly history: boolean;
  readonly task: string | null;
  readonly lookup: string | null;
  readonly pins: string | null;
  readonly format: number;
  readonly snapshot: unknown;
  readonly journal: readonly { version: number; at: number; state: string; event: unknown }[];
  readonly due: number | null;
  readonly lane: string | null;
  readonly queued: number | null;
  /** What is pending changed, so an actor that is at work on it must hear. */
  readonly poke: boolean;
}

export interface WriteInput {
  readonly rows: readonly WriteRow[];
  /** The rows are one step, and stand or fall together. Otherwise each is a step of its own. */
  readonly atomic: boolean;
  /** Notify in this transaction. Actors leave it off, and notify once for many commits. */
  readonly notify: boolean;
  readonly channel: string;
  readonly payloads?: readonly (Key & { name: string; body: string })[];
  readonly copies?: readonly (Key & { name: string; source: string })[];
  readonly receipts?: readonly { tenant: string; task: string; key: string; answer: string }[];
}

export interface Written {
  /** The positions, counted from one, of the rows that were written; 0 for each new one. */
  readonly accepted: number[] | null;
  readonly xid: string;
  readonly now: number;
}

/**
 * The only statement that changes an entity. A row is written only if its version is the expected one, its fence
 * holds, and the database's clock has reached the step's time. An entity that another has locked is left out.
 * A claim that is not the writer's own is never touched, because its actor sets the next due time as it lets go.
 * Nor is a row that is parked or backing off, unless what it has pending has changed.
 */
export const write: Routine<WriteInput, Written> = routine(
  "write_entities",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  followed boolean := exists (select from ${s}.settings where name >= 'follower/' and name < 'follower0');
  entity_rows tid[];
  schedule_rows tid[];
  verdicts boolean[];
  accepted integer[];
  hints text[];
begin
  select array_agg(e.ctid), array_agg(c.ctid), array_agg(
    (e.ctid is not null or i.expected = 0) and (i.epoch is null or (c.ctid is not null and i.at <= now_ms)))
  into entity_rows, schedule_rows, verdicts
  from jsonb_to_recordset(arg->'rows') i(
    tenant text collate "C", kind text collate "C", id text collate "C", expected integer, at bigint, epoch bigint)
  left join lateral (
    select e.ctid from ${s}.entities e where ${sameKey("e", "i")} and e.version = i.expected for update skip locked
  ) e on true
  left join lateral (
    select c.ctid from ${s}.schedule c
    where ${sameKey("c", "i")} and c.epoch is not distinct from i.epoch and e.ctid is not null for update
  ) c on true;

  with admitted as materialized (
    select * from rows from (
      jsonb_to_recordset(arg->'rows') as (
        tenant text collate "C", kind text collate "C", id text collate "C", expected integer, version integer,
        at bigint, status text, stuck boolean, since bigint, history boolean, task text, lookup text, pins text,
        format integer, snapshot jsonb, journal jsonb, due bigint, lane text collate "C", queued bigint, poke boolean,
        epoch bigint, keep boolean, doubt text, strikes integer),
      unnest(entity_rows), unnest(schedule_rows), unnest(verdicts)
    ) with ordinality i(
      tenant, kind, id, expected, version, at, status, stuck, since, history, task, lookup, pins, format, snapshot,
      journal, due, lane, queued, poke, epoch, keep, doubt, strikes, entity_row, schedule_row, verdict, position)
    where verdict
  ), updated as (
    update ${s}.entities e set
      version = a.version, status = a.status, stuck = a.stuck, since_ms = a.since, snapshot = a.snapshot,
      created_ms = case when a.expected = 0 then a.at else e.created_ms end,
      history_ms = case when a.history then a.at end, task = a.task, lookup = a.lookup, pins = a.pins
    from admitted a where e.ctid = a.entity_row
    returning a.position, e.tenant, e.kind, e.id, e.status, e.watched
  ), inserted as (
    insert into ${s}.entities (
      tenant, kind, id, version, status, stuck, created_ms, since_ms, history_ms, task, lookup, pins, snapshot)
    select tenant, kind, id, version, status, stuck, at, since, case when history then at end, task, lookup, pins,
      snapshot
    from admitted where entity_row is null
    on conflict do nothing
    returning 0::bigint as position, tenant, kind, id, status, watched
  ), written as (
    select * from updated union all select * from inserted
  ), journalled as (
    insert into ${s}.journal (tenant, kind, id, version, at_ms, state, event)
    select a.tenant, a.kind, a.id, j.version, j.at, j.state, j.event
    from admitted a, jsonb_to_recordset(a.journal) j(version integer, at bigint, state text, event jsonb)
    on conflict do nothing
  ), others as materialized (
    -- The rows that are not the writer's own claims, each with its schedule as it stood.
    select a.tenant, a.kind, a.id, a.format, a.due, a.lane, a.queued, a.poke, c.epoch as claim, c.cause, c.due_ms,
      c.lane as old_lane, c.kind is null as unscheduled
    from admitted a left join lateral (
      select * from ${s}.schedule c where ${sameKey("c", "a")} and a.expected > 0 limit 1
    ) c on true
    where a.epoch is null
  ), scheduled as (
    insert into ${s}.schedule (tenant, kind, id, format, due_ms, lane, queued_ms)
    select tenant, kind, id, format, due, lane, queued from others
    where unscheduled and (due is not null or lane is not null)
    on conflict do nothing
  ), rescheduled as (
    update ${s}.schedule c set
      format = a.format, due_ms = a.due, lane = a.lane, queued_ms = a.queued, node = null, epoch = null, cause = null,
      doubt = case when a.epoch is null then c.doubt else a.doubt end, strikes = coalesce(a.strikes, c.strikes)
    from admitted a where c.ctid = a.schedule_row and a.keep is not true and (a.due is not null or a.lane is not null)
      and (a.epoch is not null or c.cause is null or a.poke)
  ), unscheduled as (
    delete from ${s}.schedule c using admitted a
    where c.ctid = a.schedule_row and a.keep is not true and a.due is null and a.lane is null
  ), progressed as (
    update ${s}.schedule c set doubt = a.doubt, strikes = a.strikes, cause = null
    from admitted a where c.ctid = a.schedule_row and a.keep and (c.doubt, c.strikes) is distinct from (a.doubt, a.strikes)
  )
  select
    array(select position from written),
    array(
      select 'work' from others
      where (arg->>'notify')::boolean and claim is null and (cause is null or poke)
        and (due < coalesce(due_ms, due + 1) or lane <> coalesce(old_lane, ''))
      union select 'poke ' || claim from others where poke and claim is not null
      union select 'change ' || json_build_array(tenant, kind, id, status) from written where watched or followed)
  into accepted, hints;

  if (arg->>'atomic')::boolean and cardinality(accepted) < jsonb_array_length(arg->'rows') then
    raise serialization_failure using message = 'an entity changed, or its claim was lost, before it was written';
  end if;
  perform pg_notify(arg->>'channel', hint) from unnest(hints) hint;

  if arg ? 'payloads' then
    insert into ${s}.payloads select * from jsonb_populate_recordset(null::${s}.payloads, arg->'payloads');
  end if;
  if arg ? 'copies' then
    insert into ${s}.payloads
    select c.tenant, c.kind, c.id, c.name, p.body
    from jsonb_to_recordset(arg->'copies') c(
      tenant text collate "C", kind text collate "C", id text, name text collate "C", source text collate "C")
    cross join lateral (
      select body from ${s}.payloads p where (p.tenant, p.kind, p.id, p.name) = (c.tenant, c.kind, c.source, c.name) limit 1
    ) p;
  end if;
  if arg ? 'receipts' then
    insert into ${s}.receipts select * from jsonb_populate_recordset(null::${s}.receipts, arg->'receipts');
  end if;

  return json_build_object('accepted', accepted, 'xid', pg_current_xact_id()::text, 'now', ${s}.now_ms());
end`,
);
