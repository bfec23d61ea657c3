import { field, type Statement } from "../../sql/statement.ts";

interface Resource {
  readonly driver: string;
  readonly ref: string;
  /** Null for one that every machine can reach. */
  readonly host: string | null;
}

const name = `md5(json_build_array(${field("driver")}, ${field("ref")})::text)`;

/** Has two commands that would register one resource take turns, whatever their tenants. */
export const lockResource: Statement<Resource, null> = {
  sql: (s) => `select 'null' as out, pg_advisory_xact_lock(hashtext('${s}'), hashtext(${name}))::text`,
};

/** The leases, of any tenant, that have a resource and are not yet done with it. */
export const leasesOf: Statement<Resource, { tenant: string; id: string }[]> = {
  sql: (s) => `
    select coalesce(json_agg(e), '[]')::text as out from ${s}.resources r cross join lateral (
      select tenant, id from ${s}.entities
      where (tenant, kind, id) = (r.tenant, 'lease', r.lease) and history_ms is null
        and coalesce(snapshot#>>'{context,host}' = ${field("host")}, true) limit 1
    ) e where r.resource = ${name}`,
};
