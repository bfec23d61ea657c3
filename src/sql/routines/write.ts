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
  /** The positions, counted from one, of the rows that were written. */
  readonly accepted: number[] | null;
  readonly xid: string;
  readonly now: number;
}

/**
 * The only statement that changes an entity. A row is written only if its version is the expected one, its fence
 * holds, and the database's clock has reached the step's time. It never waits: a row locked by another is left out.
 * A claim that is not the writer's own is never touched, because its actor sets the next due time as it lets go.
 * Nor is a row that is parked or backing off, unless what it has pending has changed.
 */
export const write: Routine<WriteInput, Written> = routine(
  "write_entities",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  followed boolean := exists (select from ${s}.settings where name >= 'follower/' and name < 'follower0');
  accepted integer[];
  hints text[];
begin
  with input as materialized (
    select * from rows from (jsonb_to_recordset(arg->'rows') as (
      tenant text collate "C", kind text collate "C", id text collate "C", expected integer, version integer,
      at bigint, status text, stuck boolean, since bigint, history boolean, task text, lookup text, pins text,
      format integer, snapshot jsonb, journal jsonb, due bigint, lane text collate "C", queued bigint, poke boolean,
      epoch bigint, keep boolean, doubt text, strikes integer
    )) with ordinality
  ), admitted as materialized (
    select i.*, e.ctid as entity_row, coalesce(e.watched, false) as watched,
      c.kind is not null as scheduled, c.node, c.epoch as claimed_epoch, c.due_ms, c.lane as old_lane, c.cause
    from input i
    left join lateral (
      select e.ctid, e.watched from ${s}.entities e
      where ${sameKey("e", "i")} and e.version = i.expected for update skip locked
    ) e on true
    left join lateral (select * from ${s}.schedule c where ${sameKey("c", "i")} and i.expected > 0) c on true
    where (e.ctid is not null or i.expected = 0) and (i.epoch is null or (i.at <= now_ms and exists (
      select from ${s}.schedule f where ${sameKey("f", "i")} and f.epoch = i.epoch for update skip locked)))
  ), updated as (
    update ${s}.entities e set
      version = a.version, status = a.status, stuck = a.stuck, since_ms = a.since, snapshot = a.snapshot,
      created_ms = case when a.expected = 0 then a.at else e.created_ms end,
      history_ms = case when a.history then a.at end, task = a.task, lookup = a.lookup, pins = a.pins
    from admitted a where ${sameKey("e", "a")} and a.entity_row is not null
    returning a.ordinality
  ), inserted as (
    insert into ${s}.entities (
      tenant, kind, id, version, status, stuck, created_ms, since_ms, history_ms, task, lookup, pins, snapshot)
    select tenant, kind, id, version, status, stuck, at, since, case when history then at end, task, lookup, pins,
      snapshot
    from admitted where entity_row is null
    on conflict do nothing
    returning tenant, kind, id
  ), journalled as (
    insert into ${s}.journal (tenant, kind, id, version, at_ms, state, event)
    select a.tenant, a.kind, a.id, j.version, j.at, j.state, j.event
    from admitted a, jsonb_to_recordset(a.journal) j(version integer, at bigint, state text, event jsonb)
    on conflict do nothing
  ), free as (
    select * from admitted where (epoch is null and node is null) or not keep
  ), unscheduled as (
    delete from ${s}.schedule c using free a
    where ${sameKey("c", "a")} and a.scheduled and a.due is null and a.lane is null
  ), scheduled as (
    insert into ${s}.schedule as c (tenant, kind, id, format, due_ms, lane, queued_ms, doubt, strikes)
    select tenant, kind, id, format, due, lane, queued, doubt, 0
    from free where not scheduled and (due is not null or lane is not null)
    on conflict do nothing
  ), rescheduled as (
    update ${s}.schedule c set
      format = a.format, due_ms = a.due, lane = a.lane, queued_ms = a.queued, node = null, epoch = null, cause = null,
      doubt = case when a.epoch is null then c.doubt else a.doubt end, strikes = coalesce(a.strikes, c.strikes)
    from free a where ${sameKey("c", "a")} and a.scheduled and (a.due is not null or a.lane is not null)
      and (a.epoch is not null or a.cause is null or a.poke)
  ), progressed as (
    update ${s}.schedule c set doubt = a.doubt, strikes = a.strikes, cause = null
    from admitted a where ${sameKey("c", "a")} and a.keep and (c.doubt, c.strikes) is distinct from (a.doubt, a.strikes)
  )
  select
    array(
      select ordinality from updated
      union all select a.ordinality from inserted n join admitted a on ${sameKey("n", "a")}),
    array(
      select 'work' from free
      where (arg->>'notify')::boolean and (cause is null or poke)
        and (due < coalesce(due_ms, due + 1) or lane <> coalesce(old_lane, ''))
      union select 'poke ' || claimed_epoch from admitted where poke and epoch is null and node is not null
      union select 'change ' || json_build_array(tenant, kind, id, status) from admitted where watched or followed)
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
    join ${s}.payloads p on (p.tenant, p.kind, p.id, p.name) = (c.tenant, c.kind, c.source, c.name);
  end if;
  if arg ? 'receipts' then
    insert into ${s}.receipts select * from jsonb_populate_recordset(null::${s}.receipts, arg->'receipts');
  end if;

  return json_build_object('accepted', accepted, 'xid', pg_current_xact_id()::text, 'now', ${s}.now_ms());
end`,
);
