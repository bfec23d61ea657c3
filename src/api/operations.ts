import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Semaphore from "effect/Semaphore";
import type { Gateway, Operation } from "../actors/gateway.ts";
import { Signals } from "../actors/signals.ts";
import { Supervisor, type SupervisorNeeds, supervise } from "../actors/supervisor.ts";
import { Config } from "../config.ts";
import { watchDisk } from "../disk-health.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { SharedTools } from "../kinds/core/toolbox.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { parse } from "../scalars.ts";
import { Database } from "../sql/database.ts";
import { dropHook, type Settings, writeSetting } from "../sql/settings.ts";
import { ailing, Troubles } from "../troubles.ts";
import * as inputs from "./inputs.ts";
import { kindNamed, nameOfKind, Registry } from "./registry.ts";
import type { Health } from "./views.ts";

/** This process's supervisor. */
export interface NodeControls {
  /** Starts nothing new. Calls in flight finish, and runs stay watched. */
  readonly drain: () => Fx<void>;
  readonly resume: () => Fx<void>;
  /** Does all that is due, and returns. With no supervisor running, it is one for that long, for all kinds `except`. */
  readonly reconcile: (input?: { readonly except?: readonly (Kind | OwnKind)[] | undefined }) => Fx<void>;
  /** Reads no table. */
  readonly health: () => Fx<Health>;
}

/** Settings that are stored, and reach every node at once. The `tenant` option is refused, unless it equals `forTenant`. */
export interface SharedSettings {
  /** While a restore is declared, no timer fires and no call is begun. */
  readonly setRestoring: Operation<typeof Schema.Boolean, void>;
  /** Lets nodes that were declared to run on a copy touch outside resources. */
  readonly setCopiesMayAct: Operation<typeof Schema.Boolean, void>;
  /** A disabled provider gets no call. Its cleanup waits, and new runs that need it are refused. */
  readonly setProviderEnabled: Operation<typeof inputs.EnableProvider, void>;
  /** Goes on without a hook that a supervisor has declared. One that starts with it declares it again. */
  readonly dropHook: Operation<typeof inputs.DropHook, void>;
}

export const makeNodeControls: Effect.Effect<
  NodeControls,
  never,
  SupervisorNeeds | Supervisor | SharedTools | Registry | Scope.Scope
> = Effect.gen(function* () {
  const context = yield* Effect.context<SupervisorNeeds>();
  const { running } = yield* Supervisor;
  const { node, drivers, providers } = yield* SharedTools;
  const registry = yield* Registry;
  const { host, dataDir } = yield* Config;
  const diskProblem = running === null ? Effect.succeed(null) : yield* watchDisk(dataDir);
  const signals = yield* Signals;
  const { whyUnwritable } = yield* Database;
  const troubles = yield* Troubles;
  const turn = Semaphore.makeUnsafe(1);
  const setDrained = (drained: boolean) => () =>
    Effect.sync(() => {
      node.drained = drained;
      running?.setDrained(drained);
    });

  return {
    drain: setDrained(true),
    resume: setDrained(false),
    reconcile: Effect.fnUntraced(function* (input = {}) {
      const given = Array.isArray(input?.except) ? { ...input, except: input.except.map(nameOfKind) } : input;
      const { except = [] } = yield* parse(inputs.Reconcile, given);
      for (const kind of except) yield* kindNamed(registry, kind);
      if (running !== null) return yield* running.quiet();
      yield* Effect.flatMap(supervise(except), ({ quiet }) => quiet()).pipe(
        Effect.scoped,
        Effect.provide(context),
        turn.withPermits(1),
      );
    }),
    health: () =>
      Effect.map(diskProblem, (disk) => {
        const { actors = 0, overdue = false, failing = false } = running?.pulse() ?? {};
        const listener = signals.state();
        const database = whyUnwritable() ?? (failing ? "the database cannot be reached" : null);
        const problems = [
          ...(disk === null ? [] : [disk]),
          ...(database === null ? [] : [database]),
          ...(listener === "down" ? ["the listener is down"] : []),
          ...ailing(troubles).map((loop) => `${loop} crashed, and was restarted; see the log`),
          ...(overdue ? ["work is overdue"] : []),
        ];
        return {
          status: problems.length > 0 ? "degraded" : "ok",
          problems,
          listener,
          supervising: running !== null,
          drained: node.drained,
          actors,
          host,
          drivers: [...drivers.keys()],
          providers: [...providers.keys()],
        };
      }),
  };
});

const unscoped = refusal(
  "invalid_input",
  "tenant: does not scope a setting, so leave it out; only a provider can be set for one tenant, with forTenant",
);

export function makeSharedSettings({ query }: Gateway): SharedSettings {
  const flag =
    <S extends Schema.Top & Schema.Codec<unknown, unknown>>(
      schema: S,
      change: (input: S["Type"]) => { name: keyof Settings; on: boolean; forTenant?: string | undefined },
    ): Operation<S, void> =>
    (given, options) =>
      query(schema, (input, { tenant, run }) => {
        const { name, on, forTenant } = change(input);
        // Whoever names a tenant expects the others to be left alone.
        return options?.tenant === undefined || tenant === forTenant
          ? Effect.asVoid(run(writeSetting, { name, value: on || null, wake: true }))
          : Effect.fail(unscoped);
      })(given, options);
  return {
    setRestoring: flag(Schema.Boolean, (on) => ({ name: "restoring", on })),
    setCopiesMayAct: flag(Schema.Boolean, (on) => ({ name: "copiesMayAct", on })),
    dropHook: (given, options) =>
      query(inputs.DropHook, (hook, { run }) =>
        Effect.gen(function* () {
          if (options?.tenant !== undefined) return yield* unscoped;
          if (!(yield* run(dropHook, { hook }))) return yield* refusal("not_found", `the hook ${hook} is not declared`);
        }),
      )(given, options),
    setProviderEnabled: flag(inputs.EnableProvider, ({ provider, enabled, forTenant }) => ({
      name: forTenant === undefined ? `disabled/${provider}` : `disabled/${provider}/${forTenant}`,
      on: !enabled,
      forTenant,
    })),
  };
}
