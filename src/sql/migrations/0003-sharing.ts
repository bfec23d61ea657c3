import { lockIfFree } from "../locks.ts";
import { claimInTurn } from "../routines/claim-in-turn.ts";
import { survey } from "../routines/lines.ts";

const name = 'text collate "C"';

/** What lets tenants take turns, and has limits and usage counted. */
export function sharing(s: string): string[] {
  return [
    `alter table ${s}.entities add column holds text`,
    `create index if not exists entities_holding on ${s}.entities (kind) where holds is not null`,

    // `turn` is null for a call that goes by when it was queued. `serial` orders those of one millisecond.
    `alter table ${s}.schedule add column queue ${name} not null default '', add column turn bigint, add column serial bigint`,
    `create sequence ${s}.serials`,
    `alter table ${s}.schedule alter column serial set default nextval('${s}.serials')`,
    `create index schedule_turns on ${s}.schedule (lane, tenant, queue, coalesce(turn, queued_ms), serial)
where lane is not null`,
    `create index schedule_due_by_tenant on ${s}.schedule (tenant, due_ms) where due_ms is not null`,
    `create table ${s}.weights (tenant ${name} primary key, weight integer not null)`,

    // A row is written by the commit that ends a run or a lease's spell, and is never changed or pruned.
    `create table ${s}.usage (
  tenant ${name} not null,
  what text not null,
  from_ms bigint not null,
  to_ms bigint not null,
  task ${name},
  agent ${name},
  driver ${name},
  input_tokens numeric,
  output_tokens numeric,
  cached_tokens numeric,
  total_tokens numeric,
  cost numeric,
  currency text
)`,
    `create index usage_by_time on ${s}.usage (tenant, to_ms)`,

    `create type ${s}.pick as (schedule_row tid, entity_row tid, lane text, weight integer)`,
    ...[claimInTurn, lockIfFree, survey].flatMap(({ create }) => create(s)),
  ];
}
