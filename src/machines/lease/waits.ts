import type { View, Wait } from "../core/states.ts";
import { orWriteOff } from "../core/write-off.ts";
import { driverFailures } from "./failure.ts";
import { LeaseContext } from "./protocol.ts";

type Waiting = (view: View<LeaseContext>) => Wait;

/** A driver's failure is shown through every later attempt, until one is answered. */
function unlessFailing(wait: (context: LeaseContext) => Wait): Waiting {
  return ({ context }) => {
    const { id, failure, discarded } = context;
    if (failure === null) return wait(context);
    const { message } = driverFailures[failure];
    return {
      reason: discarded ? `${message}. ${orWriteOff("lease", id)}` : message,
      stuck: true,
      fix: ["retry", "lease", id],
    };
  };
}

const kept = (how: string) =>
  unlessFailing(({ id, keptUntil }) => {
    const fix = ["discard", "lease", id];
    return keptUntil === null
      ? { reason: `it is kept ${how} for ever, as its terms ask`, stuck: true, fix }
      : { reason: `it is kept ${how}`, fix };
  });

/** What a lease's states say that it is waiting for. */
export const leaseWaits = {
  acquiring: unlessFailing(() => ({ reason: "the driver is making it ready" })),
  turn: () => ({ reason: "it waits for its turn under a limit" }),
  room: unlessFailing(() => ({ reason: "its driver has no capacity, so it waits in line" })),
  spare: unlessFailing(({ pool }) => ({ reason: `the pool ${pool} keeps it ready` })),
  active: unlessFailing(({ holder }) => ({ reason: `run ${holder.run} is using it`, fix: ["cancel", holder.run] })),
  stopping: unlessFailing(() => ({ reason: "it is being stopped" })),
  destroying: unlessFailing(() => ({ reason: "it is being destroyed" })),
  promised: unlessFailing(() => ({ reason: "an unanswered call may still arrive, so its next run waits" })),
  warm: kept("warm"),
  stopped: kept("stopped"),
  hold: ({ context: { holder } }) => ({ reason: `run ${holder.run} is on hold`, fix: ["resolve", holder.run] }),
  export: ({ context: { holder } }) => ({
    reason: `it may hold the only copy of run ${holder.run}'s work; export that, or discard the lease`,
    stuck: true,
    fix: ["retry", "run", holder.run],
  }),
} satisfies Record<string, Waiting>;
