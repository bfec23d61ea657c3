import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { RecoveryPolicy } from "../../machines/monitor/protocol.ts";
import { iso } from "../../scalars.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Int, NullOr, Struct, Literals } = Schema;
const Maybe = NullOr(Text);

export const MonitorState = Struct({
  status: Literals(["scheduled", "triggered", "cleared"]),
  nextCheckAt: Maybe,
  notes: Maybe,
  serviceName: Maybe,
  externalRef: Maybe,
  timeoutAt: Maybe,
  maxAttempts: NullOr(Int),
  recoveryPolicy: NullOr(RecoveryPolicy),
  scheduledBy: Literals(["agent", "operator"]),
  attempts: Int,
  clearedBecause: Maybe,
});

/** A task's monitor. */
export type MonitorState = typeof MonitorState.Type;

export function monitorState(monitor: EntityOf<"monitor">): MonitorState {
  const { schedule, attempts, clearedBecause } = monitor.context;
  return {
    status: monitor.status,
    nextCheckAt: iso(schedule?.nextCheckAt),
    notes: schedule?.notes ?? null,
    serviceName: schedule?.serviceName ?? null,
    externalRef: schedule?.externalRef ?? null,
    timeoutAt: iso(schedule?.timeoutAt),
    maxAttempts: schedule?.maxAttempts ?? null,
    recoveryPolicy: schedule?.recoveryPolicy ?? null,
    scheduledBy: schedule?.run ? "agent" : "operator",
    attempts,
    clearedBecause,
  };
}

const schema = explanationOf("monitor", { ...MonitorState.fields, taskId: Text });

export const viewOfMonitor: KindView<EntityOf<"monitor">, typeof schema> = {
  schema,
  actions: ["trigger", "clear"],
  caption: ({ context: { schedule } }) => ({ title: schedule?.notes ?? null }),
  details: (monitor) => Effect.succeed({ ...monitorState(monitor), taskId: monitor.id }),
};
