import { assign } from "xstate";
import { chart, conclude } from "./chart.ts";
import { cancelled, failed, noProgress, pastDeadline, timedOut } from "./outcomes.ts";
import { block, classifyRestart, spendAttempt } from "./recovering.ts";
import { runWaits } from "./waits.ts";

/** A run that the host executes and reports on. */
export const hosted = chart.createStateConfig({
  initial: "alive",
  meta: { wait: runWaits.host },
  after: { deadline: { target: "concluding", actions: conclude(pastDeadline) } },
  always: { guard: "hasResult", description: "The host has reported", target: "concluding" },
  on: {
    cancel: { target: "concluding", actions: conclude(cancelled) },
    fail: {
      target: "concluding",
      actions: assign({
        outcome: ({ event }) => failed("host_failure", event.detail, event.permanent ? "nothing" : "retry"),
      }),
    },
  },
  states: {
    alive: {
      description: "The host works on it, and sends heartbeats",
      after: {
        heartbeat: {
          target: "#concluding",
          actions: conclude(timedOut("heartbeat_lost", "its host stopped sending heartbeats")),
        },
        progress: { target: "#concluding", actions: conclude(noProgress) },
      },
      on: {
        heartbeat: {
          target: "alive",
          reenter: true,
          actions: assign(({ context, event }) => ({
            progressAt: event.progress ? event.now : context.progressAt,
            session: event.session ?? context.session,
          })),
        },
        recover: { target: "classified", actions: classifyRestart },
      },
    },
    classified: {
      description: "May it go on after the restart?",
      always: [
        { guard: "isBlocked", target: "#concluding", actions: block },
        { target: "alive", actions: [spendAttempt, assign({ progressAt: ({ event }) => event.now })] },
      ],
    },
  },
});
