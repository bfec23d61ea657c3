import type { CommitRow, Committed } from "../commit-rows.ts";
import type { Routine } from "../statement.ts";
import { channelOf, routine, sameKey } from "../statement.ts";

const rowType = (s: string) => `create type ${s}.commit_row as (
  step integer, tenant text collate "C", kind text collate "C", id text collate "C", expected integer, written_by xid,
  version integer, at bigint, status text, stuck boolean, since bigint, history boolean, task text, lookup text, pins text,
  snapshot json, journal json, format integer, due bigint, lane text collate "C", queued bigint, poke boolean,
  take boolean, epoch bigint, keep boolean, doubt text, strikes integer, payloads json, queue text, turn bigint,
  holds text, frees boolean, used json, head jsonb, entity_row tid, schedule_row tid)`;

const asRead = `${sameKey("e", "i")} and e.version = i.expected and (i.written_by is null or e.xmin = i.written_by)`;

/**
 * The writer's row is locked first. Whoever asks what became of this commit then waits for it, or else has made sure
 * that it will never happen.
 */
const checkHead = (s: string) => `
  if common ? 'assumed' and not common ? 'waits' then
    -- Locked rows are skipped, but an insert waits for another's insert of the same key.
    perform set_config('lock_timeout', '100', true);
  end if;

  if common ? 'writer' then
    insert into ${s}.commits as c (writer, serial, at_ms)
    values (common#>>'{writer,name}', (common#>>'{writer,serial}')::bigint, now_ms)
    on conflict (writer) do update set serial = excluded.serial, at_ms = excluded.at_ms where c.serial < excluded.serial
    returning c.ctid into writer_row;
    if not found then
      raise 'this commit was given up for lost' using errcode = 'serialization_failure';
    end if;
    if common#>'{writer,serial}' = '1' then
      delete from ${s}.commits where ctid = any (array(
        select ctid from ${s}.commits where at_ms < now_ms - 86400000 order by writer for update skip locked));
    end if;
  end if;

  select jsonb_object_agg(name, value) filter (where name not like 'follower/%'), bool_or(name like 'follower/%'),
    bool_or(name like 'gate/%')
  into actual, followed, gated from ${s}.settings where name <> 'tokenKey';
  if common ? 'assumed' then
    surprise := nullif(actual, common#>'{assumed,settings}');
    is_void := surprise is not null or (common#>>'{assumed,now}')::bigint < now_ms - 1000;
  end if;

  if common ? 'waits' then
    foreach one in array given loop
      exit when is_void;
      continue when one.expected is null;
      perform from ${s}.entities e where (e.tenant, e.kind, e.id) = (one.tenant, one.kind, one.id) for update;
      is_void := not exists (select from ${s}.entities e, lateral (select one.*) i where ${asRead});
    end loop;
    -- The time and the settings that were checked are from before the wait.
    is_void := is_void or ${s}.now_ms() > now_ms + 100;
  end if;`;

/**
 * A step is admitted if each row that it read is as it was and is locked by nobody else, its fence holds, and the
 * database's clock has reached its time. `schedule_row` is the writer's own claim, or else a row with no claim.
 */
const admit = (s: string) => `
  select
    array_agg(row(
      i.step, i.tenant, i.kind, i.id, i.expected, null, i.version, i.at, i.status, i.stuck, i.since, i.history, i.task,
      i.lookup, i.pins, i.snapshot, i.journal, i.format, i.due, i.lane, i.queued, i.poke, i.take, i.epoch, i.keep, i.doubt,
      i.strikes, i.payloads, i.queue, i.turn, i.holds, null, i.used, null, e.ctid, c.ctid)::${s}.commit_row)
      filter (where i.version is not null),
    coalesce(array_agg(i.step) filter (where is_void
      or (i.epoch is not null and c.ctid is null)
      or (common ? 'assumed' and i.at > now_ms)
      or case
        when i.expected is null or e.ctid is not null then false
        when i.expected = 0 then (select true from ${s}.entities e where ${sameKey("e", "i")})
        when i.version is not null then true
        else (select true from ${s}.entities e where ${asRead} for share skip locked) is null end), '{}'),
    bool_or(e.ctid is not null), bool_or(e.ctid is null and i.version is not null),
    bool_or(i.epoch is null and (i.poke or i.due is not null or i.lane is not null)),
    bool_or(i.keep), bool_or(c.ctid is not null and i.keep is null and (i.due is not null or i.lane is not null)),
    bool_or(c.ctid is not null and i.keep is null and i.due is null and i.lane is null), bool_or(i.payloads is not null),
    bool_or(i.used is not null), bool_or(i.frees)
  into admitted, refused, some_old, some_new, some_unclaimed, some_kept, some_moved, some_finished, some_payloads,
    some_used, some_freed
  from unnest(given) i
  left join lateral (
    select e.ctid from ${s}.entities e
    where i.version is not null and i.expected is not null and not is_void and ${asRead} for update skip locked
  ) e on true
  left join lateral (
    select c.ctid from ${s}.schedule c
    where ${sameKey("c", "i")} and c.epoch is not distinct from i.epoch and e.ctid is not null for update
  ) c on true;

  if refused <> '{}' then
    admitted := array(select a from unnest(admitted) a where a.step <> all (refused));
  end if;`;

