import { arg, field, type Statement } from "./statement.ts";

export const dimensions = ["tenant", "agent", "driver", "task"] as const;
type Dimension = (typeof dimensions)[number];

interface UsageInput {
  /** Null for all of them. */
  readonly tenant: string | null;
  readonly from: number;
  /** Null for now. */
  readonly to: number | null;
  readonly by: readonly Dimension[];
  /** If given, the period is cut into slices of this length. */
  readonly stepMs: number | null;
  readonly limit: number;
}

export interface UsageRow extends Readonly<Record<Dimension, string | null>> {
  readonly isTotal: boolean;
  readonly start: number | null;
  readonly runs: number;
  readonly runningMs: number;
  readonly stoppedMs: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cachedTokens: number;
  readonly totalTokens: number;
  readonly cost: Readonly<Record<string, number>>;
}

const tokens = ["input", "output", "cached", "total"];
const keys = `${dimensions.join(", ")}, start`;
const ofTenant = `(${field("tenant")} is null or tenant = ${field("tenant")})`;

/**
 * Adds up what was used in a period. A run counts at its end, and a sandbox for the part of each spell that lies within.
 * A spell that is not over has no row yet, and is read from its lease.
 */
export const readUsage: Statement<UsageInput, { to: number; rows: UsageRow[] }> = {
  sql: (s) => `
    with period as materialized (
      select ${field("from")}::bigint as first, coalesce(${field("to")}::bigint, ${s}.now_ms() + 1) as last,
        ${s}.now_ms() as now, ${field("stepMs")}::bigint as step
    ), used as (
      select tenant, agent, driver, task, what, from_ms, to_ms, ${tokens.map((name) => `${name}_tokens`).join(", ")}, cost, currency
      from ${s}.usage where ${ofTenant} and to_ms >= ${field("from")}::bigint
      union all
      select tenant, nullif(c#>>'{holder,agent}', ''), c#>>'{terms,driver}', c#>>'{holder,task}',
        case when c->>'resource' = 'stopped' then 'stopped' else 'running' end, since_ms, (select now from period),
        null, null, null, null, null, null
      from ${s}.entities, lateral (select (snapshot->'context')::jsonb as c offset 0) context
      where ${ofTenant} and kind = 'lease' and history_ms is null and c->>'ref' is not null
    ), sliced as (
      select ${dimensions.map((name) => `case when ${arg}->'by' ? '${name}' then u.${name} end as ${name}`).join(", ")},
        case when step is not null then slice end as start, what, currency, cost,
        ${tokens.map((name) => `${name}_tokens`).join(", ")},
        least(to_ms, last, slice + step) - greatest(from_ms, slice) as ms
      from used u, period,
        lateral (select greatest(first, case when what = 'run' then to_ms else from_ms end) as since) counted,
        generate_series(coalesce(since - (since - first) % step, first), least(to_ms, last - 1), coalesce(step, last - first + 1)) slice
      where since < last
    ), by_currency as (
      select grouping(tenant) = 1 as is_total, ${keys}, currency, sum(cost) as cost, count(*) filter (where what = 'run') as runs,
        ${["running", "stopped"].map((what) => `sum(ms) filter (where what = '${what}') as ${what}`).join(", ")},
        ${tokens.map((name) => `sum(${name}_tokens) as ${name}_tokens`).join(", ")}
      from sliced where what = 'run' or ms > 0 group by grouping sets ((${keys}, currency), (currency))
    )
    select json_build_object('to', (select last from period), 'rows', coalesce(json_agg(r), '[]'))::text as out from (
      select is_total as "isTotal", ${keys}, sum(runs) as runs,
        coalesce(sum(running), 0) as "runningMs", coalesce(sum(stopped), 0) as "stoppedMs",
        ${tokens.map((name) => `coalesce(sum(${name}_tokens), 0) as "${name}Tokens"`).join(", ")},
        coalesce(json_object_agg(currency, cost) filter (where currency is not null), '{}') as cost
      from by_currency group by is_total, ${keys} order by is_total desc, ${keys} limit ${field("limit")}::integer
    ) r`,
};
