import { refuse } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { isReserved, reservedService } from "../monitor/rules.ts";
import { chart } from "./chart.ts";
import { RunStatus } from "./protocol.ts";
import { endStatus } from "./settlement.ts";

/** Refuses unless the run may ask for a change to a monitor. The two tasks then have their say. */
const askForMonitor = chart.enqueueActions(({ context: { id, agent, task, mode }, event, enqueue }) => {
  if (event.type !== "monitor.ask") return;
  const forbid = (message: string) => enqueue({ type: "refuse", params: { code: "forbidden", message } });
  if (isReserved(event.serviceName))
    forbid(`monitor.serviceName: "${reservedService}" is reserved for the host; name what you are waiting on`);
  if (mode !== "standard") forbid(`a ${mode} run cannot set a monitor`);
  enqueue({
    type: "send",
    params: [to("task", task, { type: "vouch", run: id }), to("task", event.task, { type: "monitor.permit", agent })],
  });
});

export function notRunning(id: string, status: RunStatus): string {
  return `run ${id} is ${status}; only a running run may use tools`;
}

/** What everyone outside sees of a run. It stays `ended` while an operator has the run export again. */
export const statusRegion = chart.createStateConfig({
  initial: "queued",
  on: {
    succeeded: ".ended.succeeded",
    failed: ".ended.failed",
    cancelled: ".ended.cancelled",
    timed_out: ".ended.timed_out",
  },
  states: {
    queued: {
      meta: { status: "queued" },
      on: {
        started: "running",
        "monitor.ask": { actions: refuse("forbidden", ({ context }) => notRunning(context.id, "queued")) },
      },
    },
    running: { meta: { status: "running" }, on: { "monitor.ask": { actions: askForMonitor } } },
    ended: {
      initial: "succeeded",
      on: {
        "monitor.ask": { actions: refuse("forbidden", ({ context }) => notRunning(context.id, endStatus(context))) },
      },
      states: {
        succeeded: { meta: { status: "succeeded" } },
        failed: { meta: { status: "failed" } },
        cancelled: { meta: { status: "cancelled" } },
        timed_out: { meta: { status: "timed_out" } },
      },
    },
  },
});
