import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ContextOf, EntityOf } from "../../machines/core/protocols.ts";
import { describeFailure, WorkspaceFailure } from "../../machines/workspace/failure.ts";
import { judge } from "../../machines/workspace/judge.ts";
import { workspaceStatuses } from "../../machines/workspace/protocol.ts";
import { Inspection, Mode, Strategy } from "../../machines/workspace/storage.ts";
import { lastJudgement } from "../../machines/workspace/waits.ts";
import { withoutCredentials } from "../../providers/address.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Int, NullOr, Array: Many, Literals } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("workspace", {
  status: Literals(workspaceStatuses),
  sourceId: Text,
  /** Without any credentials that its URL has. */
  repository: Text,
  provider: Text,
  mode: Mode,
  strategy: Strategy,
  generation: Int,
  path: Maybe,
  host: Maybe,
  /** As of its last export or inspection. */
  branch: Maybe,
  destinationRef: Schema.optionalKey(Maybe),
  heldBy: Many(Text),
  /** The tasks that have used it, and those of them that are not finished. */
  tasks: Many(Text),
  openTasks: Many(Text),
  /** What its provider had to say as it made it. */
  notes: Many(Text),
  /** As of the last inspection. Reading never calls the provider. */
  delivery: Literals(["merged", "pushed", "undelivered", "unknown"]),
  inspection: NullOr(Inspection),
  /** Why it was last kept or removed. */
  reason: Maybe,
  /** What closing it would do. */
  onClose: Many(Text),
  failure: NullOr(WorkspaceFailure),
});

function deliveryOf({ assessment }: ContextOf<"workspace">): (typeof schema.Type)["delivery"] {
  if (assessment === null) return "unknown";
  const { mergedIntoBase, remotelyRecoverable } = assessment.inspection;
  if (mergedIntoBase || assessment.pullRequest) return "merged";
  if (remotelyRecoverable) return "pushed";
  return remotelyRecoverable === false ? "undelivered" : "unknown";
}

/** What was found when it was last looked at, for as long as that keeps it. Its wait adds the ways out. */
function problemOf({ status, context }: EntityOf<"workspace">): string | null | undefined {
  if (context.failure !== null) return describeFailure(context.failure);
  const { assessment, objection } = context;
  const isKept = objection !== null || (assessment !== null && !judge(assessment, context).remove);
  return isKept && (status === "ready" || status === "closed") ? lastJudgement(context) : undefined;
}

function hasVanished({ assessment, objection }: ContextOf<"workspace">): boolean {
  return [...(assessment?.inspection.risks ?? []), ...(objection?.risks ?? [])].some(({ code }) => code === "missing");
}

export const viewOfWorkspace: KindView<EntityOf<"workspace">, typeof schema> = {
  schema,
  actions: ["retry", "reopen", "discard"],
  // To reopen a checkout that is kept, and is still there, would only start its cooldown again.
  helps: (action, { status, context }, { wait }) =>
    action !== "reopen" || status === "removed" || !wait?.stuck || hasVanished(context),
  // One that nobody wants forgets a failed reopening at once, so only its journal can say why that failed.
  problemIn: ({ failure }) => (Schema.is(WorkspaceFailure)(failure) ? describeFailure(failure) : undefined),
  caption: (workspace) => {
    const { place, branch, branchSeen = branch, storage, tasks, openTasks } = workspace.context;
    const on = branchSeen ?? storage?.branch;
    return {
      taskId: tasks.findLast((task) => openTasks.includes(task)) ?? tasks.at(-1) ?? null,
      title: `${withoutCredentials(place.repository)}${on ? ` on ${on}` : ""}`,
      problem: problemOf(workspace),
    };
  },
  details: (workspace) => {
    const { context } = workspace;
    const {
      source,
      place,
      mode,
      strategy,
      generation,
      storage,
      host,
      branch,
      branchSeen = branch,
      tasks,
      holders,
      openTasks,
      assessment,
      failure,
    } = context;
    const gone = ["removed", "retired"].includes(workspace.status);
    return Effect.succeed({
      sourceId: source,
      repository: withoutCredentials(place.repository),
      provider: place.provider,
      mode,
      strategy,
      generation,
      path: storage?.path ?? null,
      host,
      branch: branchSeen,
      tasks,
      notes: storage?.notes ?? [],
      ...(storage?.destinationRef === undefined ? {} : { destinationRef: storage.destinationRef }),
      heldBy: holders.map(({ run }) => run),
      openTasks,
      failure,
      delivery: deliveryOf(context),
      inspection: assessment?.inspection ?? null,
      reason: lastJudgement(context),
      onClose: gone
        ? []
        : [`ask the provider ${place.provider} to remove its storage, if a fresh inspection finds nothing to lose`],
    });
  },
};