const storeEntities = (s: string) => `
  if some_old then
    with updated as (
      update ${s}.entities e set
        version = a.version, status = a.status, stuck = a.stuck is true, since_ms = a.since, snapshot = a.snapshot,
        created_ms = case when a.expected = 0 then a.at else e.created_ms end,
        history_ms = case when a.history then a.at end, task = a.task, lookup = a.lookup, pins = a.pins,
        holds = a.holds
      from unnest(admitted) a where e.ctid = a.entity_row
      returning e.tenant, e.kind, e.id, e.status, e.watched
    )
    select array_agg('change ' || json_build_array(tenant, kind, id, status)) into hints from updated
    where watched or followed;
  end if;

  if some_new then
    with inserted as (
      insert into ${s}.entities (
        tenant, kind, id, version, status, stuck, created_ms, since_ms, history_ms, task, lookup, pins, holds, snapshot)
      select tenant, kind, id, version, status, stuck is true, at, since, case when history then at end, task, lookup,
        pins, holds, snapshot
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
    where coalesce(p.body, original.body) is not null on conflict do nothing;
  end if;

  if some_used then
    insert into ${s}.usage (
      tenant, what, from_ms, to_ms, task, agent, driver, input_tokens, output_tokens, cached_tokens, total_tokens, cost, currency)
    select a.tenant, u.what, u."from", u."to", u.task, u.agent, u.driver, u."inputTokens", u."outputTokens", u."cachedTokens",
      u."totalTokens", (u.cost->>'amount')::numeric, u.cost->>'currency'
    from unnest(admitted) a, json_to_record(a.used) u(
      what text, "from" bigint, "to" bigint, task text, agent text, driver text, "inputTokens" numeric,
      "outputTokens" numeric, "cachedTokens" numeric, "totalTokens" numeric, cost json)
    where a.used is not null;
  end if;

  if common ? 'receipts' then
    insert into ${s}.receipts (tenant, task, key, answer)
    select tenant, task, key, answer
    from jsonb_to_recordset(common->'receipts') r(step integer, tenant text, task text, key text, answer text)
    where r.step <> all (refused);
  end if;`;

/**
 * A claim that is not the writer's own is never touched, because its actor sets the next due time as it lets go.
 * Nor is a row that is parked or backing off, unless what it has pending has changed. New work is always notified,
 * even if it is taken here: the other nodes must watch that claim's expiry.
 */
