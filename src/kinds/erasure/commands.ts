import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Operation } from "../../actors/gateway.ts";
import { type Fx, refusal } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { closedGate } from "../../machines/core/closing.ts";
import { toEnsured } from "../../machines/core/protocols.ts";
import { erasureId, newErasure } from "../../machines/erasure/protocol.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import { parse, Tenant } from "../../scalars.ts";
import { listTenants } from "../../sql/lists.ts";
import { writeSetting } from "../../sql/settings.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { remainsOf } from "./remains.ts";
import { countRows } from "./statements.ts";

const { String: Text, Int, Boolean: Flag, Struct } = Schema;

export const EraseTenant = Struct({
  /** Whom to erase. */
  tenant: Tenant,
  /** Only lists what would be lost. */
  dryRun: Schema.optional(Flag),
});

export const Erasure = Struct({
  /** Wait for this `erasure` to be `erased`. A dry run names it, and does not make it. */
  erasureId: Text,
  dryRun: Flag,
  /** How many rows it has, of each kind. */
  counts: Schema.Record(Text, Int),
  /** What is still in use or kept, and what is lost with each. */
  losses: Schema.Array(Struct({ kind: Text, id: Text, loss: Text })),
  /** How many more there are than are listed. */
  moreLosses: Int,
}).annotate({ identifier: "Erasure" });

/** In order. With `more`, these are the first thousand. */
export const TenantNames = Struct({ items: Schema.Array(Text), more: Flag });

export interface Tenants {
  /** The names of the tenants that have anything. */
  readonly list: () => Fx<typeof TenantNames.Type>;
  /**
   * Cancels a tenant's runs, destroys its sandboxes and checkouts with whatever only they hold, and deletes every row and
   * file. It returns once that is stored as an intent, which any node carries out. Until it is over the tenant can make nothing.
   */
  readonly erase: Operation<typeof EraseTenant, typeof Erasure.Type>;
}

export function makeTenants(tools: Toolbox): Tenants {
  const { gateway, database } = tools;
  return {
    list: () =>
      Effect.map(database.run(listTenants, { limit: limits.tenantsShownMax + 1 }), (names) => ({
        items: names.slice(0, limits.tenantsShownMax),
        more: names.length > limits.tenantsShownMax,
      })),
    erase: Effect.fnUntraced(function* (input, options) {
      const { tenant, dryRun = false } = yield* parse(EraseTenant, input);
      if (options?.tenant !== undefined || options?.transaction)
        return yield* refusal(
          "invalid_input",
          "name the tenant in the input, and give neither tenant nor transaction as an option",
        );
      if (tenant === sharedTenant)
        return yield* refusal(
          "invalid_input",
          `tenant: ${sharedTenant} holds what all tenants share, so it cannot be erased`,
        );
      const id = erasureId(tenant);
      const counts = yield* database.run(countRows, { tenant });
      const remains = yield* remainsOf(tools, tenant, false);
      if (!dryRun) {
        yield* gateway.transact(undefined, (unit) =>
          Effect.andThen(
            unit.send(toEnsured("erasure", newErasure(tenant), { type: "open", tenant })),
            unit.run(writeSetting, { name: `gate/${closedGate(tenant)}`, value: true, wake: true }),
          ),
        );
      }
      const losses = remains
        .slice(0, limits.lossesShownMax)
        .map(({ entity, loss }) => ({ kind: entity.kind, id: entity.id, loss }));
      return { erasureId: id, dryRun, counts, losses, moreLosses: remains.length - losses.length };
    }),
  };
}
