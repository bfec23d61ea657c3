import { arg, channelOf, field, type Statement } from "./statement.ts";

/** What every node shares, by name. */
export interface Settings {
  /** Marks the resources that this database acquired. */
  readonly label: string;
  readonly restoring?: boolean;
  readonly copiesMayAct?: boolean;
  readonly hooks?: readonly string[];
  readonly [contract: `contract/${string}`]: unknown;
  /** `disabled/<provider>` for every tenant, or `disabled/<provider>/<tenant>`. */
  readonly [disabled: `disabled/${string}`]: true | undefined;
  /** One for each of a moment's `gates`. */
  readonly [gate: `gate/${string}`]: true | undefined;
  /** One for each process that follows every change, with the time when it expires. */
  readonly [follower: `follower/${string}`]: number | true | undefined;
}

export function gatesIn(settings: Settings): string[] | undefined {
  const gates = Object.keys(settings).flatMap((name) => (name.startsWith("gate/") ? name.slice("gate/".length) : []));
  return gates.length === 0 ? undefined : gates;
}

export const readSettings: Statement<null, Settings> = {
  sql: (s) => `select jsonb_object_agg(name, value)::text as out, ${arg} from ${s}.settings where name <> 'tokenKey'`,
};

export const readTokenKey: Statement<null, string> = {
  sql: (s) => `select value::text as out, ${arg} from ${s}.settings where name = 'tokenKey'`,
};

/** Sets a setting, or with null removes it. With `wake` it wakes the nodes, but only if that changed anything. */
export const writeSetting: Statement<{ name: keyof Settings; value: unknown; wake?: true }, null> = {
  sql: (s) => `
    with removed as (
      delete from ${s}.settings where name = ${field("name")} and ${arg}->'value' = 'null' returning name
    ), stored as (
      insert into ${s}.settings as old select ${field("name")}, ${arg}->'value' where ${arg}->'value' <> 'null'
      on conflict (name) do update set value = excluded.value where old.value <> excluded.value returning name
    )
    select 'null' as out, pg_notify(${channelOf(s)}, 'work')::text
    from (select name from removed union all select name from stored) changed where ${arg} ? 'wake'`,
};

/** The one way to take a hook out of those that are declared. Says whether it was among them. */
export const dropHook: Statement<{ hook: string }, true | null> = {
  sql: (s) => `
    update ${s}.settings set value = value - ${field("hook")}
    where name = 'hooks' and value ? ${field("hook")} and set_config('moorline.dropping_hook', 'on', true) = 'on'
    returning 'true' as out, pg_notify(${channelOf(s)}, 'work')::text`,
};
