import { quickSchema } from "../core/context.ts";
import type { Stored } from "../core/lifecycle.ts";
import type { ChartOf } from "../core/protocols.ts";
import { holding } from "../limit/demand.ts";
import { demandOf } from "./leasing.ts";
import { runMachine } from "./machine.ts";
import { EndStatus, hasEnded, RunContext } from "./protocol.ts";

/** The first format had no `status` region, and kept a run's status in its context. Its `watching` had no states inside. */
function toSecondFormat(stored: Stored): Stored {
  const { status: ended, ...context } = stored.context as RunContext & { status: EndStatus | null };
  const state = JSON.parse(
    JSON.stringify(stored.state)
      .replace('"managed":"watching"', '"managed":{"watching":"working"}')
      .replace('"leasing":"finding"', '"leasing":"in_line"'),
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
  upgradeCall: (call, context) =>
    call.type === "findLeases"
      ? { ...call, type: "awaitTurn", params: demandOf(context, { now: call.at, hooks: [] }) }
      : call,
  priority: ({ spec }) => spec.priority,
  // It counts until it has let go, since until then its processes may be alive.
  holds: ({ context: { released, agent, host, spec }, tags }) =>
    released || tags.includes("unadmitted")
      ? null
      : holding({ permit: "running", agent, host, drivers: spec.leases.map(({ driver }) => driver) }),
  used: (before, { status, context: { startedAt, task, agent, spec, exit, usage } }, now) =>
    startedAt === null || !hasEnded(status) || (before !== null && hasEnded(before.status))
      ? null
      : {
          what: "run",
          from: startedAt,
          to: now,
          task,
          agent,
          driver: spec.leases[0]?.driver,
          ...(usage ?? exit?.usage),
        },
  unjournalled: ["heartbeat"],
  leader: ({ task }) => ({ kind: "task", id: task }),
  stakes: ({ status, context: { hold, exported, approval } }) => [status, hold, exported, approval?.id],
  violation: ({ context, status, tags }) => {
    if (tags.includes("released") && (!hasEnded(status) || context.hold !== null)) return "it let go too early";
    return tags.includes("committed") && context.decision === null ? "it is committed with no decision" : null;
  },
};
