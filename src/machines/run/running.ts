import { and, assign, not, raise } from "xstate";
import { send } from "../core/chart.ts";
import { toEnsured } from "../core/protocols.ts";
import { announce } from "../errand/protocol.ts";
import { newMonitor } from "../monitor/protocol.ts";
import { chart, forgoExport } from "./chart.ts";
import { hosted } from "./hosted.ts";
import { managed } from "./managed.ts";
import { failed, hostRetired, succeeded } from "./outcomes.ts";
import { saveDisposition } from "./settlement.ts";
import { restarting, stopping } from "./stopping.ts";
import { runWaits } from "./waits.ts";

const acceptResult = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "report") return;
  const { digest, verdict, status, disposition, usage } = event;
  enqueue.assign({
    result: { digest, verdict },
    ...(usage && { usage }),
    outcome: status === "succeeded" ? succeeded : failed("reported_failure", "it reported a failure", "nothing"),
    ...(disposition === null ? {} : { exportDisposition: saveDisposition(disposition) }),
  });
  if (verdict !== "yielded") return;
  // The monitor refuses if there is nothing to yield to, and that refuses the result.
  const yielded = { type: "yield", run: context.id, agent: context.agent } as const;
  enqueue({ type: "send", params: toEnsured("monitor", newMonitor(context.task), yielded) });
});

const endWithHost = chart.assign({ outcome: ({ context }) => context.outcome ?? hostRetired });

const starting = chart.createStateConfig({
  description: "Who executes it?",
  always: [
    { guard: "isHosted", description: "The host does", target: "hosted" },
    { target: "managed", description: "Moorline does" },
  ],
});

const concluding = chart.createStateConfig({
  description: "Did it leave a result?",
  id: "concluding",
  always: [
    { guard: "mayBeStirring", target: "stopping" },
    { guard: "hasResult", description: "It has a result", target: "#observed" },
    { guard: "isInSandbox", target: "#observed" },
    { target: "#unreported" },
  ],
});

/** From the moment it has all that it needs, until its agent has finished one way or another. */
export const running = chart.createStateConfig({
  id: "running",
  initial: "starting",
  meta: { wait: runWaits.agent },
  entry: [
    raise(({ event: { now, hooks } }) => ({ type: "started", now, hooks })),
    assign(({ event }) => ({ startedAt: event.now, progressAt: event.now })),
    send(({ context: { id, task, agent }, event }) =>
      announce(event, "onRunStarted", [id], { runId: id, taskId: task, agent }),
    ),
  ],
  on: {
    report: { guard: and([not("hasResult"), not("isInterrupted")]), actions: acceptResult },
    "host.retired": [
      { guard: and(["losesExport", "hasResult"]), target: "#terminal_failure", actions: forgoExport },
      { guard: "losesExport", target: ".concluding", actions: [forgoExport, endWithHost] },
      { target: ".concluding", actions: endWithHost },
    ],
  },
  states: { starting, hosted, managed, stopping, restarting, concluding },
});
