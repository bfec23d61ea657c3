import type { Settings } from "../settings.ts";
import { committingRoutine, type Routine, sameKey } from "../statement.ts";
import type { EntityRow } from "./lock.ts";

interface ClaimInput {
  readonly node: string;
  readonly ttlMs: number;
  readonly limit: number;
  /** The newest snapshot format that the node can read, for each kind that it looks after. */
  readonly formats: Readonly<Record<string, number>>;
  /** How many calls the node has room for, in each lane that it serves. */
  readonly lanes: Readonly<Record<string, number>>;
  /** For some lanes, the tenants that are shut out of them. */
  readonly barred: Readonly<Record<string, readonly string[]>>;
  /** Some of the node's own claims may have no actor, so their expiry must be watched as well. */
  readonly watchOwn: boolean;
}

export interface ClaimedRow extends EntityRow {
  readonly tenant: string;
  readonly epoch: number;
  /** The claim was taken from a node that had let it expire. */
  readonly takeover: boolean;
  /** It was waiting in a lane, and not for a time. */
  readonly queued: boolean;
  readonly strikes: number;
  readonly doubt: string | null;
}

interface Claimed {
  readonly now: number;
  readonly settings: Settings;
  readonly rows: ClaimedRow[] | null;
  /** The earliest time still due. It is in the past if a row was locked, or did not fit. */
  readonly next: number | null;
  /** The node's lanes that still have calls waiting. */
  readonly backlog: string[] | null;
  readonly oldestHistory: number | null;
}

/** Steps from one lane to the next along the index, so that a long queue costs no more to find than a short one. */
const lanesInUse = (s: string) => `recursive lanes(lane) as (
    select min(lane) from ${s}.schedule
    union all
    select (select min(lane) from ${s}.schedule where lane > l.lane) from lanes l where l.lane is not null
  )`;

const withItsEntityLocked = (s: string) => `cross join lateral (
      select e.ctid from ${s}.entities e where ${sameKey("e", "c")} for update skip locked
    ) e`;

const readable = "c.format <= (formats->>c.kind)::integer";
const inLane = `c.lane = l.lane and ${readable} and not coalesce(barred->l.lane ? c.tenant, false)`;

/**
 * Claims what is due, and says when to look again. Strikes rise here, so work that kills its process runs out of
 * them. From the second strike a takeover only sets the entity back, and does no work, so losing one costs no more.
 * The entity is locked too, so its snapshot is current and no command on it is half done.
 */
export const claim: Routine<ClaimInput, Claimed> = committingRoutine(
  "claim_due",
  (s) => `
declare
  now_ms bigint := ${s}.now_ms();
  me text collate "C" := arg->>'node';
  formats jsonb := arg->'formats';
  rooms jsonb := arg->'lanes';
  barred jsonb := arg->'barred';
  settings jsonb := (select jsonb_object_agg(name, value) from ${s}.settings where name <> 'tokenKey');
  schedule_rows tid[];
  entity_rows tid[];
  were_queued boolean[];
  claimed json;
begin
  if settings->'restoring' = 'true' then
    return json_build_object('now', now_ms, 'settings', settings);
  end if;

  with ${lanesInUse(s)}
  select array_agg(schedule_row), array_agg(entity_row), array_agg(queued)
  into schedule_rows, entity_rows, were_queued from (
    select *, false as queued from (
      select c.ctid as schedule_row, e.ctid as entity_row from ${s}.schedule c ${withItsEntityLocked(s)}
      where c.due_ms <= now_ms and ${readable}
      order by c.due_ms limit (arg->>'limit')::integer for update of c skip locked
    ) due
    union all
    select waiting.*, true from lanes l cross join lateral (
      select c.ctid as schedule_row, e.ctid as entity_row from ${s}.schedule c ${withItsEntityLocked(s)}
      where ${inLane}
      order by c.queued_ms limit coalesce((rooms->>l.lane)::integer, 0) for update of c skip locked
    ) waiting
  ) picked;

  if schedule_rows is not null then
    with taken as (
      update ${s}.schedule c set
        node = me, epoch = nextval('${s}.epochs'), due_ms = now_ms + (arg->>'ttlMs')::bigint, lane = null,
        taken_over = c.node is not null,
        strikes = c.strikes + (c.node is not null and not (c.taken_over and c.strikes > 1))::integer,
        doubt = case when c.node is not null then 'crash' else c.doubt end
      from unnest(schedule_rows, entity_rows, were_queued) p(schedule_row, entity_row, queued)
      where c.ctid = p.schedule_row
      returning c.tenant, c.kind, c.id, c.epoch, c.strikes, c.doubt, c.taken_over, p.entity_row, p.queued
    )
    select json_agg(r) into claimed from (
      select c.tenant, c.kind, c.id, c.epoch, c.strikes, c.doubt, c.taken_over as takeover, c.queued, e.version,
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
      with ${lanesInUse(s)}
      select json_agg(l.lane) from lanes l cross join lateral (
        select from ${s}.schedule c where rooms ? l.lane and ${inLane} order by c.queued_ms limit 1
      ) waiting),
    'oldestHistory', (select min(history_ms) from ${s}.entities),
    'now', ${s}.now_ms());
end`,
);
