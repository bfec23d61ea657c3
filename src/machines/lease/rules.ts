import { derivedId } from "../core/digest.ts";
import type { View } from "../core/states.ts";
import type { Disposition, LeaseContext, LeaseTag, LeaseTerms } from "./protocol.ts";

/** What two runs must share for one to reuse the other's resource, or null if nobody may. */
export function reuseKey(
  terms: LeaseTerms,
  place: { task: string; workspace: string | null; path: string | null; host: string | null },
): string | null {
  const { driver, environment, spec, policy } = terms;
  // A resource is made for one checkout on its machine, if for any: a container mounts it.
  if (policy === "reuse_by_environment") return derivedId("reuse", driver, spec, environment, place.host, place.path);
  // A run without a workspace works in the resource itself, so there the task stands in for the workspace.
  if (policy === "reuse_by_workspace")
    return derivedId("reuse", driver, spec, environment, place.workspace ?? [place.task]);
  return null;
}

/** What a pool's sandbox must share with a lease to serve it. */
export function spareKey({ driver, spec }: Pick<LeaseTerms, "driver" | "spec">): string {
  return derivedId("spare", driver, spec);
}

/** A driver may have room for one spec, or on one machine, and not for another, so each has its own line. */
export function lineOf({ terms: { driver, spec }, host }: Pick<LeaseContext, "terms" | "host">): string {
  return derivedId(driver, spec, host);
}

/** What is done with the resource: the run's wish, as far as the lease's policy allows it. */
export function plan({ settlement, terms, generation, reuseKey: key, discarded }: LeaseContext): Disposition | null {
  if (discarded) return "destroy";
  if (settlement === null) return null;
  const { disposition, outcome, unexported } = settlement;
  if (unexported) return "stop_and_retain";
  // No run has ever worked in it, so there is nothing to keep.
  if (settlement.unused && generation === 1) return "destroy";
  if (disposition === "keep_running") return outcome === "succeeded" && key !== null ? disposition : "stop_and_retain";
  const failed = outcome === "failed" || outcome === "timed_out";
  return failed && terms.policy === "retain_on_failure" ? "stop_and_retain" : disposition;
}

export function holdsUnexportedWork({ settlement, discarded }: LeaseContext): boolean {
  return settlement?.unexported === true && !discarded;
}

/** Its resource is still there, and is kept for the work in it. */
export function keepsWork(context: LeaseContext): boolean {
  return holdsUnexportedWork(context) && context.resource !== "destroyed";
}

export function finalStatus({ settlement, reuseKey: key }: LeaseContext): "released" | "expired" | "failed" {
  if (settlement === null || settlement.exportFailed) return "failed";
  if (key !== null || settlement.outcome === "succeeded") return "released";
  return settlement.outcome === "cancelled" ? "expired" : "failed";
}

export function isReusable(context: LeaseContext): boolean {
  const { reuseKey: key, heir, settlement } = context;
  return key !== null && heir === null && settlement?.unexported === false && plan(context) !== "destroy";
}

/**
 * Whether a listed resource with this lease's label is none of its business. While it is acquiring, any may yet be.
 * Another ref proves a twin only beside the lease's own: alone, it may be the same resource under a new name.
 */
export function isOrphan(
  ref: string,
  listed: readonly string[],
  { context, tags }: View<LeaseContext, LeaseTag>,
): boolean {
  return tags.includes("ended") || (context.ref !== null && context.ref !== ref && listed.includes(context.ref));
}
