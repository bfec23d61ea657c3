import { quickSchema } from "../core/context.ts";
import type { Stored } from "../core/lifecycle.ts";
import type { ChartOf } from "../core/protocols.ts";
import { runMachine } from "./machine.ts";
import { EndStatus, hasEnded, RunContext } from "./protocol.ts";

/** The first format had no `status` region, and kept a run's status in its context. Its `watching` had no states inside. */
function toSecondFormat(stored: Stored): Stored {
  const { status: ended, ...context } = stored.context as RunContext & { status: EndStatus | null };
  const state = JSON.parse(
    JSON.stringify(stored.state).replace('"managed":"watching"', '"managed":{"watching":"working"}'),
  );
  const status = ended ? { ended } : context.startedAt === null ? "queued" : "running";
  return {
    state: { ...state, status },
    context: {
      ...context,
      checkoutRebuilt: false,
      launchWaits: 0,
      launchFailure: null,
      ...(context.runner && { logsOnDisk: true }),
    },
  };
}

/** One execution of an agent on a task. */
export const runChart: ChartOf<"run"> = {
  name: "run",
  rank: 0,
  machine: runMachine,
  context: quickSchema(RunContext),
  upgrades: [toSecondFormat],
  unjournalled: ["heartbeat"],
  leader: ({ task }) => ({ kind: "task", id: task }),
  stakes: ({ status, context: { hold, exported, approval } }) => [status, hold, exported, approval?.id],
  violation: ({ context, status, tags }) => {
    if (tags.includes("released") && (!hasEnded(status) || context.hold !== null)) return "it let go too early";
    return tags.includes("committed") && context.decision === null ? "it is committed with no decision" : null;
  },
};
