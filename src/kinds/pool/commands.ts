import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Operation } from "../../actors/gateway.ts";
import { fromRow } from "../../actors/rows.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { delays, limits } from "../../limits.ts";
import type { Message } from "../../machines/core/entity.ts";
import { type EntityOf, to, toEnsured } from "../../machines/core/protocols.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import { newPool, poolStatuses } from "../../machines/pool/protocol.ts";
import { between, Duration, Name } from "../../scalars.ts";
import { listByStatus } from "../../sql/lists.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { changeGated, requireNoTenant, requireOwnTransaction } from "../limit/gate.ts";
import { LeaseRequest } from "../run/inputs.ts";

const { String: Text, Int, optional } = Schema;

export const OnePool = Schema.Struct({ poolId: Name });

export const SetPool = Schema.Struct({
  ...OnePool.fields,
  /** It serves the leases that have this driver and this very spec. */
  driver: Name,
  /** What the driver is given for each sandbox. The default is `{}`. */
  spec: LeaseRequest.fields.spec,
  /** How many sandboxes it keeps ready. */
  size: between(1, limits.poolSizeMax),
  /** How long it keeps one before it replaces it. The default is an hour. */
  maxAge: optional(Duration.check(Schema.isGreaterThanOrEqualTo(1000, { message: "must be at least a second" }))),
});

export const PoolState = Schema.Struct({
  poolId: Text,
  status: Schema.Literals(poolStatuses),
  driver: Text,
  spec: Schema.Record(Text, Schema.Unknown),
  size: Int,
  ready: Int,
  maxAgeMs: Int,
  /** Why it last failed to make a sandbox, until it has made one. */
  failure: Schema.NullOr(Text),
}).annotate({ identifier: "Pool" });
type PoolState = typeof PoolState.Type;

export function stateOf({ id, status, context: { terms, ready, failure } }: EntityOf<"pool">): PoolState {
  return { poolId: id, status, ...terms, ready: ready.length, failure };
}

export interface Pools {
  /** Makes a pool or changes it. Runs of every tenant draw on it. */
  readonly set: Operation<typeof SetPool, PoolState>;
  /** Destroys the sandboxes that it still has. Those that runs have drawn are theirs. */
  readonly remove: Operation<typeof OnePool, PoolState>;
  readonly list: (options?: CallOptions) => Fx<readonly PoolState[]>;
}

const change = Effect.fnUntraced(function* (unit: UnitOfWork, message: Message) {
  yield* requireNoTenant(unit.tenant, "a pool");
  yield* changeGated(unit, "pool", message.id, () => Effect.succeed(message));
  return stateOf(yield* unit.get("pool", message.id));
});

export function makePools({ gateway, config }: Toolbox): Pools {
  const set = gateway.command(SetPool, ({ poolId, driver, spec = {}, size, maxAge = delays.spareMs }, unit) => {
    const terms = { driver, spec: structuredClone(spec), size, maxAgeMs: maxAge };
    return change(unit, toEnsured("pool", newPool(poolId, terms), { type: "set", terms }));
  });
  const remove = gateway.command(OnePool, ({ poolId }, unit) => change(unit, to("pool", poolId, { type: "remove" })));
  return {
    set: (input, options) => Effect.andThen(requireOwnTransaction(options, "a pool"), set(input, options)),
    remove: (input, options) => Effect.andThen(requireOwnTransaction(options, "a pool"), remove(input, options)),
    list: Effect.fnUntraced(function* (options) {
      const { run } = yield* gateway.reader(options);
      const wanted = {
        tenant: sharedTenant,
        kind: "pool",
        statuses: ["filling", "full"],
        after: null,
        limit: limits.pageSizeMax,
      };
      const pools = (yield* run(listByStatus, wanted)).rows.map((row) => fromRow(config.lifecycles, row));
      return pools.flatMap((pool) => ("unreadable" in pool ? [] : stateOf(pool as EntityOf<"pool">)));
    }),
  };
}
