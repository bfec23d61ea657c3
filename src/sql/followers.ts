import type { Settings } from "./settings.ts";
import { channelOf, field, type Statement } from "./statement.ts";

/** Puts a follower on record for a while. Says whether it had been on record until now. */
export const recordFollower: Statement<{ name: `follower/${string}`; lifeMs: number }, boolean> = {
  sql: (s) => `
    insert into ${s}.settings values (${field("name")}, to_jsonb(${s}.now_ms() + ${field("lifeMs")}::bigint))
    on conflict (name) do update set value = excluded.value returning to_json(xmax <> 0)::text as out`,
};

export function hasExpiredFollower(settings: Settings, now: number): boolean {
  return Object.entries(settings).some(([name, until]) => name.startsWith("follower/") && !(until > now));
}

/**
 * Takes expired followers off the record, and says so, which has any that are alive put themselves back.
 * One of the first release has no expiry and cannot do that, so it is given a hundred lives' time.
 */
export const expireFollowers: Statement<{ lifeMs: number }, null> = {
  sql: (s) => `
    with dated as (
      update ${s}.settings set value = to_jsonb(${s}.now_ms() + 100 * ${field("lifeMs")}::bigint)
      where name like 'follower/%' and value = 'true'
    ), expired as (
      delete from ${s}.settings
      where name like 'follower/%' and jsonb_typeof(value) = 'number' and value <= to_jsonb(${s}.now_ms()) returning name
    )
    select 'null' as out, pg_notify(${channelOf(s)}, 'resync')::text from expired`,
};
