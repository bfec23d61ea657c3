const name = 'text collate "C"';

/** Every time is epoch milliseconds by the database's clock, and every key but a setting's starts with the tenant. */
export function tables(s: string): string[] {
  return [
    `create function ${s}.now_ms() returns bigint language sql volatile
as 'select floor(extract(epoch from clock_timestamp()) * 1000)::bigint'`,

    // Version 0 is a placeholder, there to be locked by the command that is making the entity.
    // A snapshot is `json`, because converting it to and from `jsonb` would be the dearest part of a step.
    `create table ${s}.entities (
  tenant ${name} not null,
  kind ${name} not null,
  id ${name} not null,
  version integer not null default 0,
  status ${name} not null default '',
  stuck boolean not null default false,
  watched boolean not null default false,
  created_ms bigint not null default 0,
  since_ms bigint not null default 0,
  history_ms bigint,
  task ${name},
  lookup ${name},
  pins ${name},
  snapshot json,
  primary key (tenant, kind, id)
)`,
    // Partial, so that no plan can take it for the primary key.
    `create index entities_by_status on ${s}.entities (tenant, kind, status, created_ms, id) where status <> ''`,
    `create index entities_by_task on ${s}.entities (tenant, task, kind, created_ms, id) where task is not null`,
    `create index entities_by_lookup on ${s}.entities (tenant, kind, lookup, since_ms) where lookup is not null`,
    `create index entities_by_pin on ${s}.entities (tenant, pins) where pins is not null and history_ms is null`,
    `create index entities_stuck on ${s}.entities (tenant, since_ms) where stuck`,
    `create index entities_history on ${s}.entities (history_ms) where history_ms is not null`,

    // One row for each entity with something pending. `due_ms` is for any node: a timer, a message, or a claim's
    // expiry. `lane` is for a node that can make the entity's call. A parked row has neither.
    `create table ${s}.schedule (
  tenant ${name} not null,
  kind ${name} not null,
  id ${name} not null,
  format integer not null,
  due_ms bigint,
  lane ${name},
  queued_ms bigint,
  node ${name},
  epoch bigint,
  doubt text,
  strikes integer not null default 0,
  cause text,
  taken_over boolean not null default false,
  primary key (tenant, kind, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)`,
    `create index schedule_due on ${s}.schedule (due_ms) where due_ms is not null`,
    `create index schedule_lanes on ${s}.schedule (lane, queued_ms) where lane is not null`,
    `create index schedule_faults on ${s}.schedule (tenant) where cause is not null`,
    `create sequence ${s}.epochs`,

    `create table ${s}.journal (
  tenant ${name} not null,
  kind ${name} not null,
  id ${name} not null,
  version integer not null,
  at_ms bigint not null,
  state text not null,
  event json not null,
  primary key (tenant, kind, id, version)
)`,

    // A body is JSON kept as text, because jsonb cannot hold NUL or a lone surrogate.
    `create table ${s}.payloads (
  tenant ${name} not null,
  kind ${name} not null,
  id ${name} not null,
  name ${name} not null,
  body text not null,
  primary key (tenant, kind, id, name)
)`,

    `create table ${s}.receipts (
  tenant ${name} not null,
  task ${name} not null,
  key ${name} not null,
  answer text not null,
  primary key (tenant, task, key)
)`,

    `create table ${s}.settings (name ${name} primary key, value jsonb not null)`,
    `insert into ${s}.settings values
  ('label', to_jsonb(gen_random_uuid()::text)),
  ('tokenKey', to_jsonb(gen_random_uuid()::text || gen_random_uuid()::text))`,
  ];
}
