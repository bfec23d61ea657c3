import { and, not, setup, stateIn } from "xstate";
import { limits } from "../../limits.ts";
import type { ChartEvent, Nothing } from "../core/chart.ts";
import { declareEffects, until } from "../core/chart.ts";
import { isFinished } from "../task/protocol.ts";
import type { MonitorEvent, MonitorMeta } from "./protocol.ts";
import { MonitorContext, WakeReason } from "./protocol.ts";
import { ineligibility, startKey } from "./rules.ts";

type Internal =
  | { type: "wake"; reason: WakeReason; unscheduled: boolean }
  | { type: "abandon" }
  | { type: "answered" }
  | { type: "review" };

export const chart = setup({
  types: {} as {
    context: MonitorContext;
    input: MonitorContext;
    events: ChartEvent<MonitorEvent | Internal, Nothing>;

    meta: MonitorMeta;
  },
  actions: declareEffects<Nothing>(),
  guards: {
    isIneligible: ({ context }) => context.task !== null && ineligibility(context.task, context.agent) !== null,
    isTaskFree: ({ context }) => context.task?.owner === null,
    isPastTimeout: ({ context, event }) => (context.schedule?.timeoutAt ?? Infinity) <= event.now,
    hasSpentAttempts: ({ context }) => context.attempts >= (context.schedule?.maxAttempts ?? Infinity),
    isScheduled: stateIn({ schedule: "scheduled" }),
    mayTimeOut: and([
      stateIn({ schedule: "triggered" }),
      ({ context }) => typeof context.schedule?.timeoutAt === "number",
    ]),
    isAwake: not(stateIn({ wake: "idle" })),
    hasNewSignals: ({ context: { signals } }) => signals.came > signals.sent,
    hasUnreadSignals: ({ context: { signals } }) => signals.came > signals.read,
    hasAnsweredSignals: ({ context, event }) =>
      event.type === "run.ended" &&
      event.fate === "reported" &&
      event.key !== null &&
      event.key === context.signals.readBy,
    canBeWoken: ({ context: { task } }) => task?.hasRun === true && task.owner === null && !isFinished(task.status),
    // A woken run that the task was taken from may never end, so it is not waited for.
    isSignalled: and(["hasNewSignals", "canBeWoken", not(stateIn({ wake: "sent" }))]),
    wasLeftWithoutSignals: and([
      not("isAwake"),
      ({ context: { signals }, event }) =>
        signals.sent > signals.read && "key" in event && event.key !== signals.readBy,
    ]),
    isNewsTooLate: ({ context: { wake, task } }) =>
      wake?.reason === "signalled" && task !== null && isFinished(task.status),
    // An agent clears its monitor, and not what others have sent it.
    mayCallOff: ({ context: { wake, signals }, event }) =>
      wake !== null && event.type === "clear" && (event.run === null || signals.sent === signals.read),
    wasAnswered: ({ event }) => event.type === "run.ended" && event.fate !== "lost",
    mayDeliverAgain: ({ context }) => (context.wake?.delivery ?? Infinity) < limits.wakeDeliveriesMax,
    isWokenRun: ({ context, event }) => "key" in event && event.key === startKey(context),
  },
  delays: {
    check: ({ context, event }) => until(context.schedule?.nextCheckAt, event),
    timeout: ({ context, event }) => until(context.schedule?.timeoutAt, event),
  },
});

type MonitorAction = ReturnType<typeof chart.enqueueActions>;

export const raiseWithin = (internal: Internal): MonitorAction =>
  chart.raise(({ event: { now, hooks } }) => ({ ...internal, now, hooks }));

/** Has the task told whether a wake may still come. The last one in a step finds both regions at rest. */
export const review = raiseWithin({ type: "review" });

/** Every wake carries the signals that have gathered, so they ask for no other. */
export const wakeUp = (reason: WakeReason, unscheduled = false): MonitorAction =>
  chart.enqueueActions(({ context: { signals }, enqueue }) => {
    const wakes = signals.wakes + (reason === "signalled" ? 1 : 0);
    enqueue.assign({ signals: { ...signals, sent: signals.came, wakes } });
    enqueue(raiseWithin({ type: "wake", reason, unscheduled }));
  });
