import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { Toolbox } from "../../actors/handlers/handler.ts";
import { approveRemoval, assess } from "../../actors/handlers/workspace.ts";
import { isDisabled } from "../../actors/node.ts";
import { fromRow } from "../../actors/rows.ts";
import { limits } from "../../limits.ts";
import type { Entity } from "../../machines/core/entity.ts";
import { needs } from "../../machines/core/lanes.ts";
import { viewOf } from "../../machines/core/lifecycle.ts";
import { to } from "../../machines/protocols.ts";
import { assessParams } from "../../machines/workspace/chart.ts";
import { describeFailure } from "../../machines/workspace/failure.ts";
import { judge } from "../../machines/workspace/judge.ts";
import type { WorkspaceContext } from "../../machines/workspace/protocol.ts";
import { type ListInput, listByStatus } from "../../sql/lists.ts";
import type { Circumstances, FullRow } from "../../sql/reads.ts";
import { type Fx, type Gateway, type Reader } from "../gateway.ts";
import { summarize } from "../summary.ts";
import type { Collected } from "../views.ts";
import type { OutcomeOf } from "./outcome.ts";

type WorkspaceDecision = Collected["workspaces"][number];

/** Has the workspaces that were kept looked at again now. A dry run asks the same judge, and stores nothing. */
export function makeWorkspaceCollector(
  gateway: Gateway,
  tools: Toolbox,
  outcomeOf: OutcomeOf,
): (from: Reader, dryRun: boolean) => Fx<WorkspaceDecision[]> {
  const { config, node } = tools;

  const foresee = (workspace: Entity<WorkspaceContext>, { tenant }: Reader) =>
    Effect.gen(function* () {
      const place = { tenant, id: workspace.id };
      const { rules, source, storage } = workspace.context;
      const assessment = yield* assess(tools, assessParams(workspace.context), place);
      const { remove, reason } = judge(assessment, rules);
      const path = assessment.inspection.path ?? storage?.path ?? null;
      const approved = !remove || (yield* approveRemoval(tools, { source, path, assessment }, place));
      const decision = remove && approved ? "remove" : "keep";
      return {
        path,
        decision,
        reason: approved ? reason : "The host's last check refused its removal.",
        evidence: assessment.inspection,
      } as const;
    }).pipe(
      Effect.catch((failure) =>
        "code" in failure
          ? Effect.fail(failure)
          : Effect.succeed({ decision: "keep", reason: describeFailure(failure), evidence: null } as const),
      ),
    );

  const decideWorkspace = Effect.fnUntraced(function* (
    workspace: Entity<WorkspaceContext>,
    waiting: string,
    from: Reader,
    dryRun: boolean,
  ) {
    const { id, context } = workspace;
    const { is } = viewOf(workspace);
    const kept: WorkspaceDecision = {
      id,
      path: context.storage?.path ?? null,
      decision: "keep",
      reason: waiting,
      evidence: null,
    };
    const isCandidate = is("closed") || is("ready.idle.kept") || is("ready.idle.inspecting");
    const { lane } = assessParams(context);
    const isParked =
      lane.startsWith(needs.ancestry("")) && node.providers.get(context.place.provider)?.contract()?.ancestry === false;
    if (!isCandidate || isParked || isDisabled(node.settings, context.place.provider, from.tenant)) return kept;
    if (dryRun) {
      const { host } = context;
      return host === null || host === config.host
        ? { ...kept, ...(yield* foresee(workspace, from)) }
        : { ...kept, reason: `it is on ${host}` };
    }
    yield* gateway
      .transact({ tenant: from.tenant }, (unit) => unit.send(to("workspace", id, { type: "retry" })))
      .pipe(
        Effect.catchIf(
          ({ code }) => code === "not_accepted",
          () => Effect.void,
        ),
      );
    const after = yield* outcomeOf({ tenant: from.tenant, kind: "workspace", id });
    if (after._tag === "None") return { ...kept, reason: "it is still being looked at" };
    const { status, reason: decided, failure, wait, inspection } = after.value;
    const reason = (failure === null ? decided : null) ?? wait?.reason ?? "";
    return {
      ...kept,
      path: inspection?.path ?? kept.path,
      decision: status === "removed" ? "remove" : "keep",
      reason,
      evidence: inspection,
    } satisfies WorkspaceDecision;
  });

  return (from, dryRun) => {
    const query = { tenant: from.tenant, kind: "workspace", statuses: ["ready", "closed"], limit: limits.pageSizeMax };
    const page = (after: ListInput["after"]) =>
      Effect.map(from.run(listByStatus, { ...query, after }), ({ rows, ...circumstances }) => {
        const next = Option.map(Option.fromNullishOr(rows[query.limit - 1]), ({ created, id }) => ({ created, id }));
        return [rows.map((row) => ({ row, circumstances })), next] as const;
      });
    const decide = ({ row, circumstances }: { row: FullRow; circumstances: Circumstances }): Fx<WorkspaceDecision> => {
      const workspace = fromRow(row);
      const reason = summarize(row, circumstances).wait?.reason ?? "";
      return "unreadable" in workspace
        ? Effect.succeed({ id: row.id, path: null, decision: "keep", reason, evidence: null })
        : decideWorkspace(workspace as Entity<WorkspaceContext>, reason, from, dryRun);
    };
    return Stream.runCollect(Stream.mapEffect(Stream.paginate(null, page), decide, { concurrency: 4 }));
  };
}
