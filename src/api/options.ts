import { hostname } from "node:os";
import { resolve } from "node:path";
import type { ConnectionOptions } from "node:tls";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Config, RunEnv } from "../config.ts";
import { builtIns } from "../data-dir/index.ts";
import type { Driver } from "../drivers/driver.ts";
import type { Fx } from "../errors.ts";
import { type HookCall, type Hooks, hookNames } from "../hooks.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { byName, kinds } from "../kinds/index.ts";
import { delays } from "../limits.ts";
import { Id, Line } from "../machines/core/text.ts";
import { Contract } from "../machines/workspace/storage.ts";
import type { PluginProvider } from "../providers/connection.ts";
import type { Provider } from "../providers/provider.ts";
import { between, Callable, Duration, Name, parse } from "../scalars.ts";
import type { PasswordFunction } from "../sql/connection/target.ts";
import type { Store } from "../store.ts";
import { resolveTargets } from "./connecting.ts";
import { nameOfKind, register } from "./registry.ts";

/** How to run Moorline. A duration is text such as `90s` or `2 days`, or a number of milliseconds. */
export interface Options {
  /** Postgres 15 or newer. It is read as `psql` reads it, with the `PG*` variables. */
  readonly databaseUrl: string;
  /** A direct connection for LISTEN, if `databaseUrl` goes through a transaction pooler. Without one, the node polls. */
  readonly listenUrl?: string | undefined;
  /** Asks for TLS on every connection, with these options of `tls.connect`, such as `ca`, `cert` and `key`. */
  readonly databaseTls?: ConnectionOptions | undefined;
  /** Called for each new connection, as for a token that expires. It wins over any other password. */
  readonly databasePassword?: PasswordFunction | undefined;
  /** The default is `moorline`. */
  readonly schema?: string | undefined;
  /** The default is 10. The listener has one more connection. */
  readonly poolSize?: number | undefined;
  /** False only checks the schema, for hosts that migrate separately. */
  readonly migrate?: boolean | undefined;
  /** False makes this a client, which sends commands while a supervisor runs elsewhere. */
  readonly supervise?: boolean | undefined;
  /** The database is a copy of another, so nothing outside is touched until a stored setting allows it. */
  readonly copy?: boolean | undefined;
  /** For runners, local sandboxes and checkouts. The default is `.moorline`, which in a project links to work kept outside. */
  readonly dataDir?: string | undefined;
  /** Names the machine, for work that is bound to its disk. It must outlast restarts. The default is its hostname. */
  readonly host?: string | undefined;
  /** Beside `local`, which one of that name replaces. */
  readonly drivers?: readonly Driver[] | undefined;
  /** Beside `git`, which one of that name replaces. */
  readonly providers?: readonly (Provider | PluginProvider)[] | undefined;
  /** The host's own kinds, from `defineKind`. A process that is not given one leaves its entities alone. */
  readonly kinds?: readonly OwnKind[] | undefined;
  /** A supervisor adds its hooks to those that the database has. Only `settings.dropHook` takes one away. */
  readonly hooks?: Hooks | undefined;
  /** Looks up a secret that a run names. The default reads this process's environment, less Moorline's own variables. */
  readonly secrets?:
    | ((name: string, call: HookCall) => string | undefined | PromiseLike<string | undefined>)
    | undefined;
  /** Object storage for logs, transcripts and exports. By default they are kept in Postgres. */
  readonly store?: Store | undefined;
  /** Variables for every managed run and set-up command. A run's own `env` wins. Unlike `secrets`, they are not masked in its output. */
  readonly runEnv?: RunEnv | ((run: { readonly tenant: string; readonly driver: string }) => RunEnv) | undefined;
  /** Where this machine's managed runs can reach the MCP endpoint. Without it, they get no tools. */
  readonly toolsUrl?: string | (() => string | undefined) | undefined;
  /**
   * Calls in flight for each driver, provider and hook. Acquiring and releasing are counted apart, and one tenant's
   * slow calls take no room from another. The default is 64.
   */
  readonly callsPerDriver?: number | undefined;
  /** How long a dead node's work waits for another. The default is 10 seconds. */
  readonly claimTtl?: string | number | undefined;
  /** The default is 2 minutes. Keep it the same on every node. */
  readonly driverTimeout?: string | number | undefined;
  /** How long closing waits for calls in flight. The default is 5 seconds. */
  readonly shutdownGrace?: string | number | undefined;
  /** How much silence makes the listener check itself. The default is 5 minutes. */
  readonly probeAfter?: string | number | false | undefined;
  /** How long what has ended is kept, or `forever`. The default is 30 days. */
  readonly keepHistory?: string | number | undefined;
}

const { optional } = Schema;
const atLeast = (ms: number) =>
  Duration.check(
    Schema.makeFilter((value: number) => (value >= ms && value < 2 ** 31) || `must be between ${ms} ms and 24 days`),
  );

/** Drivers and providers may be instances of classes, with fields of their own, so they are checked where they stand. */
const implementing = (problem: (value: Record<string, unknown>) => string | undefined) =>
  Schema.Array(
    Schema.ObjectKeyword.check(
      Schema.makeFilter((value) => {
        const members = value as Record<string, unknown>;
        return Schema.is(Name)(members.name)
          ? (problem(members) ?? true)
          : "needs a name of letters, digits, dots, dashes or underscores";
      }),
    ),
  ).check(
    Schema.makeFilter(
      (all) => new Set(all.map((one) => (one as Driver).name)).size === all.length || "has two with the same name",
    ),
  );

