/**
 * Rules that must hold whoever writes, so they are triggers: during a rolling deploy, nodes that know only the first
 * migration write too. The indexes may be built beforehand with `concurrently`, under the same names.
 */
export function guards(s: string): string[] {
  const resourceOf = (row: string) =>
    `md5(json_build_array(${row}.snapshot#>>'{context,terms,driver}', ${row}.snapshot#>>'{context,ref}')::text)`;
  const hasResource = "new.kind = 'lease' and new.status not in ('', 'acquiring')";
  return [
    `create index if not exists journal_by_age on ${s}.journal (at_ms)`,
    `create index if not exists entities_stuck_by_kind on ${s}.entities (tenant, kind, created_ms, id) where stuck`,

    // A node that starts with fewer hooks drops none.
    `create function ${s}.keep_hooks() returns trigger language plpgsql as $routine$
begin
  if current_setting('moorline.dropping_hook', true) is distinct from 'on' then
    new.value := (select coalesce(jsonb_agg(distinct hook), '[]') from jsonb_array_elements(old.value || new.value) hook);
  end if;
  return new;
end$routine$`,
    `create trigger keep_hooks before update on ${s}.settings for each row when (new.name = 'hooks')
execute function ${s}.keep_hooks()`,

    // Finds a lease by its driver and ref, across tenants. An index on the snapshot would slow every step of every entity.
    `create table ${s}.resources (
  tenant text collate "C" not null,
  lease text collate "C" not null,
  resource text collate "C" not null,
  primary key (tenant, lease)
)`,
    `create index resources_by_name on ${s}.resources (resource)`,
    `create function ${s}.file_resource() returns trigger language plpgsql as $routine$
begin
  if tg_op = 'DELETE' then
    delete from ${s}.resources where (tenant, lease) = (old.tenant, old.id);
  else
    insert into ${s}.resources select new.tenant, new.id, ${resourceOf("new")}
    where new.snapshot#>>'{context,ref}' is not null on conflict do nothing;
  end if;
  return null;
end$routine$`,
    `create trigger file_new_resource after insert on ${s}.entities for each row when (${hasResource})
execute function ${s}.file_resource()`,
    `create trigger file_resource after update on ${s}.entities for each row
when (${hasResource} and old.status in ('', 'acquiring')) execute function ${s}.file_resource()`,
    `create trigger forget_resource after delete on ${s}.entities for each row when (old.kind = 'lease')
execute function ${s}.file_resource()`,
    `insert into ${s}.resources select tenant, id, ${resourceOf("e")} from ${s}.entities e
where kind = 'lease' and snapshot#>>'{context,ref}' is not null`,

    // A task with no wake to come pins no run, and is idle if it is in progress and free.
    `update ${s}.entities t set
  pins = null, lookup = case when status = 'in_progress' and snapshot#>>'{context,owner}' is null then 'idle' end
where kind = 'task' and history_ms is null and version > 0 and not exists (
  select from ${s}.entities m where (m.tenant, m.kind, m.id) = (t.tenant, 'monitor', t.id)
    and (m.status = 'scheduled' or m.snapshot#>>'{context,wake}' is not null))`,
  ];
}
