import { quickSchema } from "../core/context.ts";
import type { ChartOf } from "../core/protocols.ts";
import { monitorMachine } from "./machine.ts";
import { MonitorContext, noSignals } from "./protocol.ts";

/** A task's one appointment to be looked at again. It is never pruned: its attempts and keys count over the task's life. */
export const monitorChart: ChartOf<"monitor"> = {
  name: "monitor",
  rank: 0,
  machine: monitorMachine,
  context: quickSchema(MonitorContext),
  upgrades: [
    ({ state, context }) => ({
      state: { ...(state as object), signals: "none" },
      context: { ...(context as object), signals: noSignals },
    }),
  ],
  unjournalled: ["task.changed"],
  leader: ({ id }) => ({ kind: "task", id }),
  stakes: ({ context }) => [context.number, context.attempts],
  violation: ({ context, status }) =>
    status === "scheduled" && context.schedule === null ? "it has no schedule" : null,
};
