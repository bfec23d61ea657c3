import * as Effect from "effect/Effect";
import type { Gateway, Operation } from "../../actors/gateway.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import { derivedId, digest } from "../../machines/core/digest.ts";
import { to } from "../../machines/core/protocols.ts";
import type { Schedule } from "../../machines/monitor/protocol.ts";
import { type Guarded, guarded, requireSeen } from "../core/seen.ts";
import { ClearMonitor, SetMonitor } from "./inputs.ts";
import type { MonitorState } from "./view.ts";
import { monitorState } from "./view.ts";

/** A task's monitor as it is now, which after a replay may not be what the key once set. */
export interface MonitorAnswer {
  readonly monitor: MonitorState | null;
  readonly replayed: boolean;
}

/** An operator's commands. Agents use the tools instead. */
export interface Monitors {
  /** Schedules a task's one monitor, `at` a time or `in` a while, replacing any other. */
  readonly set: Operation<typeof SetMonitor, MonitorAnswer>;
  /** Calls off the next wake, and cancels a woken run that has not yet started. */
  readonly clear: Operation<typeof ClearMonitor, MonitorAnswer>;
  /** Wakes the task now, even while a run has it. */
  readonly trigger: Guarded<"taskId", MonitorAnswer>;
}

type Wanted = Omit<typeof SetMonitor.Type, "taskId" | "key">;

interface MonitorChange {
  readonly taskId: string;
  readonly key: string | undefined;
  /** Null for an operator. An agent's keys are its own, and last across its runs. */
  readonly by: { readonly run: string; readonly agent: string; readonly task: string } | null;
  readonly seen?: string | undefined;
  /** Null clears. */
  readonly wanted: Wanted | null;
}

function answer(unit: UnitOfWork, taskId: string, replayed: boolean): Fx<MonitorAnswer> {
  return Effect.map(unit.find("monitor", taskId), (monitor) => ({
    monitor: monitor && monitorState(monitor),
    replayed,
  }));
}

function scheduleOf(wanted: Wanted, now: number, run: string | null): Schedule {
  const { at, notes, serviceName = null, externalRef = null, timeoutAt = null, maxAttempts = null } = wanted;
  const recoveryPolicy = wanted.recoveryPolicy ?? "wake_owner";
  return {
    nextCheckAt: at ?? now + (wanted.in ?? 0),
    notes,
    serviceName,
    externalRef,
    timeoutAt,
    maxAttempts,
    recoveryPolicy,
    run,
  };
}

/** Changes a monitor once for each key. Even for a replay, the task is first asked whether an operator may. For an agent, the tool has asked its run. */
export const changeMonitor: (unit: UnitOfWork, change: MonitorChange) => Fx<MonitorAnswer> = Effect.fnUntraced(
  function* (unit, { taskId, key, seen, by, wanted }) {
    // Both at once, so that the time from which `in` counts is the time that the schedule is judged by.
    yield* unit.lock([
      { kind: "task", id: taskId },
      { kind: "monitor", id: taskId },
    ]);
    const task = (yield* unit.get("task", taskId)).context;
    if (by === null && wanted !== null) yield* unit.send(to("task", taskId, { type: "monitor.permit", agent: null }));

    const receipt = key === undefined ? null : derivedId("monitor", by?.agent ?? null, key);
    const fingerprint = digest([taskId, wanted && scheduleOf(wanted, 0, null)]);
    // A key is filed under the caller's task and the target alike, so that it is found from either.
    const scopes = [...new Set([taskId, by?.task ?? taskId])];
    let earlier: string | null = null;
    for (const scope of scopes) earlier ??= receipt && (yield* unit.receipt(scope, receipt));
    if (earlier === fingerprint) return yield* answer(unit, taskId, true);
    if (earlier !== null)
      return yield* refusal(
        "idempotency_conflict",
        "that key was used with other arguments; use a new key for a new change",
      );

    yield* requireSeen(unit, { kind: "monitor", id: taskId }, seen);
    const run = by?.run ?? null;
    if (wanted !== null)
      yield* unit.send(to("task", taskId, { type: "monitor.set", schedule: scheduleOf(wanted, unit.moment.now, run) }));
    else if (task.monitored) yield* unit.send(to("monitor", taskId, { type: "clear", run }));
    if (receipt !== null) for (const scope of scopes) unit.storeReceipt(scope, receipt, fingerprint);
    return yield* answer(unit, taskId, false);
  },
);

export function makeMonitors(gateway: Gateway): Monitors {
  const { command } = gateway;
  return {
    set: command(SetMonitor, ({ taskId, key, ...wanted }, unit) =>
      (wanted.at === undefined) === (wanted.in === undefined)
        ? Effect.fail(refusal("invalid_input", 'give either "at" or "in"'))
        : changeMonitor(unit, { taskId, key, by: null, wanted }),
    ),
    clear: command(ClearMonitor, ({ taskId, key, seen }, unit) =>
      changeMonitor(unit, { taskId, key, seen, by: null, wanted: null }),
    ),
    trigger: guarded(gateway, "monitor", "taskId", (taskId, unit) =>
      Effect.andThen(unit.send(to("monitor", taskId, { type: "trigger" })), answer(unit, taskId, false)),
    ),
  };
}
