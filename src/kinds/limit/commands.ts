import * as Effect from "effect/Effect";
import type { Operation } from "../../actors/gateway.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import { type Fx, refusal } from "../../errors.ts";
import { pacing } from "../../limits.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import { toEnsured } from "../../machines/core/protocols.ts";
import { gates } from "../../machines/limit/gates.ts";
import { isShared, limitId, noTerms, type Scope, type Terms } from "../../machines/limit/protocol.ts";
import { parse } from "../../scalars.ts";
import { readSettings } from "../../sql/settings.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { changeGated, requireNoTenant, requireOwnTransaction } from "./gate.ts";
import { ListLimits, SetLimit, WhichLimit } from "./inputs.ts";
import { readLine, type WaitingLine } from "./line.ts";
import { type LimitStanding, type LimitTerms, listLimits } from "./standing.ts";
import { uncounted, weighAndWake } from "./statements.ts";

type Answer = typeof LimitTerms.Type;
type Which = { readonly scope: Scope; readonly name: string | null };

export interface Limits {
  /** It binds every node at once. Lowering a limit ends nothing that is running. */
  readonly set: Operation<typeof SetLimit, Answer>;
  readonly clear: (input?: typeof WhichLimit.Encoded, options?: CallOptions) => Fx<Answer>;
  /** The tenant's limits, with what counts against each and how many wait. */
  readonly list: (input?: typeof ListLimits.Encoded, options?: CallOptions) => Fx<readonly LimitStanding[]>;
  /** The tenant's runs that wait for their turn, in order, each with the limit in its way. */
  readonly line: (input?: Record<string, never>, options?: CallOptions) => Fx<WaitingLine>;
}

function which({ agent, driver, node, everything }: typeof WhichLimit.Type): Fx<Which> {
  const named = Object.entries({ agent, driver, node, everything }).filter(([, name]) => name !== undefined);
  const [scope = "tenant", name = true] = named[0] ?? [];
  return named.length > 1
    ? Effect.fail(
        refusal(
          "invalid_input",
          `a limit has one scope, so give only one of ${named.map(([key]) => key).join(" and ")}`,
        ),
      )
    : Effect.succeed({ scope: scope as Scope, name: name === true ? null : name });
}

export const changeLimit: (unit: UnitOfWork, which: Which, change: Partial<Terms>) => Fx<Answer> = Effect.fnUntraced(
  function* (unit, { scope, name }, change) {
    const id = limitId(scope, name);
    if (isShared(scope))
      yield* requireNoTenant(unit.tenant, `a limit on ${scope === "everything" ? scope : `a ${scope}`}`);
    yield* changeGated(unit, "limit", id, () =>
      Effect.map(unit.find("limit", id), (found) => {
        const { running, leases, weight } = { ...(found?.context ?? noTerms), ...change };
        return toEnsured("limit", { id, scope, name, ...noTerms }, { type: "set", terms: { running, leases, weight } });
      }),
    );
    const { running, leases, weight } = (yield* unit.get("limit", id)).context;
    yield* unit.run(weighAndWake, { tenant: unit.tenant, weight, isChanged: scope === "tenant" });
    return { scope, name, running, leases, weight };
  },
);

export function makeLimits({ gateway, database }: Toolbox): Limits {
  /** Before the first limit, has what an earlier release left running say what it holds. */
  const countTheUncounted = Effect.gen(function* () {
    if ((yield* database.run(readSettings, null))[`gate/${gates.limits}`]) return;
    yield* Effect.forEach(
      yield* database.run(uncounted, null),
      ({ tenant, kind, id }) =>
        gateway
          .transact({ tenant }, (unit) =>
            Effect.map(
              unit.find(kind as Kind, id),
              (found) => found && unit.cascade.setOutbox(found, (outbox) => outbox),
            ),
          )
          .pipe(
            Effect.catchIf(
              ({ code }) => code === "unreadable",
              () => Effect.void,
            ),
          ),
      { concurrency: pacing.erasedAtOnceMax, discard: true },
    );
  });

  return {
    set: Effect.fnUntraced(function* (given, options) {
      const { running, leases, weight, ...scope } = yield* parse(SetLimit, given);
      const change = Object.fromEntries(
        Object.entries({ running, leases, weight }).filter(([, most]) => most !== undefined),
      );
      const limit = yield* which(scope);
      if (Object.keys(change).length === 0)
        return yield* refusal("invalid_input", "give at least one of running, leases and weight");
      if (weight !== undefined && limit.scope !== "tenant")
        return yield* refusal("invalid_input", "weight: only a tenant has one");
      yield* requireOwnTransaction(options, "a limit");
      yield* countTheUncounted;
      return yield* gateway.command(SetLimit, (_, unit) => changeLimit(unit, limit, change))(given, options);
    }),
    clear: Effect.fnUntraced(function* (given = {}, options) {
      const limit = yield* which(yield* parse(WhichLimit, given));
      yield* requireOwnTransaction(options, "a limit");
      return yield* gateway.transact(options, (unit) => changeLimit(unit, limit, noTerms));
    }),
    list: (given = {}, options) =>
      gateway.query(ListLimits, ({ all = false }, reader) => listLimits(reader, all))(given, options),
    line: (_, options) => Effect.flatMap(gateway.reader(options), readLine),
  };
}
