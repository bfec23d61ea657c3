import { channelOf, type Key, type Routine, routine, sameKey } from "../statement.ts";

/** An actor's hold on the row that it writes. */
export interface Fence {
  readonly epoch: number;
  /** The actor has more to do, so the claim stays. */
  readonly keep: boolean;
  readonly doubt: string | null;
  readonly strikes: number;
}

/** A payload has its `body`, or is a copy of the one that the entity `source` has under the same name. */
export type Payload = { readonly name: string } & ({ readonly body: string } | { readonly source: string });

/** What does not apply is `undefined`, and so is not sent: Postgres spends its time on a row by the field. */
export interface WriteRow extends Key {
  /** The rows of one step stand or fall together. */
  step: number;
  /** The version that the change was made against; 0 for a new entity. */
  readonly expected: number;
  readonly version: number;
  readonly at: number;
  readonly status: string;
  readonly stuck: true | undefined;
  readonly since: number;
  readonly history: true | undefined;
  readonly task: string | undefined;
  readonly lookup: string | undefined;
  readonly pins: string | undefined;
  readonly snapshot: unknown;
  readonly journal: readonly { version: number; at: number; state: string; event: unknown }[];
  readonly format: number | undefined;
  readonly due: number | undefined;
  readonly lane: string | undefined;
  readonly queued: number | undefined;
  /** What is pending changed, so an actor that is at work on it must hear. */
  readonly poke: true | undefined;
  readonly epoch: number | undefined;
  readonly keep: true | undefined;
  readonly doubt: string | undefined;
  readonly strikes: number | undefined;
  readonly payloads?: readonly Payload[] | undefined;
}

interface Written {
  /** The steps of which nothing was written. */
  readonly refused: number[];
  readonly xid: string;
  readonly now: number;
}

const rowType = (s: string) => `create type ${s}.write_row as (
  step integer, tenant text collate "C", kind text collate "C", id text collate "C", expected integer, version integer,
  at bigint, status text, stuck boolean, since bigint, history boolean, task text, lookup text, pins text,
  snapshot json, journal json, format integer, due bigint, lane text collate "C", queued bigint, poke boolean,
  epoch bigint, keep boolean, doubt text, strikes integer, payloads json, entity_row tid, schedule_row tid)`;

/**
 * A step is admitted if each of its rows has the expected version and is locked by nobody else, its fence holds, and
 * the database's clock has reached its time. `schedule_row` is the writer's own claim, or else a row with no claim.
 */
const admit = (s: string) => `
  select
    array_agg(row(
      i.step, i.tenant, i.kind, i.id, i.expected, i.version, i.at, i.status, i.stuck, i.since, i.history, i.task,
      i.lookup, i.pins, i.snapshot, i.journal, i.format, i.due, i.lane, i.queued, i.poke, i.epoch, i.keep, i.doubt,
      i.strikes, i.payloads, e.ctid, c.ctid)::${s}.write_row),
    coalesce(array_agg(i.step) filter (where
      (e.ctid is null and i.expected > 0) or (i.epoch is not null and (c.ctid is null or i.at > now_ms))), '{}'),
    bool_and(i.epoch is null), bool_or(e.ctid is null), bool_or(i.epoch is null), bool_or(i.keep),
    bool_or(i.due is not null or i.lane is not null), bool_or(i.payloads is not null)
  into admitted, refused, is_command, some_new, some_unclaimed, some_kept, some_pending, some_payloads
  from json_populate_recordset(null::${s}.write_row, arg) i
  left join lateral (
    select e.ctid from ${s}.entities e where ${sameKey("e", "i")} and e.version = i.expected for update skip locked
  ) e on true
  left join lateral (
    select c.ctid from ${s}.schedule c
    where ${sameKey("c", "i")} and c.epoch is not distinct from i.epoch and e.ctid is not null for update
  ) c on true;

  if refused <> '{}' then
    admitted := array(select a from unnest(admitted) a where a.step <> all (refused));
  end if;`;

