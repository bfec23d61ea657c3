import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import type { MoorlineError } from "../../errors.ts";
import { cliLimits, pacing } from "../../limits.ts";
import { notify } from "../../sql/claims.ts";
import type { Database } from "../../sql/database.ts";
import { schemaVersion, storedVersion } from "../../sql/migrate.ts";
import { arg, type Statement } from "../../sql/statement.ts";
import type { ServeConfig } from "../define-config.ts";
import { connect } from "../serve/database.ts";
import { type Check, check, fail, ok, warn } from "./check.ts";

type Connected = Database["Service"];

const describeServer: Statement<null, { version: number; now: number }> = {
  sql: () => `select json_build_object(
    'version', current_setting('server_version_num')::int / 10000,
    'now', extract(epoch from clock_timestamp()) * 1000
  )::text as out, ${arg}`,
};

/** Whether a notification gets through, which is what a transaction pooler prevents. */
const hears = Effect.fnUntraced(function* (database: Connected) {
  const heard = yield* database.listen;
  yield* database.run(notify, { hint: "work doctor" });
  return Option.isSome(yield* Effect.timeoutOption(Queue.take(heard), pacing.echoMs));
}, Effect.scoped);

const clock = Effect.fnUntraced(function* ({ run }: Connected) {
  const before = Date.now();
  const { now } = yield* run(describeServer, null);
  const offsetMs = Math.round((before + Date.now()) / 2 - now);
  const said = `this machine is ${Math.abs(offsetMs)} ms ${offsetMs < 0 ? "behind" : "ahead of"} the database`;
  return Math.abs(offsetMs) <= cliLimits.clockOffsetMsMax
    ? ok(said)
    : warn(`${said}; timers follow the database, but times in logs will disagree, so synchronize both`);
});

const schema = Effect.fnUntraced(function* ({ run }: Connected, { migrate = true }: ServeConfig) {
  const version = yield* storedVersion(run);
  if (version >= schemaVersion) return ok(`version ${version}`);
  const said = `version ${version}, and ${schemaVersion} is needed`;
  return migrate ? warn(`${said}; serve or migrate will bring it up to date`) : fail(`${said}; run moorline migrate`);
});

const polling = "so supervisors poll; set listenUrl to a direct connection";

/** Fails if there is no connection, since then nothing else can be learnt. */
export const checkDatabase: (config: ServeConfig, url: string) => Effect.Effect<Check[], MoorlineError, Scope.Scope> =
  Effect.fnUntraced(function* (config, url) {
    const database = yield* connect(config, url);
    const { version } = yield* database.run(describeServer, null);
    const unwritable = database.whyUnwritable();
    // Nothing can listen on a standby, so the other checks would only blame a pooler.
    if (unwritable !== null)
      return [{ name: "connection", ...fail(`${unwritable}; wait for the failover to end, or use the primary's URL`) }];
    const usable = version < 15 ? fail(`Postgres ${version} is too old; use 15 or newer`) : ok(`Postgres ${version}`);
    const direct = yield* Effect.cached(hears(yield* connect({ ...config, listenUrl: url }, url)));
    const pooler = Effect.map(direct, (works) =>
      works ? ok("none, or one in session mode") : ok("one in transaction mode, which drops notifications"),
    );
    const listener = Effect.map(config.listenUrl === undefined ? direct : hears(database), (works) =>
      works ? ok("notifications arrive") : warn(`notifications do not arrive, ${polling}`),
    );
    return [
      { name: "connection", ...usable },
      yield* check("pooler", pooler),
      yield* check("listener", listener),
      yield* check("clock", clock(database)),
      yield* check("schema", schema(database, config)),
    ];
  });
