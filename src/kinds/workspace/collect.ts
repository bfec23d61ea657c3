import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { fromRow } from "../../actors/rows.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { AnyEvent } from "../../machines/core/entity.ts";
import { waitOf } from "../../machines/core/lifecycle.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { to } from "../../machines/core/protocols.ts";
import { step } from "../../machines/core/step.ts";
import { assessParams } from "../../machines/workspace/chart.ts";
import { providerNeeds } from "../../machines/workspace/needs.ts";
import { Inspection } from "../../machines/workspace/storage.ts";
import { lastJudgement } from "../../machines/workspace/waits.ts";
import { type ListInput, listByStatus } from "../../sql/lists.ts";
import type { Circumstances, FullRow } from "../../sql/reads.ts";
import { summarize } from "../core/summary.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { untilSettled } from "../core/until.ts";
import { workspaceHandlers } from "./handlers.ts";
import { isDisabled } from "./providers.ts";

export const WorkspaceDecision = Schema.Struct({
  id: Schema.String,
  path: Schema.NullOr(Schema.String),
  decision: Schema.Literals(["remove", "keep"]),
  reason: Schema.String,
  evidence: Schema.NullOr(Inspection),
  /** With `reclaim`, for one that is kept: what was freed, or null if its provider could not do that. */
  reclaimedBytes: Schema.optionalKey(Schema.NullOr(Schema.Finite)),
});
type WorkspaceDecision = typeof WorkspaceDecision.Type;

type Workspace = EntityOf<"workspace">;
type Wish = { readonly dryRun: boolean; readonly reclaim: boolean };

/** Has the workspaces that were kept looked at again now. */
export function makeWorkspaceCollector(tools: Toolbox): (from: Reader, wish: Wish) => Fx<WorkspaceDecision[]> {
  const { config, node, gateway, until } = tools;
  const lifecycle = node.lifecycleOf({ kind: "workspace" });
  const handlers = workspaceHandlers(tools);

  /** A dry run takes the machine's own steps in memory, and makes its calls for as long as they change nothing. */
  const rehearse = Effect.fnUntraced(function* (stored: Workspace, tenant: string) {
    const take = (entity: Workspace, event: AnyEvent) =>
      step(lifecycle, entity, event, node.moment()).entity as Workspace;
    let entity = stored.pending.call === null ? take(stored, { type: "retry" }) : stored;
    for (
      let { call } = entity.pending;
      call?.type === "assess" || call?.type === "approve";
      { call } = entity.pending
    ) {
      const attempt = {
        tenant,
        id: entity.id,
        epoch: 0,
        entity,
        context: entity.context,
        interrupted: null,
        isClaimed: () => true,
      };
      const result = yield* handlers[call.type](call.params as never, attempt) as Fx<AnyEvent>;
      entity = take(entity, { ...result, type: `${call.type}.${result.type}` });
    }
    return entity;
  });

  /** Where a workspace comes to rest after an event, which its state may refuse. Null if that takes too long. */
  const settleAfter = (tenant: string, id: string, type: "retry" | "reclaim") =>
    gateway
      .transact({ tenant }, (unit) => unit.send(to("workspace", id, { type })))
      .pipe(
        Effect.catchIf(
          ({ code }) => code === "not_accepted",
          () => Effect.void,
        ),
        Effect.andThen(untilSettled(until, node.lifecycles, { tenant, kind: "workspace", id })),
      );

  const decideWorkspace = Effect.fnUntraced(function* (
    workspace: Workspace,
    waiting: string,
    { tenant }: Reader,
    { dryRun, reclaim }: Wish,
  ) {
    const { id, context, tags } = workspace;
    const { provider } = context.place;
    const kept: WorkspaceDecision = {
      id,
      path: context.storage?.path ?? null,
      decision: "keep",
      reason: waiting,
      evidence: null,
    };
    const outcome = ({ context: after }: Workspace, isRemoved: boolean, otherwise = ""): WorkspaceDecision => ({
      ...kept,
      path: after.storage?.path ?? kept.path,
      decision: isRemoved ? "remove" : "keep",
      reason: (after.failure === null ? lastJudgement(after) : null) ?? otherwise,
      evidence: after.assessment?.inspection ?? null,
    });
    const needsAncestry = assessParams(context).lane.startsWith(providerNeeds.ancestry(""));
    const isParked = needsAncestry && tools.providers.get(provider)?.contract()?.ancestry === false;
    if (!tags.includes("collectable") || isParked || isDisabled(node.settings, provider, tenant)) return kept;
    if (dryRun) {
      if (context.host !== null && context.host !== config.host) return { ...kept, reason: `it is on ${context.host}` };
      const after = yield* rehearse(workspace, tenant);
      return outcome(after, after.status === "removing", waitOf(lifecycle, after)?.reason);
    }
    const after = yield* settleAfter(tenant, id, "retry");
    if (after === null) return { ...kept, reason: "it is still being looked at" };
    const decided = outcome(after.entity as Workspace, after.entity.status === "removed", after.wait?.reason);
    if (!reclaim || !(after.entity as Workspace).tags.includes("collectable")) return decided;
    const lighter = (yield* settleAfter(tenant, id, "reclaim"))?.entity as Workspace | undefined;
    return { ...decided, reclaimedBytes: lighter?.context.reclaimedBytes ?? null };
  });

  return (from, wish) => {
    const query = { tenant: from.tenant, kind: "workspace", statuses: ["ready", "closed"], limit: limits.pageSizeMax };
    const page = (after: ListInput["after"]) =>
      Effect.map(from.run(listByStatus, { ...query, after }), ({ rows, ...circumstances }) => {
        const next = Option.map(Option.fromNullishOr(rows[query.limit - 1]), ({ created, id }) => ({ created, id }));
        return [rows.map((row) => ({ row, circumstances })), next] as const;
      });
    const decide = ({ row, circumstances }: { row: FullRow; circumstances: Circumstances }): Fx<WorkspaceDecision> => {
      const workspace = fromRow(node.lifecycles, row);
      const reason = summarize(node.lifecycles, row, circumstances, workspace).wait?.reason ?? "";
      return "unreadable" in workspace
        ? Effect.succeed({ id: row.id, path: null, decision: "keep", reason, evidence: null })
        : decideWorkspace(workspace as Workspace, reason, from, wish);
    };
    return Stream.runCollect(Stream.mapEffect(Stream.paginate(null, page), decide, { concurrency: 4 }));
  };
}
