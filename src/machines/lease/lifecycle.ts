import { quickSchema } from "../core/context.ts";
import { adding } from "../core/lifecycle.ts";
import type { ChartOf } from "../core/protocols.ts";
import { holdingOf, spellOf } from "./counting.ts";
import { leaseMachine } from "./machine.ts";
import { LeaseContext, leaseStatuses } from "./protocol.ts";
import { holdsUnexportedWork, isReusable, spareKey } from "./rules.ts";

/** One compute resource, from the intent to acquire it, through every run that uses it, to its end. */
export const leaseChart: ChartOf<"lease"> = {
  name: "lease",
  rank: 3,
  machine: leaseMachine,
  context: quickSchema(LeaseContext),
  upgrades: [adding<LeaseContext>(() => ({ discarded: false }))],
  statuses: leaseStatuses,
  pins: ({ context }) => (context.warm !== null || holdsUnexportedWork(context) ? context.holder.run : null),
  stakes: ({ context: { generation, holder, heir } }) => [generation, holder.run, heir?.run],
  lookup: ({ context, tags }) => {
    if (context.pool !== undefined) return tags.includes("idle") ? spareKey(context.terms) : null;
    return tags.includes("on_offer") && isReusable(context) ? context.reuseKey : null;
  },
  priority: ({ heir, holder }) => (heir ?? holder).priority,
  holds: holdingOf,
  used: spellOf,
  violation: ({ context, status }) =>
    status === "pending_cleanup" && (context.ref === null || (context.settlement ?? context.heir) === null)
      ? "it is being cleaned up with no resource, or under a run"
      : null,
};
