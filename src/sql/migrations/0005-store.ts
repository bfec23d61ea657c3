/** Byte streams that belong to an entity, in chunks. A chunk has its bytes, or the key under which the host's store does. */
export function store(s: string): string[] {
  return [
    `create table ${s}.chunks (
  tenant text collate "C" not null,
  kind text collate "C" not null,
  id text collate "C" not null,
  name text collate "C" not null,
  start bigint not null,
  length integer not null,
  body bytea,
  key text,
  primary key (tenant, kind, id, name, start),
  check ((body is null) <> (key is null))
)`,
    // Objects of the host's store that no chunk names: not yet, or no longer.
    `create table ${s}.loose_objects (key text collate "C" primary key, tenant text not null, due_ms bigint not null)`,
    `create index loose_objects_by_age on ${s}.loose_objects (due_ms)`,

    // These are triggers because a node that knows only the first migration prunes too.
    `create function ${s}.drop_chunks() returns trigger language plpgsql as $routine$
begin
  delete from ${s}.chunks where (tenant, kind, id) = (old.tenant, old.kind, old.id);
  return null;
end$routine$`,
    `create trigger drop_chunks after delete on ${s}.entities for each row execute function ${s}.drop_chunks()`,
    `create function ${s}.loosen_object() returns trigger language plpgsql as $routine$
begin
  insert into ${s}.loose_objects values (old.key, old.tenant, 0) on conflict do nothing;
  return null;
end$routine$`,
    `create trigger loosen_object after delete on ${s}.chunks for each row when (old.key is not null)
execute function ${s}.loosen_object()`,
  ];
}