function lacking(value: Record<string, unknown>, methods: readonly string[]): string | undefined {
  const method = methods.find((name) => typeof value[name] !== "function");
  return method && `needs a function named ${method}`;
}

const Checked = Schema.Struct({
  databaseUrl: Schema.String,
  listenUrl: optional(Schema.String),
  databaseTls: optional(Schema.ObjectKeyword),
  databasePassword: optional(Callable),
  schema: optional(
    Schema.String.check(
      Schema.isPattern(/^(?!pg_)[a-z_][a-z0-9_]{0,62}$/, {
        message: "must be lower-case letters, digits and underscores",
      }),
    ),
  ),
  poolSize: optional(between(1, 1000)),
  migrate: optional(Schema.Boolean),
  supervise: optional(Schema.Boolean),
  copy: optional(Schema.Boolean),
  dataDir: optional(Line),
  host: optional(Id),
  drivers: optional(
    implementing((driver) => lacking(driver, ["acquire", "inspect", "stop", "resume", "destroy", "list"])),
  ),
  providers: optional(
    implementing((provider) => {
      if (typeof provider.connect === "function") return undefined;
      if (!Schema.is(Contract)(provider.contract)) return "needs a contract";
      return lacking(provider, ["prepare", "inspect", "remove", ...(provider.contract.finalize ? ["finalize"] : [])]);
    }),
  ),
  kinds: optional(
    Schema.Array(
      Schema.declare((value): value is OwnKind => nameOfKind(value) !== value, {
        expected: "what defineKind returned",
      }),
    ).check(
      Schema.makeFilter((own) => {
        const names = [...kinds, ...own.map(({ name }) => name)];
        const taken = names.find((name, index) => names.indexOf(name) < index);
        return taken === undefined || `there is already a kind named ${taken}`;
      }),
    ),
  ),
  hooks: optional(
    Schema.Struct(
      Object.fromEntries([...hookNames, "gitCredentials", "onError"].map((name) => [name, optional(Callable)])),
    ),
  ),
  secrets: optional(Callable),
  store: optional(
    Schema.ObjectKeyword.check(
      Schema.makeFilter((store) => lacking(store as Record<string, unknown>, ["put", "get", "delete"]) ?? true),
    ),
  ),
  runEnv: optional(Schema.Union([Callable, Schema.Record(Schema.String, Schema.UndefinedOr(Schema.String))])),
  toolsUrl: optional(Schema.Union([Line, Callable])),
  callsPerDriver: optional(between(1, 100_000)),
  claimTtl: optional(atLeast(200)),
  driverTimeout: optional(atLeast(1)),
  shutdownGrace: optional(atLeast(0)),
  probeAfter: optional(Schema.Union([Schema.Literal(false), atLeast(10)])),
  keepHistory: optional(Schema.Union([Schema.Literal("forever"), Duration])),
});

function withBuiltIn<T extends { readonly name: string }>(builtIn: T, given: readonly T[] = []): readonly T[] {
  return given.some(({ name }) => name === builtIn.name) ? given : [builtIn, ...given];
}

const fromEnvironment = (withheld: readonly string[]) => (name: string) =>
  /^(MOORLINE_|DATABASE_URL$)/.test(name) || withheld.includes(name) ? undefined : process.env[name];

/** Checks options, naming the first that is wrong. It changes nothing. */
export const resolveOptions: (options: Options) => Fx<Config["Service"]> = Effect.fnUntraced(function* (options) {
  const checked = yield* parse(Checked, options, "invalid_options");
  const { probeAfter = 300_000, keepHistory = delays.historyMs } = checked;
  const { toolsUrl, runEnv = {} } = options;
  const { database, listener } = yield* resolveTargets(options);
  const dataDir = resolve(checked.dataDir ?? ".moorline");
  const layout = { dataDir, isDataDirNamed: checked.dataDir !== undefined, host: checked.host ?? hostname() };
  const { driver, provider } = builtIns(layout);
  return {
    database,
    listener,
    schema: checked.schema ?? "moorline",
    poolSize: checked.poolSize ?? 10,
    migrate: checked.migrate ?? true,
    supervise: checked.supervise ?? true,
    copy: checked.copy ?? false,
    ...layout,
    lifecycles: byName(Object.values(register(options.kinds)), ({ lifecycle }) => lifecycle),
    drivers: withBuiltIn(driver, options.drivers),
    providers: withBuiltIn<Provider | PluginProvider>(provider, options.providers),
    hooks: options.hooks,
    secrets:
      options.secrets ?? fromEnvironment(database.usesPgPassword || listener.usesPgPassword ? ["PGPASSWORD"] : []),
    store: options.store,
    runEnv: typeof runEnv === "function" ? runEnv : () => runEnv,
    toolsUrl: typeof toolsUrl === "function" ? toolsUrl : () => toolsUrl,
    callsPerDriver: checked.callsPerDriver ?? 64,
    claimTtlMs: checked.claimTtl ?? 10_000,
    driverTimeoutMs: checked.driverTimeout ?? 120_000,
    shutdownGraceMs: checked.shutdownGrace ?? 5000,
    probeAfterMs: probeAfter === false ? null : probeAfter,
    historyMs: keepHistory === "forever" ? null : keepHistory,
  };
});
