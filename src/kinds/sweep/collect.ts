import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Reader } from "../../actors/unit-of-work.ts";
import { type Driver, type ListedResource, labelKeys } from "../../drivers/driver.ts";
import type { Fx } from "../../errors.ts";
import { delays, limits } from "../../limits.ts";
import { derivedId } from "../../machines/core/digest.ts";
import { toEnsured } from "../../machines/core/protocols.ts";
import { driverFailures } from "../../machines/lease/failure.ts";
import { leaseStatuses } from "../../machines/lease/protocol.ts";
import { isOrphan } from "../../machines/lease/rules.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import { poolStatuses } from "../../machines/pool/protocol.ts";
import { newSweep } from "../../machines/sweep/protocol.ts";
import { listByStatus } from "../../sql/lists.ts";
import { readSettings } from "../../sql/settings.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { untilSettled } from "../core/until.ts";
import { callDriver, isListing, ownerLabels } from "../lease/driver.ts";
import { leasesOf } from "../lease/resources.ts";

export const OrphanDecision = Schema.Struct({
  driver: Schema.String,
  ref: Schema.String,
  decision: Schema.Literals(["destroy", "keep"]),
  reason: Schema.String,
});
type OrphanDecision = typeof OrphanDecision.Type;

function hasHadPools({ run }: Reader): Fx<boolean> {
  const anyPool = { tenant: sharedTenant, kind: "pool", statuses: poolStatuses, after: null, limit: 1 };
  return Effect.map(run(listByStatus, anyPool), ({ rows }) => rows.length > 0);
}

/** Destroys resources that carry this database's label and belong to no lease: after a grace, and only so many. */
export function makeOrphanCollector(
  tools: Toolbox,
): (from: Reader, dryRun: boolean) => Fx<{ orphans: OrphanDecision[]; skipped: string[] }> {
  const { config, node, gateway, until } = tools;

  /** A lease that cannot be read might be the owner, so its resource is not an orphan. */
  const isUnowned = Effect.fnUntraced(function* (
    from: Reader,
    driver: Driver,
    { ref, labels }: ListedResource,
    listed: readonly string[],
  ) {
    const holders = yield* from.run(leasesOf, { driver: driver.name, ref, host: driver.local ? config.host : null });
    if (holders.length > 0) return false;
    const lease = yield* Effect.result(read(from, "lease", labels[labelKeys.lease] ?? ""));
    return lease._tag === "Success" ? isOrphan(ref, listed, lease.success) : lease.failure.code === "not_found";
  });

  /** The intent is stored as a sweep, so an actor makes the call, and makes it again if need be. */
  const destroy = Effect.fnUntraced(function* (from: Reader, driver: Driver, { ref, labels }: ListedResource) {
    const host = driver.local ? config.host : null;
    const id = derivedId("orphan", driver.name, ref, host);
    const sweep = newSweep({
      id,
      lease: labels[labelKeys.lease] ?? "",
      driver: driver.name,
      host,
      generation: Number.MAX_SAFE_INTEGER,
      twins: [ref],
    });
    yield* gateway.transact({ tenant: from.tenant }, (unit) => unit.send(toEnsured("sweep", sweep, { type: "open" })));
    const after = yield* untilSettled(until, node.lifecycles, { tenant: from.tenant, kind: "sweep", id });
    return after === null ? "it is still being destroyed" : (after.wait?.reason ?? null);
  });

  return Effect.fnUntraced(function* (from: Reader, dryRun: boolean) {
    const orphans: OrphanDecision[] = [];
    const skipped: string[] = [];
    const { label, restoring } = yield* from.run(readSettings, null);
    const anyLease = { tenant: from.tenant, kind: "lease", statuses: leaseStatuses, after: null, limit: 1 };
    const { rows, now } = yield* from.run(listByStatus, anyLease);
    const bar = config.copy
      ? "is declared a copy"
      : restoring
        ? "is being restored"
        : rows.length === 0
          ? "has no leases"
          : null;
    if (bar !== null) return { orphans, skipped: [`no orphans were looked for, because the database ${bar}`] };

    const owners = from.tenant === sharedTenant && (yield* hasHadPools(from)) ? [from.tenant, null] : [from.tenant];
    const searches = owners.flatMap((owner) =>
      Array.from(tools.drivers.values(), (driver) => ({ driver, labels: ownerLabels(label, owner) })),
    );
    let allowance: number = limits.orphansPerSweepMax;
    for (const { driver, labels } of searches) {
      const listed = yield* Effect.result(
        callDriver(tools, { driver: driver.name, operation: "list", tenant: from.tenant }, isListing, (_, { signal }) =>
          driver.list({ labels, signal }),
        ),
      );
      if (listed._tag === "Failure")
        skipped.push(`the driver ${driver.name} was skipped: ${driverFailures[listed.failure].message}`);
      const resources = listed._tag === "Success" ? listed.success : [];
      const refs = resources.map(({ ref }) => ref);
      for (const resource of resources) {
        const isOurs =
          resource.labels[labelKeys.lease] &&
          Object.entries(labels).every(([key, value]) => resource.labels[key] === value);
        if (!isOurs || !(yield* isUnowned(from, driver, resource, refs))) continue;
        const young = resource.createdAt + delays.orphanGraceMs > now;
        const spared = young
          ? "it is within its grace period"
          : allowance-- <= 0
            ? "this sweep has reached its limit"
            : null;
        const trouble = spared ?? (dryRun ? null : yield* destroy(from, driver, resource));
        orphans.push({
          driver: driver.name,
          ref: resource.ref,
          decision: spared ? "keep" : "destroy",
          reason: trouble ?? "no lease holds it",
        });
      }
    }
    return { orphans, skipped };
  });
}
