import { assign, not } from "xstate";
import { dropRequest, giveAnswer, noteRequest } from "./approval.ts";
import { holdOf, watchParams } from "./at-runner.ts";
import { chart, conclude, failToStart, noteLaunchWait } from "./chart.ts";
import { chatty, isResult, noProgress, outcomeOf, survivorsHold } from "./outcomes.ts";
import { RunContext } from "./protocol.ts";
import { Checkpoint } from "./runner.ts";
import { runWaits } from "./waits.ts";

function sessionFacts({
  session,
  lostSession,
  mayNotAsk,
}: Pick<Checkpoint, "session" | "lostSession" | "mayNotAsk">): Partial<RunContext> {
  return { session, ...(lostSession && { lostSession }), ...(mayNotAsk && { mayNotAsk }) };
}

export const recordExit = chart.assign(({ context, event }) => {
  const { exit, checkpoint } =
    event.type === "examine.done" ? event.evidence : event.type === "watch.exited" ? event : {};
  if (!exit) return {};
  const ended = outcomeOf(exit);
  return {
    exit,
    ...(checkpoint && sessionFacts(checkpoint)),
    // What an agent reported stands, however its turn then ended. A plain command's exit code still decides the run.
    outcome: context.result !== null && context.spec.execution === "acp" ? context.outcome : ended,
    result: context.result ?? (isResult(exit) ? { digest: "exit", verdict: null } : null),
    hold: holdOf(context, survivorsHold(exit.survivors)),
  };
});

/** A request that follows an answer is an agent's ordinary work. */
const countChatter = chart.assign(({ context: { remote, chatter = 0, approval }, event }) =>
  remote && !(event.type === "watch.asked" && approval?.answer) ? { chatter: chatter + 1 } : {},
);

export const watching = chart.createStateConfig({
  description: "The agent works, and its runner is followed",
  id: "watching",
  entry: { type: "watch", params: ({ context }) => watchParams(context) },
  always: { guard: "isChatty", target: "#stopping", actions: conclude(chatty) },
  initial: "working",
  states: {
    working: { always: { guard: "awaitsApproval", target: "awaiting_approval" } },
    // The answer reaches the runner with the next call of `watch`.
    awaiting_approval: {
      description: "Its agent waits for a person",
      meta: { wait: runWaits.approval },
      always: { guard: not("awaitsApproval"), target: "#relaying" },
      after: { approvalTimeout: { actions: giveAnswer("expired") } },
    },
  },
  on: {
    // After a restart, nothing is begun before the run has been classified.
    "watch.starting": { guard: "wasInterrupted", target: "examining" },
    "watch.checkpoint": {
      target: "watching",
      reenter: true,
      actions: [countChatter, assign(({ event }) => sessionFacts(event))],
    },
    "watch.asked": { target: "watching", reenter: true, actions: [countChatter, noteRequest] },
    "watch.withdrawn": { target: "watching", reenter: true, actions: [countChatter, dropRequest] },
    "watch.exited": { description: "The agent has finished", target: "#concluding", actions: recordExit },
    "watch.lost": { target: "examining", actions: countChatter },
    "watch.unreachable": { target: "waiting_to_launch", actions: noteLaunchWait },
    "watch.unresponsive": { target: "#stopping", actions: conclude(noProgress) },
    "watch.failed": { target: "#stopping", actions: failToStart },
  },
});
