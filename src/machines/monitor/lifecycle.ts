import { defineLifecycle, type Lifecycle } from "../core/lifecycle.ts";
import { monitorMachine } from "./machine.ts";
import { MonitorContext } from "./protocol.ts";
import { startKey } from "./rules.ts";

/** A task's one appointment to be looked at again. */
export const monitor: Lifecycle<MonitorContext> = defineLifecycle({
  kind: "monitor",
  machine: monitorMachine,
  context: MonitorContext,
  statuses: ["scheduled", "triggered", "cleared"],
  unjournalled: ["task.changed"],
  status: ({ is }) => ["scheduled", "triggered"].find((status) => is(`schedule.${status}`)) ?? "cleared",
  // Its attempts and its wakes' keys count over the task's whole life, so it is never pruned.
  isHistory: () => false,
  wait: ({ context, is }) => {
    const fix = ["monitor", "trigger", `--task=${context.id}`];
    if (is("schedule.scheduled.armed")) return { reason: "its next check is not yet due", fix };
    if (is("schedule.scheduled.due"))
      return { reason: `it is due, and run ${context.task?.owner} still has the task`, fix };
    if (is("wake.sent"))
      return { reason: `its wake is out, and no run with the key ${startKey(context)} has the task yet` };
    return is("wake.taken") ? { reason: "the run that it woke has not yet reported" } : null;
  },
  stakes: ({ context }) => [context.number, context.attempts],
  task: ({ id }) => id,
  violation: ({ context, is }) => (is("schedule.scheduled") && context.schedule === null ? "it has no schedule" : null),
});
