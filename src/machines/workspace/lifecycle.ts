import { adding, defineLifecycle, type Lifecycle, type View, type Wait } from "../core/lifecycle.ts";
import { orWriteOff } from "../core/write-off.ts";
import { describeFailure } from "./failure.ts";
import { atStake, judge } from "./judge.ts";
import { workspaceMachine } from "./machine.ts";
import { WorkspaceContext } from "./protocol.ts";
import { describeRisk } from "./risks.ts";

export const workspaceStatuses = [
  "reserved",
  "ready",
  "closed",
  "removing",
  "removed",
  "restoring",
  "retired",
] as const;

/** What was last decided about removing a workspace, and why. */
export function lastVerdict({ assessment, objection, rules }: WorkspaceContext): string | null {
  if (objection?.by === "host") return "The host's last check refused its removal.";
  if (objection?.by === "discard" && assessment !== null)
    return `It was not discarded, because it holds more than was shown. ${judge(assessment, rules).reason}`;
  if (objection !== null) return objection.risks.map(describeRisk).join(" ") || "The provider's last look found work.";
  return assessment && judge(assessment, rules).reason;
}

function wait({ context, is }: View<WorkspaceContext>): Wait | null {
  const { id, failure, holders, openTasks } = context;
  const discard = ["discard", "workspace", id];
  if (is("removed") || is("retired")) return null;
  if (is("removing.unsound"))
    return { reason: "its stored removal does not match its id, so is not sent", stuck: true, fix: discard };
  if (is("ready.confirming.looking")) return { reason: "it is looked at once more before it is discarded" };
  if (failure !== null) {
    const otherwise = context.removal?.discard
      ? orWriteOff("workspace", id)
      : `If that cannot be mended, lose it with "moorline discard workspace ${id}".`;
    const reason = `${describeFailure(failure)}${failure.retryable && !context.removal?.discard ? "" : `. ${otherwise}`}`;
    return { reason, stuck: true, fix: ["retry", "workspace", id] };
  }
  if (is("ready.idle.kept") || is("closed.kept") || is("ready.confirming.spared")) {
    const reason = `${lastVerdict(context)} Then retry; or lose it with "moorline discard workspace ${id}".`;
    return { reason, stuck: true, fix: ["retry", "workspace", id] };
  }
  if (is("ready.idle.cooling")) return { reason: "its tasks are finished, and its cooldown is running" };
  if (is("closed.approving")) return { reason: "the host is being asked whether it may be removed" };
  if (!is("ready.in_use")) return { reason: "its provider is at work on it" };
  const [holder] = holders;
  const [task = ""] = openTasks;
  return holder === undefined
    ? { reason: `task ${task}, or one below it, is not finished`, fix: ["task", task, "--status", "done"] }
    : { reason: `run ${holder.run} holds it`, fix: ["cancel", holder.run] };
}

/** One checkout, from its reservation to its removal, and back. */
export const workspace: Lifecycle<WorkspaceContext> = defineLifecycle({
  kind: "workspace",
  machine: workspaceMachine,
  context: WorkspaceContext,
  upgrades: [
    adding<WorkspaceContext>(({ context: { holders }, is }) => ({
      arrivals: is("ready") ? [] : holders.map((holder) => ({ ...holder, task: "" })),
      writtenOff: false,
      bereft: [],
      visits: 0,
    })),
  ],
  statuses: workspaceStatuses,
  status: ({ is }) => workspaceStatuses.find(is) ?? "reserved",
  // A removed workspace can be reopened, so it is not history.
  isHistory: ({ is }) => is("retired"),
  wait,
  lookup: ({ context, is }) => (is("retired") ? null : context.source),
  stakes: ({ context: { generation, visits, removals, assessment, failure } }) => [
    [generation, visits, removals, failure !== null],
    assessment && atStake(assessment.inspection),
  ],
  violation: ({ context, is }) => {
    if ((is("closed") || is("removed")) && context.holders.length > 0) return "it is closed under a run";
    return is("removing") === (context.removal !== null) ? null : "its removal and its state disagree";
  },
});
