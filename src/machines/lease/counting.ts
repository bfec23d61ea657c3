import type { Entity } from "../core/entity.ts";
import type { Used } from "../core/lifecycle.ts";
import { holding } from "../limit/demand.ts";
import type { LeaseContext, LeaseTag } from "./protocol.ts";
import { lineOf } from "./rules.ts";

type Lease = Entity<LeaseContext, LeaseTag>;

/** A lease is live from the intent to make or start its resource, until that is known to be stopped or gone. */
export function holdingOf({ context, tags }: Lease): string | null {
  const { pool, holder, heir, settlement, resource, failure, host, terms, isTrying } = context;
  const isWanted = heir !== null || settlement === null || tags.includes("starting");
  if (tags.includes("ended") || tags.includes("unadmitted") || (resource === "stopped" && !isWanted)) return null;
  const isLeaving = tags.includes("leaving") && !isWanted && failure === null;
  return holding({
    permit: "leases",
    agent: pool === undefined ? (heir ?? holder).agent : null,
    host,
    drivers: [terms.driver],
    use: tags.includes("idle") ? "idle" : isLeaving ? "leaving" : undefined,
    tries: isTrying && isWanted ? lineOf(context) : undefined,
  });
}

/** The spell that a change ends, if any. Spells follow statuses, so no gap or overlap can come between two. */
export function spellOf(before: Lease | null, after: Lease, now: number): Used | null {
  if (before === null || before.tags.includes("ended") || before.context.ref === null || now <= before.since)
    return null;
  if (after.since === before.since && !after.tags.includes("ended")) return null;
  const { pool, resource, holder, terms } = before.context;
  return {
    what: resource === "stopped" ? "stopped" : "running",
    from: before.since,
    to: now,
    task: holder.task,
    agent: pool === undefined ? holder.agent : undefined,
    driver: terms.driver,
  };
}
