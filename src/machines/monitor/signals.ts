import { and, assign, not } from "xstate";
import { limits } from "../../limits.ts";
import { to, toNew } from "../core/protocols.ts";
import { signalId, signalIds } from "../signal/protocol.ts";
import { chart, wakeUp } from "./chart.ts";
import { someRun } from "./protocol.ts";

const gather = chart.enqueueActions(({ context: { id: task, signals }, event, enqueue }) => {
  if (event.type !== "signal") return;
  const number = signals.came + 1;
  if (number - signals.read > limits.signalsUnreadMax) {
    const message = `task ${task} already has ${limits.signalsUnreadMax} signals that no run has answered`;
    return enqueue({ type: "refuse", params: { code: "limit_exceeded", message } });
  }
  enqueue.assign({ task: event.task, signals: { ...signals, came: number } });
  enqueue({
    type: "send",
    params: toNew("signal", { id: signalId(task, number), task, number, key: event.key }, { type: "open" }),
  });
});

const markRead = chart.enqueueActions(({ context: { id, signals }, event, enqueue }) => {
  if (event.type !== "run.ended") return;
  const read = signalIds(id, signals.read, signals.sent).map((signal) =>
    to("signal", signal, { type: "read", run: event.run ?? someRun }),
  );
  enqueue({ type: "send", params: read });
  enqueue.assign({ signals: { ...signals, read: signals.sent, readBy: null } });
});

/** The task's own news comes only after this, and meanwhile it must not be taken for free. */
const sendAgain = chart.assign(({ context: { signals, task }, event }) => ({
  task: task && event.type === "run.admitted" ? { ...task, owner: event.run ?? someRun } : task,
  signals: { ...signals, sent: signals.read, readBy: null },
}));

/**
 * A task's signals wake it once, when it is next free. They are read only when the run that was given them has
 * reported, so those of a run that is lost or cancelled come again with the next wake. If another run starts first,
 * that wake follows it.
 */
export const signalsRegion = chart.createStateConfig({
  initial: "none",
  on: { signal: { target: ".gathered", actions: gather } },
  states: {
    none: {},
    gathered: {
      always: [
        { guard: not("hasUnreadSignals"), target: "none" },
        // A monitor that is scheduled fires instead, so that it does not wake the task again.
        {
          guard: and(["isSignalled", not("isScheduled")]),
          actions: [assign({ agent: ({ context }) => context.task?.assignee ?? null }), wakeUp("signalled", true)],
        },
      ],
      on: {
        "run.ended": { guard: "hasAnsweredSignals", actions: markRead },
        "run.admitted": { guard: "wasLeftWithoutSignals", actions: sendAgain },
      },
    },
  },
});
