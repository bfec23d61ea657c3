import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ContextOf, EntityOf } from "../../machines/core/protocols.ts";
import { WorkspaceFailure } from "../../machines/workspace/failure.ts";
import { workspaceStatuses } from "../../machines/workspace/protocol.ts";
import { Inspection, Mode, Strategy } from "../../machines/workspace/storage.ts";
import { lastJudgement } from "../../machines/workspace/waits.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Int, NullOr, Array: Many, Literals } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("workspace", {
  status: Literals(workspaceStatuses),
  sourceId: Text,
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

export const viewOfWorkspace: KindView<EntityOf<"workspace">, typeof schema> = {
  schema,
  actions: ["retry", "reopen", "discard"],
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
