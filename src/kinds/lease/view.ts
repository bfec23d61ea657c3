import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { driverFailures } from "../../machines/lease/failure.ts";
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
  taskId: Maybe,
  poolId: Maybe,
  generation: Int,
  attempts: Int,
  failure: Maybe,
  keptUntil: Maybe,
  holdsUnexportedWork: Flag,
});

/** Undefined leaves it to the lease's wait. */
function problemOf({ status, context, tags }: EntityOf<"lease">): string | undefined {
  const { failure, settlement, terms } = context;
  if (failure !== null) return driverFailures[failure].message;
  const isKeptToLookAt = terms.policy === "retain_on_failure" && tags.includes("on_offer");
  if (isKeptToLookAt && (settlement?.outcome === "failed" || settlement?.outcome === "timed_out"))
    return "it is kept because its run failed";
  if (status !== "failed" || (holdsUnexportedWork(context) && !tags.includes("ended"))) return undefined;
  if (settlement?.exportFailed) return "its run's work could not be exported";
  return settlement && !settlement.unused ? "its run did not succeed" : "it never became ready";
}

export const viewOfLease: KindView<EntityOf<"lease">, typeof schema> = {
  schema,
  actions: ["retry", "discard"],
  caption: (lease) => {
    const { terms, ref, holder } = lease.context;
    const title = ref === null ? terms.driver : `${terms.driver} ${ref}`;
    return { taskId: holder.task ?? null, title, problem: problemOf(lease) };
  },
  details: ({ context }) => {
    const { terms, resource, ref, host, holder, generation, attempts, failure, keptUntil } = context;
    return Effect.succeed({
      driver: terms.driver,
      policy: terms.policy,
      resource,
      ref,
      host,
      runId: holder.run,
      taskId: holder.task ?? null,
      poolId: context.pool ?? null,
      generation,
      attempts,
      failure,
      keptUntil: iso(keptUntil),
      holdsUnexportedWork: resource !== "destroyed" && holdsUnexportedWork(context),
    });
  },
};
