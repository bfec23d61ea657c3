import { quickSchema } from "../core/context.ts";
import type { ChartOf } from "../core/protocols.ts";
import { monitorMachine } from "./machine.ts";
import { MonitorContext } from "./protocol.ts";

/** A task's one appointment to be looked at again. It is never pruned: its attempts and keys count over the task's life. */
export const monitorChart: ChartOf<"monitor"> = {
  name: "monitor",
  rank: 0,
  machine: monitorMachine,
  context: quickSchema(MonitorContext),
  unjournalled: ["task.changed"],
  leader: ({ id }) => ({ kind: "task", id }),
  stakes: ({ context }) => [context.number, context.attempts],
  violation: ({ context, status }) =>
    status === "scheduled" && context.schedule === null ? "it has no schedule" : null,
};
