import { and, assign, enqueueActions, not, stateIn } from "xstate";
import { limits } from "../../limits.ts";
import { ignore, refuse, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import { chart, raiseWithin, review, wakeUp } from "./chart.ts";
import { MonitorContext, WakeReason } from "./protocol.ts";
import { advanceYields, escalate, ineligibility, isReserved, outOfBounds } from "./rules.ts";

const because = (reason: string) => chart.assign({ clearedBecause: reason });

const untilTriggered =
  (reason: (context: MonitorContext) => string) =>
  ({ context }: View<MonitorContext>): Wait => ({
    reason: reason(context),
    fix: ["monitor", "trigger", `--task=${context.id}`],
  });

const fire = (reason: WakeReason) => [
  chart.assign(({ context }) => ({
    attempts: context.attempts + (reason === "signalled" ? 0 : 1),
    yields: advanceYields(context, "waiting", { fate: "fired" }),
  })),
  wakeUp(reason),
];

/** Clears the monitor and carries out its recovery policy, in the one step. */
const giveUp = (reason: "timed_out" | "attempts_spent") =>
  chart.enqueueActions(({ context, event, enqueue }) => {
    const why = reason === "timed_out" ? "the monitor timed out" : "the monitor has spent its attempts";
    const policy = context.schedule?.recoveryPolicy;
    enqueue(because(why));
    if (policy === "wake_owner") enqueue(wakeUp(reason));
    else enqueue({ type: "send", params: escalate(context, event, why, policy === "create_recovery_task") });
  });

const lapse = chart.enqueueActions(({ context: { task, agent }, enqueue }) => {
  enqueue.assign({ clearedBecause: task && ineligibility(task, agent) });
  enqueue(raiseWithin({ type: "abandon" }));
});

export const scheduleRegion = chart.createStateConfig({
  initial: "none",
  on: {
    set: {
      target: ".scheduled",
      actions: enqueueActions(({ context, event, enqueue }) => {
        const refusal = outOfBounds(context, event.schedule, event);
        if (refusal !== null) return enqueue({ type: "refuse", params: refusal });
        const { schedule, task } = event;
        const number = context.number + 1;
        const yields = context.yields.map((entry) =>
          entry.fate === "waiting" ? { ...entry, number, ownReceipt: entry.run === schedule.run } : entry,
        );
        enqueue.assign({ schedule, task, number, yields, agent: task.assignee, clearedBecause: null });
        enqueue(raiseWithin({ type: "abandon" }));
      }),
    },
    clear: ignore,
    yield: {
      actions: refuse(
        "not_accepted",
        () => "this task has no monitor to yield to: call set_task_monitor first, or complete with another verdict",
      ),
    },
  },
  states: {
    none: { meta: { status: "cleared" } },
    scheduled: {
      initial: "armed",
      meta: { status: "scheduled" },
      after: { timeout: { target: "cleared", actions: giveUp("timed_out") } },
      on: {
        clear: { target: "cleared", actions: because("it was cleared on request") },
        trigger: {
          target: "triggered",
          actions: [
            send(({ context: { id, task, yields } }) =>
              yields.some(({ run }) => run === task?.owner) ? to("task", id, { type: "release" }) : null,
            ),
            ...fire("triggered"),
          ],
        },
        yield: {
          guard: ({ context, event }) => event.agent === context.agent && !isReserved(context.schedule?.serviceName),
          actions: assign(({ context: { yields, number, schedule }, event: { run, agent } }) => ({
            yields: [
              ...yields,
              { run, agent, number, ownReceipt: schedule?.run === run, fate: "waiting" as const },
            ].slice(-limits.yieldsKeptMax),
          })),
        },
      },
      states: {
        armed: {
          meta: { wait: untilTriggered(() => "its next check is not yet due") },
          after: { check: "due" },
          always: [
            { guard: "isIneligible", target: "#cleared", actions: lapse },
            { guard: "isSignalled", target: "#triggered", actions: fire("signalled") },
          ],
        },
        // It waits here, at no cost in attempts, while a run has the task.
        due: {
          meta: { wait: untilTriggered(({ task }) => `it is due, and run ${task?.owner} still has the task`) },
          always: [
            { guard: "isIneligible", target: "#cleared", actions: lapse },
            { guard: "isPastTimeout", target: "#cleared", actions: giveUp("timed_out") },
            { guard: "isTaskFree", target: "#triggered", actions: fire("due") },
          ],
        },
      },
    },
    triggered: {
      id: "triggered",
      meta: { status: "triggered" },
      // A wake that nobody acts on times out too. A run that is at work is left to finish first.
      after: {
        timeout: [
          {
            guard: stateIn({ wake: "sent" }),
            target: "cleared",
            actions: [raiseWithin({ type: "abandon" }), giveUp("timed_out")],
          },
          { actions: review },
        ],
      },
      always: { guard: "isIneligible", target: "cleared", actions: lapse },
      on: {
        review: {
          guard: and(["isPastTimeout", "isTaskFree", not("isAwake")]),
          target: "cleared",
          actions: giveUp("timed_out"),
        },
        clear: { target: "cleared", actions: because("it was cleared on request") },
        answered: { guard: "hasSpentAttempts", target: "cleared", actions: giveUp("attempts_spent") },
      },
    },
    cleared: {
      id: "cleared",
      meta: { status: "cleared" },
      entry: [assign({ yields: ({ context }) => advanceYields(context, "waiting", { fate: "cleared" }) }), review],
    },
  },
});
