import type { EntityRow } from "./routines/lock.ts";
import type { Statement } from "./statement.ts";
import { arg, field, sameKey } from "./statement.ts";

export interface Mentioning extends EntityRow {
  readonly tenant: string;
  /** The claim under which a node on that machine is making its call, and when the claim expires. */
  readonly claim: { readonly epoch: number; readonly due: number } | null;
}

/**
 * The entities of some kinds, in every tenant, that are not yet history and whose snapshots mention a machine.
 * It is rarely asked, so it reads the whole table.
 */
export const mentioning: Statement<{ host: string; kinds: readonly string[] }, Mentioning[]> = {
  sql: (s) => `
    select coalesce(json_agg(json_build_object(
      'tenant', e.tenant, 'kind', e.kind, 'id', e.id, 'version', e.version, 'since', e.since_ms, 'snapshot', e.snapshot,
      'claim', (
        select json_build_object('epoch', epoch, 'due', due_ms) from ${s}.schedule c
        where ${sameKey("c", "e")} and node is not null
          and substring(e.snapshot#>>'{pending,call,params,lane}' from '@(.*)$') = ${field("host")})
    ) order by e.tenant, e.created_ms, e.id), '[]')::text as out
    from ${s}.entities e
    where e.history_ms is null and ${arg}->'kinds' ? e.kind
      and strpos(e.snapshot::text, substr((${arg}->'host')::text, 2)) > 0`,
};
