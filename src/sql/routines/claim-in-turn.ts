import type { Settings } from "../settings.ts";
import { committingRoutine, type Routine, sameKey } from "../statement.ts";
import type { ClaimedRow } from "./claim.ts";

/** Stands for the timers wherever a lane is named. */
export const timers = "";

interface ClaimInput {
  readonly node: string;
  readonly ttlMs: number;
  /** How many rows that are due it takes. */
  readonly limit: number;
  /** The newest snapshot format that the node can read, for each kind that it looks after. */
  readonly formats: Readonly<Record<string, number>>;
  /** How many calls the node has room for, in each lane that it serves. */
  readonly lanes: Readonly<Record<string, number>>;
  /** For some lanes, the tenants that are shut out of them. */
  readonly barred: Readonly<Record<string, readonly string[]>>;
  /** For each lane that has had a backlog, the tenants' places. One that has none goes first. */
  readonly places: Readonly<Record<string, Readonly<Record<string, number>>>>;
  /** The lanes whose calls wait in line, and are not claimed. */
  readonly lines: readonly string[];
  /** Some of the node's own claims may have no actor, so their expiry must be watched as well. */
  readonly watchOwn: boolean;
}

interface Claimed {
  readonly now: number;
  readonly settings: Settings;
  readonly rows: (Omit<ClaimedRow, "queued"> & { readonly lane: string; readonly weight: number })[] | null;
  /** The earliest time still due. It is in the past if a row was locked, or did not fit. */
  readonly next: number | null;
  /** The node's lanes, and the lines, that still have calls waiting. */
  readonly backlog: string[] | null;
  readonly oldestHistory: number | null;
}

/** A call's place among its tenant's, as it is indexed. */
export const byTurn = "coalesce(c.turn, c.queued_ms), c.serial";

/** Steps from one value to the next along an index, so that a long queue costs no more to find than a short one. */
const distinct = (s: string, name: string, column: string, where = "true") => `recursive ${name}(${column}) as (
      select min(c.${column}) from ${s}.schedule c where ${where}
      union all
      select (select min(c.${column}) from ${s}.schedule c where ${where} and c.${column} > p.${column})
      from ${name} p where p.${column} is not null)`;

const readable = "c.format <= (formats->>c.kind)::integer";

/** Locks the first rows that fit, each with its entity. */
const first = (s: string, where: string, order: string, limit: string) => `
        select c.ctid as schedule_row, e.ctid as entity_row from ${s}.schedule c cross join lateral (
          select e.ctid from ${s}.entities e where ${sameKey("e", "c")} for update skip locked
        ) e
        where ${where} and ${readable} order by ${order} limit ${limit} for update of c skip locked`;

/** Shares `room` among the tenants that have something waiting, by weight, and in the order of their places. */
const inTurn = (s: string, among: string, waiting: string, order: string) => `
    with ${distinct(s, "tenants", "tenant", among)}
    select picks || array_agg(row(schedule_row, entity_row, one_lane, weight)::${s}.pick) into picks from (
      select own.*, t.weight from (
        select t.tenant, weight, ceil(room * weight::float / sum(weight) over ())::integer as share
        from tenants t cross join lateral (
          select coalesce((select w.weight from ${s}.weights w where w.tenant = t.tenant), 1) as weight
          from ${s}.schedule c where c.tenant = t.tenant and ${waiting} and ${readable} order by ${order} limit 1
        ) head
        where not coalesce(barred->one_lane ? t.tenant, false)
        order by coalesce((arg#>>array['places', one_lane, t.tenant])::float, 0) offset 0
      ) t cross join lateral (${first(s, `c.tenant = t.tenant and ${waiting}`, order, "t.share")}
      ) own limit room
    ) picked;`;

/**
 * Claims what is due, and says when to look again. Strikes rise here, so work that kills its process runs out of
 * them. From the second strike a takeover only sets the entity back, and does no work, so losing one costs no more.
 * The entity is locked too, so its snapshot is current and no command on it is half done.
 */
export const claimInTurn: Routine<ClaimInput, Claimed> = committingRoutine(
  "claim_in_turn",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  me text collate "C" := arg->>'node';
  formats jsonb := arg->'formats';
  rooms jsonb := arg->'lanes';
  barred jsonb := arg->'barred';
  settings jsonb := (select jsonb_object_agg(name, value) from ${s}.settings where name <> 'tokenKey');
  one_lane text collate "C" := '${timers}';
  room integer := arg->>'limit';
  due_count integer;
  picks ${s}.pick[];
  claimed json;
begin
  if settings->'restoring' = 'true' then
    return json_build_object('now', now_ms, 'settings', settings);
  end if;

  select count(*) into due_count from (
    select from ${s}.schedule c where c.due_ms <= now_ms and ${readable} order by c.due_ms limit room + 1) due;
  if due_count > room then${inTurn(s, "c.due_ms is not null", "c.due_ms <= now_ms", "c.due_ms")}
  elsif due_count > 0 then
    select array_agg(row(schedule_row, entity_row, one_lane, 1)::${s}.pick) into picks
    from (${first(s, "c.due_ms <= now_ms", "c.due_ms", "room")}) due;
  end if;

  for one_lane, room in
    with ${distinct(s, "lanes", "lane")}
    select lane, (rooms->>lane)::integer from lanes where (rooms->>lane)::integer > 0
  loop${inTurn(s, "c.lane = one_lane", "c.lane = one_lane", `c.queue, ${byTurn}`)}
  end loop;

  if picks is not null then
    with taken as (
      update ${s}.schedule c set
        node = me, epoch = nextval('${s}.epochs'), due_ms = now_ms + (arg->>'ttlMs')::bigint, lane = null,
        taken_over = c.node is not null,
        strikes = c.strikes + (c.node is not null and not (c.taken_over and c.strikes > 1))::integer,
        doubt = case when c.node is not null then 'crash' else c.doubt end
      from unnest(picks) p where c.ctid = p.schedule_row
      returning c.tenant, c.kind, c.id, c.epoch, c.strikes, c.doubt, c.taken_over, p.entity_row, p.lane, p.weight
    )
    select json_agg(r) into claimed from (
      select c.tenant, c.kind, c.id, c.epoch, c.strikes, c.doubt, c.taken_over as takeover, c.lane, c.weight, e.version,
        e.since_ms as since, e.snapshot
      from taken c join ${s}.entities e on e.ctid = c.entity_row
    ) r;
  end if;

  return json_build_object(
    'settings', settings,
    'rows', claimed,
    'next', (
      select c.due_ms from ${s}.schedule c
      where c.due_ms is not null and ${readable}
        and (c.node is distinct from me or c.due_ms <= now_ms or (arg->>'watchOwn')::boolean)
      order by c.due_ms limit 1),
    'backlog', (
      with ${distinct(s, "lanes", "lane")}
      select json_agg(l.lane) from lanes l cross join lateral (
        select from ${s}.schedule c
        where (rooms ? l.lane or arg->'lines' ? l.lane) and c.lane = l.lane and ${readable}
          and not coalesce(barred->l.lane ? c.tenant, false)
        order by c.queued_ms limit 1
      ) waiting),
    'oldestHistory', (select min(history_ms) from ${s}.entities),
    'now', ${s}.now_ms());
end`,
);
