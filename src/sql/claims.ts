import { arg, channelOf, field, type Key, type Statement, sameKey } from "./statement.ts";

/** A fault changes only the schedule, so followers are told of it here. `c` is the schedule's row. */
const tellFollowers = (s: string) => `(
      select pg_notify(${channelOf(s)}, 'change ' || json_build_array(e.tenant, e.kind, e.id, e.status))::text
      from ${s}.entities e where ${sameKey("e", "c")})`;

export interface Release extends Key {
  readonly epoch: number;
  /** When to try again. Null parks the entity. */
  readonly delayMs: number | null;
  readonly strikes: number;
  readonly cause: string | null;
  readonly doubt: string | null;
  /** The snapshot is in a format above this one, so the row is for a newer node. */
  readonly newerThan?: number;
}

/** Gives claims up without touching their snapshots, which may be unreadable. */
export const release: Statement<readonly Release[], null> = {
  sql: (s) => `
    update ${s}.schedule c set
      node = null, epoch = null, due_ms = ${s}.now_ms() + r."delayMs", strikes = r.strikes, cause = r.cause,
      doubt = r.doubt, format = coalesce(r."newerThan" + 1, c.format)
    from jsonb_to_recordset(${arg}) r(
      tenant text, kind text, id text, epoch bigint, "delayMs" bigint, strikes integer, cause text, doubt text,
      "newerThan" integer)
    where ${sameKey("c", "r")} and c.epoch = r.epoch
    returning 'null' as out, case when c.cause is not null then ${tellFollowers(s)} end`,
};

/** Makes a row due now with a clean record, unless it is claimed. Says whether it had been failing or parked. */
export const unpark: Statement<Key, boolean> = {
  sql: (s) => `
    with revived as (
      update ${s}.schedule c set due_ms = ${s}.now_ms(), strikes = 0, cause = null
      where (tenant, kind, id) = (${field("tenant")}, ${field("kind")}, ${field("id")})
        and node is null and cause is not null
      returning pg_notify(${channelOf(s)}, 'work') as woken, ${tellFollowers(s)} as told
    )
    select to_json(exists (select from revived))::text as out`,
};

/** Parks an entity whose snapshot was found corrupt by someone other than its actor. */
export const parkUnclaimed: Statement<Key & { cause: string }, null> = {
  sql: (s) => `
    insert into ${s}.schedule as c (tenant, kind, id, format, cause)
    values (${field("tenant")}, ${field("kind")}, ${field("id")}, 1, ${field("cause")})
    on conflict (tenant, kind, id) do update set due_ms = null, lane = null, cause = excluded.cause
    where c.node is null and c.cause is distinct from excluded.cause
    returning 'null' as out, ${tellFollowers(s)}`,
};

/** The nodes that hold claims. A claim expires within `ttlMs`, which keeps this to the near end of the index. */
export const claimants: Statement<{ ttlMs: number }, string[] | null> = {
  sql: (s) => `
    select json_agg(distinct node)::text as out from ${s}.schedule
    where node is not null and due_ms <= (select ${s}.now_ms()) + ${field("ttlMs")}::bigint`,
};

/** Brings the expiry of dead nodes' claims forward to now. */
export const expireClaims: Statement<{ ttlMs: number; nodes: readonly string[] }, null> = {
  sql: (s) => `
    update ${s}.schedule set due_ms = least(due_ms, ${s}.now_ms()) where ctid = any (array(
      select ctid from ${s}.schedule
      where ${arg}->'nodes' ? node and due_ms <= (select ${s}.now_ms()) + ${field("ttlMs")}::bigint
      for update skip locked))`,
};

/** Reads no table. */
export const notify: Statement<{ hint: string }, null> = {
  sql: (s) => `select 'null' as out, pg_notify(${channelOf(s)}, ${field("hint")})::text`,
};
