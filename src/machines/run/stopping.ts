import { and, assign, not } from "xstate";
import { askForRestart, noteRestart } from "./adrift.ts";
import { atRunner, holdOf } from "./at-runner.ts";
import { chart } from "./chart.ts";
import { survivorsHold } from "./outcomes.ts";
import { runWaits } from "./waits.ts";

export const stopping = chart.createStateConfig({
  id: "stopping",
  description: "Ends the run's processes",
  tags: "stopping",
  meta: { wait: runWaits.stop },
  entry: { type: "terminate", params: ({ context }) => ({ ...atRunner(context), run: context.id }) },
  exit: assign(({ context }) => (context.remote ? { isStill: true } : {})),
  always: { guard: not("hasRunner"), target: "#concluding" },
  on: {
    "terminate.done": [
      { guard: and(["isRemote", "hasSurvivors"]), target: "restarting" },
      {
        target: "#concluding",
        actions: assign({ hold: ({ context, event }) => holdOf(context, survivorsHold(event.survivors)) }),
      },
    ],
    "terminate.adrift": [
      { guard: ({ context, event }) => context.wasStopped === true || event.reason === "gone", target: "#concluding" },
      { target: "restarting" },
    ],
    cancel: { actions: "ignore" },
    // For a machine that will never answer, an operator vouches that the processes are gone.
    resolve: "#concluding",
  },
});

/** A sandbox that will not end them is stopped, and started again for the rest of its log and for its export. */
export const restarting = chart.createStateConfig({
  description: "Has its sandbox restarted, which ends them all",
  tags: "stopping",
  meta: { wait: runWaits.stop },
  entry: askForRestart,
  on: {
    "lease.ready": { guard: "isFromSandbox", target: "stopping", actions: noteRestart },
    "lease.refused": { guard: "isFromSandbox", target: "#concluding" },
    cancel: { actions: "ignore" },
    resolve: "#concluding",
  },
});
