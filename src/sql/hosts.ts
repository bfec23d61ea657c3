import { field, type Key, type Statement, sameKey } from "./statement.ts";

export interface Bound extends Key {
  /** The claim under which a node on that machine is making its call, and when the claim expires. */
  readonly claim: { readonly epoch: number; readonly due: number } | null;
}

const hostOfLane = (path: string) => `substring(e.snapshot#>>'${path}' from '@(.*)$')`;

/** All that is bound to a machine and not yet history, in every tenant. It is rarely asked, so it reads the whole table. */
export const boundTo: Statement<{ host: string }, Bound[]> = {
  sql: (s) => `
    select coalesce(json_agg(json_build_object('tenant', e.tenant, 'kind', e.kind, 'id', e.id, 'claim', (
      select json_build_object('epoch', epoch, 'due', due_ms) from ${s}.schedule c
      where ${sameKey("c", "e")} and node is not null and ${hostOfLane("{pending,call,params,lane}")} = ${field("host")}
    )) order by e.tenant, e.created_ms, e.id), '[]')::text as out
    from ${s}.entities e
    where e.history_ms is null and e.kind in ('run', 'workspace', 'lease', 'sweep', 'errand') and ${field("host")} in (
      e.snapshot#>>'{context,host}', case when e.kind = 'lease' then e.snapshot#>>'{context,warm,host}' end,
      ${hostOfLane("{context,lane}")})`,
};
