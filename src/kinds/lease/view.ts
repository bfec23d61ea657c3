import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { leaseStatuses, Policy, Resource } from "../../machines/lease/protocol.ts";
import { holdsUnexportedWork } from "../../machines/lease/rules.ts";
import { iso } from "../../scalars.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Literals } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("lease", {
  status: Literals(leaseStatuses),
  driver: Text,
  policy: Policy,
  resource: Resource,
  ref: Maybe,
  host: Maybe,
  /** Empty for a pool's. */
  runId: Text,
  poolId: Maybe,
  generation: Int,
  attempts: Int,
  failure: Maybe,
  keptUntil: Maybe,
  holdsUnexportedWork: Flag,
});

export const viewOfLease: KindView<EntityOf<"lease">, typeof schema> = {
  schema,
  actions: ["retry", "discard"],
  details: ({ context }) => {
    const { terms, resource, ref, host, holder, generation, attempts, failure, keptUntil } = context;
    return Effect.succeed({
      driver: terms.driver,
      policy: terms.policy,
      resource,
      ref,
      host,
      runId: holder.run,
      poolId: context.pool ?? null,
      generation,
      attempts,
      failure,
      keptUntil: iso(keptUntil),
      holdsUnexportedWork: resource !== "destroyed" && holdsUnexportedWork(context),
    });
  },
};
