import { quickSchema } from "../core/context.ts";
import { adding } from "../core/lifecycle.ts";
import type { ChartOf } from "../core/protocols.ts";
import { taskMachine } from "./machine.ts";
import { TaskContext } from "./protocol.ts";

/** The host's unit of work: its status, and which one run owns it. */
export const taskChart: ChartOf<"task"> = {
  name: "task",
  rank: 0,
  machine: taskMachine,
  context: quickSchema(TaskContext),
  // A monitor that is spent says so when it next hears from its task.
  upgrades: [adding<TaskContext>(({ monitored }) => ({ mayWake: monitored, followers: [] }))],
  unjournalled: ["monitor.changed"],
  leads: true,
  leader: ({ id }) => ({ kind: "task", id }),
  stakes: ({ context }) => context.owner?.run ?? null,
  // A wake's run is modelled on it.
  pins: ({ context }) => (context.mayWake ? context.template : null),
  violation: ({ context, status, tags }) => {
    if (status !== context.status) return "its status and its state disagree";
    return tags.includes("owned") === (context.owner !== null) ? null : "its owner and its state disagree";
  },
};
