import { adding, defineLifecycle, type Lifecycle, type View, type Wait } from "../core/lifecycle.ts";
import { orWriteOff } from "../core/write-off.ts";
import { driverFailures } from "./failure.ts";
import { leaseMachine } from "./machine.ts";
import { LeaseContext } from "./protocol.ts";
import { finalStatus, holdsUnexportedWork, isReusable } from "./rules.ts";

const live = ["acquiring", "active", "pending_cleanup", "retained"] as const;
export const leaseStatuses = [...live, "released", "expired", "failed"] as const;

function wait({ context, is }: View<LeaseContext>): Wait | null {
  const { id, failure, holder, keptUntil } = context;
  if (is("destroyed")) return null;
  if (is("stopped.awaiting_export") || is("pending_cleanup.awaiting_export")) {
    const reason = `it may hold the only copy of run ${holder.run}'s work; export that, or discard the lease`;
    return { reason, stuck: true, fix: ["retry", "run", holder.run] };
  }
  if (is("pending_cleanup.on_hold")) return { reason: `run ${holder.run} is on hold`, fix: ["resolve", holder.run] };
  if (failure !== null) {
    const { message } = driverFailures[failure];
    const reason = context.discarded ? `${message}. ${orWriteOff("lease", id)}` : message;
    return { reason, stuck: true, fix: ["retry", "lease", id] };
  }
  if (is("acquiring")) return { reason: "the driver is making it ready" };
  if (is("active")) return { reason: `run ${holder.run} is using it`, fix: ["cancel", holder.run] };
  if (is("pending_cleanup"))
    return { reason: `it is being ${is("pending_cleanup.stopping") ? "stopped" : "destroyed"}` };
  if (is("stopped.promised")) return { reason: "an unanswered call may still arrive, so its next run waits" };
  const kept = `it is kept ${is("retained") ? "warm" : "stopped"}`;
  const fix = ["discard", "lease", id];
  return keptUntil === null
    ? { reason: `${kept} for ever, as its terms ask`, stuck: true, fix }
    : { reason: kept, fix };
}

/** One compute resource, from the intent to acquire it, through every run that uses it, to its end. */
export const lease: Lifecycle<LeaseContext> = defineLifecycle({
  kind: "lease",
  machine: leaseMachine,
  context: LeaseContext,
  upgrades: [adding<LeaseContext>(() => ({ discarded: false }))],
  statuses: leaseStatuses,
  status: ({ context, is }) => live.find(is) ?? finalStatus(context),
  isHistory: ({ is }) => is("destroyed"),
  wait,
  pins: ({ context }) => (context.warm !== null || holdsUnexportedWork(context) ? context.holder.run : null),
  stakes: ({ context: { generation, holder, heir } }) => [generation, holder.run, heir?.run],
  lookup: ({ context, is }) => {
    const offered = ["retained", "stopped.kept", "pending_cleanup.stopping", "pending_cleanup.waiting_to_stop"];
    return isReusable(context) && offered.some(is) ? context.reuseKey : null;
  },
  violation: ({ context, is }) =>
    is("pending_cleanup") && (context.ref === null || context.settlement === null)
      ? "it is being cleaned up with no resource, or under a run"
      : null,
});
