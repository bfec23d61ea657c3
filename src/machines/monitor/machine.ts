import { type AnyStateMachine, and, assign, enqueueActions, not, setup, stateIn } from "xstate";
import { limits } from "../../limits.ts";
import { type ChartEvent, declareEffects, ignore, type Nothing, refuse, send, until } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import type { View, Wait } from "../core/states.ts";
import type { MonitorContext, MonitorEvent, MonitorMeta, WakeReason } from "./protocol.ts";
import {
  advanceYields,
  deliver,
  escalate,
  ineligibility,
  isReserved,
  outOfBounds,
  shortened,
  startKey,
  weigh,
} from "./rules.ts";

type Internal = { type: "wake"; reason: WakeReason } | { type: "abandon" } | { type: "answered" } | { type: "review" };

const chart = setup({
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
    isSpent: and([not(stateIn({ schedule: "scheduled" })), stateIn({ wake: "idle" })]),
    hasWake: ({ context }) => context.wake !== null,
    wasAnswered: ({ event }) => event.type === "run.ended" && event.fate !== "lost",
    mayDeliverAgain: ({ context }) => (context.wake?.delivery ?? Infinity) < limits.wakeDeliveriesMax,
    isWokenRun: ({ context, event }) => "key" in event && event.key === startKey(context),
  },
  delays: {
    check: ({ context, event }) => until(context.schedule?.nextCheckAt, event),
    timeout: ({ context, event }) => until(context.schedule?.timeoutAt, event),
  },
});

const raise = (internal: Internal) => chart.raise(({ event: { now, hooks } }) => ({ ...internal, now, hooks }));
const because = (reason: string) => chart.assign({ clearedBecause: reason });

/** Has the task told whether a wake may still come. The last one in a step finds both regions at rest. */
const review = raise({ type: "review" });

const tellTask = (mayWake: boolean) =>
  chart.enqueueActions(({ context, enqueue }) =>
    enqueue({ type: "send", params: to("task", context.id, { type: "monitor.changed", mayWake }) }),
  );

const untilTriggered =
  (reason: (context: MonitorContext) => string) =>
  ({ context }: View<MonitorContext>): Wait => ({
    reason: reason(context),
    fix: ["monitor", "trigger", `--task=${context.id}`],
  });

const fire = (reason: WakeReason) => [
  chart.assign(({ context }) => ({
    attempts: context.attempts + 1,
    yields: advanceYields(context, "waiting", { fate: "fired" }),
  })),
  raise({ type: "wake", reason }),
];

/** Clears the monitor and carries out its recovery policy, in the one step. */
const giveUp = (reason: "timed_out" | "attempts_spent") =>
  chart.enqueueActions(({ context, event, enqueue }) => {
    const why = reason === "timed_out" ? "the monitor timed out" : "the monitor has spent its attempts";
    const policy = context.schedule?.recoveryPolicy;
    enqueue(because(why));
    if (policy === "wake_owner") enqueue(raise({ type: "wake", reason }));
    else enqueue({ type: "send", params: escalate(context, event, why, policy === "create_recovery_task") });
  });

const lapse = chart.enqueueActions(({ context: { task, agent }, enqueue }) => {
  enqueue.assign({ clearedBecause: task && ineligibility(task, agent) });
  enqueue(raise({ type: "abandon" }));
});

const schedule = chart.createStateConfig({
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
        enqueue(raise({ type: "abandon" }));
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
      always: { guard: "isIneligible", target: "cleared", actions: lapse },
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
        armed: { meta: { wait: untilTriggered(() => "its next check is not yet due") }, after: { check: "due" } },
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
      // A wake that nobody acts on times out too. A woken run that is at work is left to it.
      after: {
        timeout: [
          {
            guard: stateIn({ wake: "sent" }),
            target: "cleared",
            actions: [raise({ type: "abandon" }), giveUp("timed_out")],
          },
          ignore,
        ],
      },
      always: { guard: "isIneligible", target: "cleared", actions: lapse },
      on: {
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

const giveUpWaking = (reason: string) =>
  chart.enqueueActions(({ context, event, enqueue }) =>
    enqueue({ type: "send", params: escalate(context, event, reason, false) }),
  );

const callOff = chart.enqueueActions(({ context, enqueue }) => {
  const key = startKey(context);
  if (key !== null) enqueue({ type: "send", params: to("task", context.id, { type: "unwake", key }) });
});

/** One wake, from when it is stored until the run that it woke has reported. */
const wake = chart.createStateConfig({
  initial: "idle",
  on: {
    wake: {
      target: ".sent",
      actions: assign({
        wake: ({ context: { id, number }, event: { reason } }) => {
          const recovery = reason === "timed_out" || reason === "attempts_spent" ? ":recovery" : "";
          return { key: `task-wake:${shortened(id)}:${number}${recovery}`, reason, delivery: 1 };
        },
      }),
    },
    abandon: ".idle",
    clear: { guard: "hasWake", target: ".idle", actions: callOff },
    "run.ended": [
      { guard: ({ context, event }) => event.key === null || event.key !== startKey(context), ...ignore },
      { guard: ({ event }) => event.fate === "retried", ...ignore },
      { guard: "wasAnswered", target: ".idle", actions: raise({ type: "answered" }) },
      { guard: "isIneligible", target: ".idle" },
      {
        guard: "mayDeliverAgain",
        target: ".sent",
        actions: assign({ wake: ({ context: { wake } }) => wake && { ...wake, delivery: wake.delivery + 1 } }),
      },
      { target: ".idle", actions: giveUpWaking("every run woken by the monitor was lost before it reported") },
    ],
  },
  states: {
    idle: { entry: [assign({ wake: null }), review] },
    sent: {
      meta: { wait: ({ context }) => `its wake is out, and no run with the key ${startKey(context)} has the task yet` },
      entry: send(({ context, event }) => deliver(context, event)),
      on: {
        "run.admitted": {
          guard: "isWokenRun",
          target: "taken",
          actions: assign({
            yields: ({ context: { yields, number }, event }) =>
              yields.map((entry) =>
                entry.fate === "fired" && entry.number === number && entry.agent === event.agent
                  ? { ...entry, fate: "admitted" as const }
                  : entry,
              ),
          }),
        },
        undeliverable: { target: "idle", actions: giveUpWaking("the monitor fell due, and no run could be started") },
      },
    },
    taken: { meta: { wait: "the run that it woke has not yet reported" } },
  },
});

export const monitorMachine: AnyStateMachine = chart.createMachine({
  id: "monitor",
  context: ({ input }) => input,
  type: "parallel",
  states: { schedule, wake },
  on: {
    "task.changed": { actions: [assign({ task: ({ event }) => event.task }), review] },
    review: [{ guard: "isSpent", actions: tellTask(false) }, { actions: tellTask(true) }],
    weigh: { actions: send(({ context, event }) => to("run", event.run, weigh(context, event.run))) },
    "run.admitted": ignore,
    undeliverable: ignore,
  },
});
