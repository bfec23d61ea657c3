import type { EntityOf } from "../../machines/core/protocols.ts";
import { holdsUnexportedWork } from "../../machines/lease/rules.ts";
import type { Loss } from "../core/stakes.ts";

/** A driver cannot say what is in a resource, so this is what the lease knows. */
export function stakesOfLease({ context, tags }: EntityOf<"lease">): Partial<Loss> {
  const { terms, ref, host, holder, heir, settlement, warm, pool } = context;
  const place = { driver: terms.driver, ref, host };
  if (tags.includes("ended")) return place;
  const user = heir ?? (settlement === null && pool === undefined ? holder : null);
  return {
    ...place,
    loss: `The driver ${terms.driver} destroys ${ref ?? "what it is making"}, with all that is in it.`,
    heldBy: user === null ? [] : [user.run],
    notes: [
      ...(holdsUnexportedWork(context) ? [`It may hold the only copy of run ${holder.run}'s work.`] : []),
      ...(warm === null ? [] : [`The agent that run ${warm.identity.run} left running in it is ended.`]),
    ],
  };
}