const storeEntities = (s: string) => `
  with updated as (
    update ${s}.entities e set
      version = a.version, status = a.status, stuck = a.stuck is true, since_ms = a.since, snapshot = a.snapshot,
      created_ms = case when a.expected = 0 then a.at else e.created_ms end,
      history_ms = case when a.history then a.at end, task = a.task, lookup = a.lookup, pins = a.pins
    from unnest(admitted) a where e.ctid = a.entity_row
    returning e.tenant, e.kind, e.id, e.status, e.watched
  )
  select array_agg('change ' || json_build_array(tenant, kind, id, status)) into hints from updated
  where watched or followed;

  if some_new then
    with inserted as (
      insert into ${s}.entities (
        tenant, kind, id, version, status, stuck, created_ms, since_ms, history_ms, task, lookup, pins, snapshot)
      select tenant, kind, id, version, status, stuck is true, at, since, case when history then at end, task, lookup,
        pins, snapshot
      from unnest(admitted) where entity_row is null
      returning tenant, kind, id, status
    )
    select hints || array_agg('change ' || json_build_array(tenant, kind, id, status)) into hints from inserted
    where followed;
  end if;

  insert into ${s}.journal (tenant, kind, id, version, at_ms, state, event)
  select a.tenant, a.kind, a.id, j.version, j.at, j.state, j.event
  from unnest(admitted) a, json_to_recordset(a.journal) j(version integer, at bigint, state text, event json);

  if some_payloads then
    insert into ${s}.payloads (tenant, kind, id, name, body)
    select a.tenant, a.kind, a.id, p.name, coalesce(p.body, original.body)
    from unnest(admitted) a cross join json_to_recordset(a.payloads) p(name text collate "C", body text, source text collate "C")
    left join lateral (
      select body from ${s}.payloads o where (o.tenant, o.kind, o.id, o.name) = (a.tenant, a.kind, p.source, p.name) limit 1
    ) original on true
    where coalesce(p.body, original.body) is not null;
  end if;`;

/**
 * A claim that is not the writer's own is never touched, because its actor sets the next due time as it lets go.
 * Nor is a row that is parked or backing off, unless what it has pending has changed. A command notifies of new work
 * here; actors do so afterwards, once for many commits.
 */
const storeSchedules = (s: string) => `
  if some_unclaimed then
    with others as materialized (
      select a.tenant, a.kind, a.id, a.format, a.due, a.lane, a.queued, a.poke, c.epoch as claim, c.cause, c.due_ms,
        c.lane as old_lane, c.kind is null as unscheduled
      from unnest(admitted) a left join lateral (
        select * from ${s}.schedule c where ${sameKey("c", "a")} and a.expected > 0 limit 1
      ) c on true
      where a.epoch is null
    ), scheduled as (
      insert into ${s}.schedule (tenant, kind, id, format, due_ms, lane, queued_ms)
      select tenant, kind, id, format, due, lane, queued from others
      where unscheduled and (due is not null or lane is not null)
      on conflict do nothing
    )
    select hints || array_agg(hint) into hints from (
      select 'work' from others
      where is_command and claim is null and (cause is null or poke)
        and (due < coalesce(due_ms, due + 1) or lane <> coalesce(old_lane, ''))
      union select 'poke ' || claim from others where poke and claim is not null
    ) h(hint);
  end if;

  if some_pending then
    update ${s}.schedule c set
      format = a.format, due_ms = a.due, lane = a.lane, queued_ms = a.queued, node = null, epoch = null, cause = null,
      doubt = case when a.epoch is null then c.doubt else a.doubt end,
      strikes = case when a.epoch is null then c.strikes else coalesce(a.strikes, 0) end
    from unnest(admitted) a
    where c.ctid = a.schedule_row and a.keep is not true and (a.due is not null or a.lane is not null)
      and (a.epoch is not null or c.cause is null or a.poke);
  end if;

  if some_kept then
    update ${s}.schedule c set doubt = a.doubt, strikes = coalesce(a.strikes, 0), cause = null
    from unnest(admitted) a
    where c.ctid = a.schedule_row and a.keep and (c.doubt, c.strikes) is distinct from (a.doubt, coalesce(a.strikes, 0));
  end if;

  delete from ${s}.schedule where ctid = any (array(
    select schedule_row from unnest(admitted) where keep is not true and due is null and lane is null));`;

/** The only statement that changes an entity. The `some_` flags spare a lone step the statements that it has no use for. */
export const write: Routine<readonly WriteRow[], Written> = routine(
  "write_entities",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  followed boolean := exists (select from ${s}.settings where name >= 'follower/' and name < 'follower0');
  admitted ${s}.write_row[];
  refused integer[];
  is_command boolean;
  some_new boolean;
  some_unclaimed boolean;
  some_kept boolean;
  some_pending boolean;
  some_payloads boolean;
  hints text[];
begin${[admit, storeEntities, storeSchedules].map((part) => part(s)).join("\n")}

  if hints is not null then
    perform pg_notify(${channelOf(s)}, hint) from unnest(hints) hint;
  end if;
  return json_build_object('refused', refused, 'xid', pg_current_xact_id()::text, 'now', ${s}.now_ms());
end`,
  // The snapshots are stored as they come, so nothing is gained by making `jsonb` of them.
  { argument: "json", needs: rowType },
);
