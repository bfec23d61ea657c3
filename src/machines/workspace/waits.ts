import type { View, Wait } from "../core/states.ts";
import { orWriteOff } from "../core/write-off.ts";
import { describeFailure } from "./failure.ts";
import { adviceOn, judge } from "./judge.ts";
import { WorkspaceContext } from "./protocol.ts";

/** What was last decided about removing a workspace, and why. */
export function lastJudgement(context: WorkspaceContext): string | null {
  const { assessment, objection } = context;
  if (objection?.by === "host") return "The host's last check refused its removal.";
  if (objection?.by === "discard" && assessment !== null)
    return `It was not discarded, because it holds more than was shown. ${judge(assessment, context).reason}`;
  if (objection !== null) return adviceOn(objection.risks, context) || "The provider's last look found work.";
  return assessment && judge(assessment, context).reason;
}

type Waiting = (view: View<WorkspaceContext>) => Wait;

/** A provider's failure is shown through every later attempt, until one is answered. */
function unlessFailing(wait: (context: WorkspaceContext) => Wait): Waiting {
  return ({ context }) => {
    const { id, failure, removal } = context;
    if (failure === null) return wait(context);
    const otherwise = removal?.discard
      ? orWriteOff("workspace", id)
      : `If that cannot be mended, lose it with "moorline discard workspace ${id}".`;
    const reason = `${describeFailure(failure)}${failure.retryable && !removal?.discard ? "" : `. ${otherwise}`}`;
    return { reason, stuck: true, fix: ["retry", "workspace", id] };
  };
}

/** What a workspace's states say that it is waiting for. */
export const workspaceWaits = {
  provider: unlessFailing(() => ({ reason: "its provider is at work on it" })),
  use: unlessFailing(({ holders: [holder], openTasks: [task = ""] }) =>
    holder === undefined
      ? { reason: `task ${task}, or one below it, is not finished`, fix: ["task", task, "--status", "done"] }
      : { reason: `run ${holder.run} holds it`, fix: ["cancel", holder.run] },
  ),
  cooldown: unlessFailing(() => ({ reason: "its tasks are finished, and its cooldown is running" })),
  approval: unlessFailing(() => ({ reason: "the host is being asked whether it may be removed" })),
  delivery: unlessFailing((context) => ({
    reason: `${lastJudgement(context)} Then retry; or lose it with "moorline discard workspace ${context.id}".`,
    stuck: true,
    fix: ["retry", "workspace", context.id],
  })),
  unsound: ({ context }) => ({
    reason: "its stored removal does not match its id, so is not sent",
    stuck: true,
    fix: ["discard", "workspace", context.id],
  }),
} satisfies Record<string, Waiting>;
