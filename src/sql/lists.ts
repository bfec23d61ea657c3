import { type Rows, withSchedules } from "./reads.ts";
import { arg, field, type Statement, sameKey } from "./statement.ts";

export interface ListInput {
  readonly tenant: string;
  readonly kind: string;
  readonly statuses: readonly string[];
  /** The creation time and id of the last entity of the page before. */
  readonly after: { readonly created: number; readonly id: string } | null;
  readonly limit: number;
}

const ofKind = `tenant = ${field("tenant")} and kind = ${field("kind")}`;
const afterId = `coalesce(${arg}#>>'{after,id}', '')`;
const pastCursor = `(created_ms, id) < (coalesce((${arg}#>>'{after,created}')::bigint, 9223372036854775807), ${afterId})`;
const limit = `limit ${field("limit")}::integer`;
const newestFirst = "created_ms desc, id desc";

/** One page from each status's stretch of the index, merged. Its cost does not depend on how many rows there are. */
export const listByStatus: Statement<ListInput, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select e.* from jsonb_array_elements_text(${arg}->'statuses') wanted cross join lateral (
        select * from ${s}.entities where ${ofKind} and status = wanted and status <> '' and ${pastCursor}
        order by ${newestFirst} ${limit}
      ) e order by ${newestFirst} ${limit}`,
      newestFirst,
    ),
};

export const listByTask: Statement<ListInput & { task: string }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select * from ${s}.entities
      where ${ofKind} and task = ${field("task")} and ${arg}->'statuses' ? status and ${pastCursor}
      order by ${newestFirst} ${limit}`,
      newestFirst,
    ),
};

/** The entities whose ids begin with a prefix, in id order. */
export const listByPrefix: Statement<ListInput & { prefix: string }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select * from ${s}.entities
      where ${ofKind} and id >= ${field("prefix")} and id < ${field("prefix")} || chr(1114111)
        and id > ${afterId} and ${arg}->'statuses' ? status
      order by id ${limit}`,
    ),
};

/** The entities whose ids begin with a text: exact matches first, and then kind by kind. It reads `limit` of each at most. */
export const listMatching: Statement<{ tenant: string; kinds: readonly string[]; text: string; limit: number }, Rows> =
  {
    sql: (s) => {
      const bestFirst = `e.id <> ${field("text")}, place, e.id`;
      return withSchedules(
        s,
        `select e.*, place from jsonb_array_elements_text(${arg}->'kinds') with ordinality k(wanted, place) cross join lateral (
        select * from ${s}.entities where tenant = ${field("tenant")} and kind = wanted
          and id >= ${field("text")} and id < ${field("text")} || chr(1114111) and version > 0
        order by id ${limit}
      ) e order by ${bestFirst} ${limit}`,
        bestFirst,
      );
    },
  };

const late = (s: string) => `(select ${s}.now_ms()) - ${field("overdueMs")}::bigint`;

/** What is parked, and what no node has taken up in time: up to `most` of each. */
function troubled(s: string, most: string): string {
  const mine = `select tenant, kind, id from ${s}.schedule where tenant = ${field("tenant")}`;
  return `(${mine} and cause is not null ${most})
    union (${mine} and due_ms < ${late(s)} order by due_ms ${most})
    union (${mine} and lane is not null and queued_ms < ${late(s)} order by lane, queued_ms ${most})`;
}

const itsEntity = (s: string) =>
  `cross join lateral (select * from ${s}.entities e where ${sameKey("e", "k")} limit 1) e`;

/** The longest stuck, of any kind. Its cost does not depend on how many there are. */
export const listLongestStuck: Statement<{ tenant: string; overdueMs: number; limit: number }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select e.* from (
        (select tenant, kind, id from ${s}.entities where stuck and tenant = ${field("tenant")} order by since_ms ${limit})
        union ${troubled(s, limit)}
      ) k ${itsEntity(s)} order by e.since_ms ${limit}`,
      "e.since_ms, e.id",
    ),
};

/**
 * What has failed comes from an index, a page at a time. The schedule knows no order of creation, so what is in trouble
 * there is read whole while that is less than a page, and otherwise met on the way through the entities of the kind.
 */
export const listStuck: Statement<ListInput & { overdueMs: number }, Rows> = {
  sql: (s) => {
    const wanted = `${ofKind} and ${arg}->'statuses' ? status and ${pastCursor}`;
    const isFew = `(select count(*) from few) < ${field("limit")}::integer`;
    return withSchedules(
      s,
      `with few as materialized (${troubled(s, limit)})
      select * from (select e.* from (
        (select tenant, kind, id from ${s}.entities where stuck and ${wanted} order by ${newestFirst} ${limit})
        union (select * from few where ${isFew})
        union (
          select e.* from jsonb_array_elements_text(${arg}->'statuses') one cross join lateral (
            select tenant, kind, id from ${s}.entities e where ${ofKind} and status = one and status <> '' and ${pastCursor}
              and (select cause is not null or due_ms < ${late(s)} or (lane is not null and queued_ms < ${late(s)})
                from ${s}.schedule c where ${sameKey("c", "e")})
            order by ${newestFirst} ${limit}
          ) e where not ${isFew})
      ) k ${itsEntity(s)}) e where ${wanted} order by ${newestFirst} ${limit}`,
      newestFirst,
    );
  },
};

/** The entities of some kinds that are filed under a key, those that have had their status longest first. */
export const listByLookup: Statement<{ tenant: string; kinds: readonly string[]; key: string; limit: number }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select e.* from jsonb_array_elements_text(${arg}->'kinds') wanted cross join lateral (
        select * from ${s}.entities where (tenant, kind, lookup) = (${field("tenant")}, wanted, ${field("key")})
        order by since_ms ${limit}
      ) e order by since_ms ${limit}`,
      "e.since_ms, e.id",
    ),
};

/** Counts stop at `limit`, so that a long history costs no more than a short one. */
export const countByStatus: Statement<
  { tenant: string; groups: readonly { kind: string; status: string }[]; limit: number },
  { kind: string; status: string; count: number }[]
> = {
  sql: (s) => `
    select json_agg(json_build_object('kind', g.kind, 'status', g.status, 'count', (
      select count(*) from (
        select from ${s}.entities e where (e.tenant, e.kind, e.status) = (${field("tenant")}, g.kind, g.status)
        and status <> '' order by created_ms ${limit}
      ) counted)))::text as out
    from jsonb_to_recordset(${arg}->'groups') g(kind text, status text)`,
};

/** The statuses that a kind's entities are stored under. It steps from one to the next along the index. */
export const storedStatuses: Statement<{ tenant: string; kind: string }, string[]> = {
  sql: (s) => `
    with recursive found(status) as (
      select '' collate "C"
      union all
      select (select min(status) from ${s}.entities where ${ofKind} and status > f.status and status <> '')
      from found f where f.status is not null
    )
    select to_json(array(select status from found where status <> ''))::text as out`,
};

/** The tenants that have any entity, in order. It steps from one to the next along the primary key. */
export const listTenants: Statement<{ limit: number }, string[]> = {
  sql: (s) => `
    with recursive found(tenant) as (
      select min(tenant) from ${s}.entities
      union all
      select (select min(tenant) from ${s}.entities where tenant > f.tenant) from found f where f.tenant is not null
    )
    select to_json(array(select tenant from found where tenant is not null ${limit}))::text as out`,
};