const storeSchedules = (s: string) => `
  if some_unclaimed then
    with others as materialized (
      select a.tenant, a.kind, a.id, a.format, a.due, a.lane, a.queued, a.queue, a.turn, a.poke, a.schedule_row,
        c.epoch as claim, c.cause, c.due_ms, c.lane as old_lane, c.kind is null as unscheduled,
        a.take and (c.kind is null or (a.schedule_row is not null and c.cause is null and c.doubt is null and c.strikes = 0))
          is true as is_taken
      from unnest(admitted) a left join lateral (
        select * from ${s}.schedule c where ${sameKey("c", "a")} and a.expected > 0 limit 1
      ) c on true
      where a.epoch is null and (a.poke or a.due is not null or a.lane is not null)
    ), scheduled as (
      insert into ${s}.schedule (tenant, kind, id, format, due_ms, lane, queued_ms, queue, turn, node, epoch)
      select tenant, kind, id, format, case when is_taken then expiry else due end, case when is_taken then null else lane end,
        queued, coalesce(queue, ''), turn, case when is_taken then taker end,
        case when is_taken then nextval('${s}.epochs') end
      from others where unscheduled and (due is not null or lane is not null)
      on conflict do nothing
      returning tenant, kind, id, epoch
    ), claimed as (
      update ${s}.schedule c set
        format = o.format, due_ms = expiry, lane = null, queued_ms = o.queued, node = taker, epoch = nextval('${s}.epochs'),
        taken_over = false
      from others o where o.is_taken and c.ctid = o.schedule_row
      returning c.tenant, c.kind, c.id, c.epoch
    )
    select
      (select json_agg(t) from (table scheduled union all table claimed) t where epoch is not null),
      hints || (select array_agg('poke ' || claim) from others where poke and claim is not null),
      exists (select from others where claim is null and (cause is null or poke)
        and (is_taken or due < coalesce(due_ms, due + 1) or lane <> coalesce(old_lane, '')))
    into taken, hints, has_work;
  end if;

  if some_moved then
    with moved as (
      update ${s}.schedule c set
        format = a.format, due_ms = a.due, lane = a.lane, queued_ms = a.queued, queue = coalesce(a.queue, ''),
        turn = a.turn, node = null, epoch = null, cause = null,
        doubt = case when a.epoch is null then c.doubt else a.doubt end,
        strikes = case when a.epoch is null then c.strikes else coalesce(a.strikes, 0) end
      from unnest(admitted) a
      where c.ctid = a.schedule_row and a.keep is not true and (a.due is not null or a.lane is not null)
        and (a.epoch is not null or c.cause is null or a.poke)
      returning a.epoch
    )
    select has_work or count(epoch) > 0 into has_work from moved;
  end if;

  if some_kept then
    update ${s}.schedule c set doubt = a.doubt, strikes = coalesce(a.strikes, 0), cause = null
    from unnest(admitted) a
    where c.ctid = a.schedule_row and a.keep and (c.doubt, c.strikes) is distinct from (a.doubt, coalesce(a.strikes, 0));
    has_work := has_work or exists (select from unnest(admitted) where keep and poke);
  end if;

  if some_finished then
    delete from ${s}.schedule where ctid = any (array(
      select schedule_row from unnest(admitted) where keep is not true and due is null and lane is null));
  end if;`;

/**
 * The only statement by which this release changes an entity. The rows of one step stand or fall together.
 * The `some_` flags spare a lone step the statements that it has no use for.
 */
export const commit: Routine<readonly CommitRow[], Committed> = routine(
  "commit_steps",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  given ${s}.commit_row[] := array(select r from json_populate_recordset(null::${s}.commit_row, arg) r);
  common jsonb := coalesce((given[1]).head, '{}');
  taker text := common#>>'{taker,node}';
  expiry bigint := now_ms + (common#>>'{taker,ttlMs}')::bigint;
  one ${s}.commit_row;
  admitted ${s}.commit_row[];
  refused integer[];
  writer_row tid;
  actual jsonb;
  surprise jsonb;
  followed boolean;
  gated boolean;
  is_void boolean := false;
  has_work boolean := false;
  ${["old", "new", "unclaimed", "kept", "moved", "finished", "payloads", "used", "freed"].map((flag) => `some_${flag} boolean;`).join(" ")}
  hints text[];
  taken json;
  result json;
begin${[checkHead, admit, storeEntities, storeSchedules].map((part) => part(s)).join("\n")}

  -- A transaction that is not a shared commit may stay open while the first limit is set.
  if some_freed and (gated or common ? 'waits' or not common ? 'assumed') then
    has_work := true;
  end if;
  if has_work then
    hints := hints || ('work' || coalesce(common->>'signature', ''));
  end if;
  if hints is not null then
    perform pg_notify(${channelOf(s)}, hint) from unnest(hints) hint;
  end if;
  result := json_build_object('refused', refused, 'taken', taken, 'settings', surprise, 'notified', has_work,
    'xid', pg_current_xact_id()::text, 'now', ${s}.now_ms());
  if writer_row is not null then
    update ${s}.commits set answer = result where ctid = writer_row;
  end if;
  return result;
end`,
  // The snapshots are stored as they come, so nothing is gained by making `jsonb` of them.
  { argument: "json", needs: rowType },
);
