import { and, assign, not } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { needs } from "../core/lanes.ts";
import { to } from "../core/protocols.ts";
import type { TaskStatus } from "../task/protocol.ts";
import { chart, forgoExport } from "./chart.ts";
import type { RunContext, Verdict } from "./protocol.ts";
import { saving } from "./saving.ts";
import { runWaits } from "./waits.ts";

const followed: Record<Verdict, TaskStatus | null> = {
  done: "done",
  needs_review: "in_review",
  blocked: "blocked",
  yielded: null,
};

function proposed({ result }: RunContext): TaskStatus | null {
  return result?.verdict ? followed[result.verdict] : null;
}

/** The one decision that a run ever makes about its task. */
const decide = chart.enqueueActions(({ context, event, enqueue }) => {
  const status = event.type === "arbitrate.done" ? event.status : proposed(context);
  enqueue.assign({ decision: event.type === "yield.upheld" ? event.decision : (status ?? "unchanged") });
  if (status !== null)
    enqueue({ type: "send", params: to("task", context.task, { type: "decide", run: context.id, status }) });
});

const noteFailure = chart.assign(({ context, event }) => ({
  attempts: context.attempts + 1,
  failure:
    event.type === "export.failed"
      ? event.failure
      : event.type === "yield.denied"
        ? "monitor_wait_authority_lost"
        : "arbiter_failed",
}));

/** From an accepted result to a committed decision. It can be gone through again, and never decides twice. */
export const finalizing = chart.createStateConfig({
  initial: "observed",
  meta: { wait: runWaits.decision },
  on: {
    retry: ignore,
    cancel: ".giving_up",
    "host.retired": { guard: "losesExport", target: ".giving_up", actions: forgoExport },
  },
  states: {
    observed: {
      description: "What is left to do?",
      id: "observed",
      always: [
        { guard: and(["needsExport", "isInSandbox"]), target: "saving" },
        { guard: "needsExport", description: "Export, once", target: "workspace_finalizing" },
        { guard: "isCommitted", target: "#committed" },
        { guard: not("hasResult"), target: "#unreported" },
        { target: "arbitrating", description: "Only the decision" },
      ],
    },
    workspace_finalizing: {
      description: "Has its workspace export its work",
      tags: "workspace_finalizing",
      meta: { wait: runWaits.export },
      entry: send(
        ({ context: { id, agent, workspace } }) =>
          workspace && to("workspace", workspace.id, { type: "export", holder: { run: id, agent } }),
      ),
      on: {
        "export.done": {
          description: "Exported",
          target: "observed",
          actions: assign({ exported: true, attempts: 0, failure: null }),
        },
        "export.failed": [
          { guard: "lostWorkspace", target: "giving_up", actions: forgoExport },
          {
            guard: "mayExportAgain",
            target: "retryable_failure",
            actions: noteFailure,
          },
          { target: "giving_up", actions: noteFailure },
        ],
      },
    },
    saving,
    arbitrating: {
      tags: "arbitrating",
      initial: "choosing",
      states: {
        choosing: {
          description: "Who decides the task's next status?",
          always: [
            { guard: "hasYielded", target: "asking_monitor" },
            { guard: "hasArbiter", target: "asking_host" },
            { target: "#committed", actions: decide, description: "Its own verdict does" },
          ],
        },
        asking_monitor: {
          description: "Asks whether a wake is due to come",
          entry: send(({ context }) => to("monitor", context.task, { type: "weigh", run: context.id })),
          on: {
            "yield.upheld": { target: "#committed", actions: decide },
            "yield.denied": { target: "#retryable_failure", actions: noteFailure },
          },
        },
        asking_host: {
          description: "Asks the host's arbiter",
          entry: {
            type: "arbitrate",
            params: ({ context }) => ({
              lane: needs.hook("arbiter"),
              task: context.task,
              verdict: context.result?.verdict ?? null,
              proposed: proposed(context),
            }),
          },
          on: {
            "arbitrate.done": { target: "#committed", actions: decide },
            "arbitrate.failed": { target: "#retryable_failure", actions: noteFailure },
          },
        },
      },
    },
    retryable_failure: {
      description: "Waits to try again",
      id: "retryable_failure",
      tags: "retryable_failure",
      after: { finalizationRetry: "observed" },
      on: { retry: "observed" },
    },
    giving_up: {
      description: "How far had it come?",
      id: "giving_up",
      always: [
        { guard: "isCommitted", target: "#committed" },
        { guard: not("hasResult"), target: "#unreported" },
        { target: "#terminal_failure" },
      ],
    },
  },
});
