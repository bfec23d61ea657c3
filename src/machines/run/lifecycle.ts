import { adding, defineLifecycle, type Lifecycle, type View, type Wait } from "../core/lifecycle.ts";
import { driverFailures } from "../lease/failure.ts";
import { describeFailure } from "../workspace/failure.ts";
import { runMachine } from "./machine.ts";
import { EndStatus, RunContext } from "./protocol.ts";
import { owesExport } from "./settlement.ts";

const phases = ["workspace_finalizing", "arbitrating", "retryable_failure", "committed", "terminal_failure"] as const;

/** How far a run's finalization has come. */
type Phase = "observed" | (typeof phases)[number];

export function phaseOf({ context, is }: View<RunContext>): Phase | null {
  if (context.result === null) return null;
  return phases.find((phase) => is(`work.finalizing.${phase}`) || is(`work.ended.${phase}`)) ?? "observed";
}

export function describeFinalizationFailure(failure: NonNullable<RunContext["failure"]>): string {
  if (failure === "workspace_retired") return "its workspace has been retired, so nothing can be exported to it";
  if (failure === "workspace_lost") return "its workspace was written off before its work had been exported";
  if (failure === "arbiter_failed") return "the host's arbiter failed";
  if (failure === "monitor_wait_authority_lost")
    return "it yielded to a monitor that has fired without waking its successor";
  return describeFailure(failure);
}

function wait({ context, is }: View<RunContext>): Wait | null {
  const { id, task, hold, failure, workspace, runner } = context;
  if (is("custody.unverifiable")) {
    const reason = `it is on hold: ${hold}. They could not be ended or checked from here: make sure that they are gone`;
    return { reason, stuck: true, fix: ["resolve", id] };
  }
  if (hold !== null) {
    return { reason: `it is on hold: ${hold}`, stuck: true, fix: runner === null ? ["resolve", id] : ["cancel", id] };
  }
  if (failure !== null && (is("work.finalizing") || owesExport(context))) {
    const mayNeverExport = typeof failure === "object" && is("work.ended");
    const otherwise = `. If that cannot be mended, write the export off with "moorline discard run ${id}".`;
    return {
      reason: `${describeFinalizationFailure(failure)}${mayNeverExport ? otherwise : ""}`,
      stuck: true,
      fix: [failure === "workspace_retired" && is("work.ended") ? "discard" : "retry", "run", id],
    };
  }
  if (is("work.ended")) return null;
  if (is("work.finalizing.workspace_finalizing"))
    return { reason: `workspace ${workspace?.id} is being exported`, fix: ["cancel", id] };
  if (is("work.finalizing")) return { reason: "its task's next status is being decided", fix: ["cancel", id] };
  if (is("work.running.stopping")) return { reason: "its processes are being ended", fix: ["resolve", id] };
  if (is("work.queued.waiting")) return { reason: `another run owns task ${task}`, fix: ["task", task, "--release"] };
  if (is("work.running.managed.waiting_to_launch"))
    return {
      reason: driverFailures[context.launchFailure ?? "unavailable"].message,
      stuck: true,
      fix: ["retry", "run", id],
    };
  const fix = ["cancel", id];
  if (is("work.queued.backing_off")) return { reason: "it is a retry, and waits a moment before it starts", fix };
  if (is("work.queued.preparing")) return { reason: `workspace ${workspace?.id} is being prepared`, fix };
  if (is("work.queued")) return { reason: "its leases are being acquired", fix };
  return { reason: is("work.running.hosted") ? "its host has not yet reported" : "its agent is at work", fix };
}

/** One execution of an agent on a task. */
export const run: Lifecycle<RunContext> = defineLifecycle({
  kind: "run",
  machine: runMachine,
  context: RunContext,
  upgrades: [adding<RunContext>(() => ({ checkoutRebuilt: false, launchWaits: 0, launchFailure: null }))],
  statuses: ["queued", "running", ...EndStatus.literals],
  unjournalled: ["heartbeat"],
  status: ({ context }) => context.status ?? (context.startedAt === null ? "queued" : "running"),
  isHistory: (view) => view.is("work.ended") && view.is("custody.released") && !owesExport(view.context),
  wait,
  stakes: ({ context: { status, hold, startedAt, exported } }) => [status, hold, startedAt, exported],
  task: ({ task }) => task,
  violation: ({ context, is }) => {
    if (is("custody.released") && (context.status === null || context.hold !== null)) return "it let go too early";
    return is("work.ended.committed") && context.decision === null ? "it is committed with no decision" : null;
  },
});
