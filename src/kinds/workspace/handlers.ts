import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Attempt, Handlers } from "../../actors/hosted.ts";
import type { MoorlineError } from "../../errors.ts";
import { delays } from "../../limits.ts";
import { derivedId } from "../../machines/core/digest.ts";
import type { Holder } from "../../machines/lease/protocol.ts";
import { describeFailure, type WorkspaceFailure, workspaceFailure } from "../../machines/workspace/failure.ts";
import { isClean, soundRemovalId } from "../../machines/workspace/judge.ts";
import type {
  Assessment,
  ProviderParams,
  WorkspaceCalls,
  WorkspaceContext,
} from "../../machines/workspace/protocol.ts";
import type { Inspection, PullRequest } from "../../machines/workspace/storage.ts";
import type { ProviderConnection } from "../../providers/connection.ts";
import type { ProviderRequest } from "../../providers/provider.ts";
import { callHook, isDropped } from "../core/hook.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { isDisabled } from "./providers.ts";

type Place = Pick<Attempt, "tenant" | "id">;

function request(
  { source, generation }: Pick<ProviderParams, "source" | "generation">,
  { tenant, id }: Place,
  operationId: string,
  holder: Holder | null = null,
  timeMs: number = delays.providerCallMs,
): ProviderRequest {
  const deadline = Date.now() + timeMs;
  return {
    tenant,
    workspace: id,
    operationId,
    generation,
    deadline,
    run: holder?.run ?? null,
    agent: holder?.agent ?? null,
    source,
  };
}

/** A provider that is disabled gets no call. */
function connection(
  { node, providers }: Toolbox,
  name: string,
  { tenant }: Place,
): Effect.Effect<ProviderConnection, WorkspaceFailure> {
  const provider = providers.get(name);
  const usable = provider !== undefined && !isDisabled(node.settings, name, tenant);
  return usable ? Effect.succeed(provider) : Effect.fail(workspaceFailure("unavailable"));
}

/** The same three fields go to the log, the span and the entity. */
function failed(failure: WorkspaceFailure): Effect.Effect<{ type: "failed"; failure: WorkspaceFailure }> {
  return Effect.logWarning(describeFailure(failure)).pipe(
    Effect.annotateLogs(failure),
    Effect.andThen(Effect.annotateCurrentSpan(failure)),
    Effect.as({ type: "failed", failure } as const),
  );
}

/** A failed look-up is no evidence, and the workspace is looked at again later. */
function mergedPullRequest(
  tools: Toolbox,
  repository: string,
  { branch, head }: Inspection,
  { tenant, id }: Place,
): Effect.Effect<PullRequest | null> {
  const find = tools.config.hooks?.findMergedPullRequest;
  if (find === undefined || branch === null) return Effect.succeed(null);
  const asked = callHook(
    tools,
    "findMergedPullRequest",
    find,
    { workspaceId: id, repository, branch, head },
    { tenant, deliveryId: `${id}.${head}` },
  );
  return Effect.match(asked, {
    onFailure: () => null,
    onSuccess: (found) =>
      found?.branch === branch && found.headSha === head && Number.isSafeInteger(found.number)
        ? { number: found.number, headSha: head }
        : null,
  });
}

/** Gathers the evidence for a removal, and changes nothing. */
const assess: (
  tools: Toolbox,
  params: WorkspaceCalls["assess"]["params"],
  place: Place,
) => Effect.Effect<Assessment, WorkspaceFailure> = Effect.fnUntraced(function* (tools, params, place) {
  const provider = yield* connection(tools, params.provider, place);
  const inspect = (hint: { pullRequest?: PullRequest }) =>
    provider.inspect({ ...request(params, place, randomUUID()), binding: params.binding, ...hint });
  const inspection = yield* inspect({});
  const undecided = isClean(inspection) && inspection.mergedIntoBase !== true;
  const pullRequest = undecided ? yield* mergedPullRequest(tools, params.source.repository, inspection, place) : null;
  if (pullRequest === null) return { inspection, pullRequest, hinted: false };

  // The look-up took time, so the workspace is inspected afresh, with the hint if the provider takes one.
  const hinted = provider.contract()?.pullRequestHints === true;
  const fresh = yield* inspect(hinted ? { pullRequest } : {});
  const unmoved = fresh.head === inspection.head && fresh.branch === inspection.branch;
  return { inspection: fresh, pullRequest: unmoved ? pullRequest : null, hinted };
});

/** The host's last check. Only a plain yes counts. */
function approveRemoval(
  tools: Toolbox,
  { source, path, assessment }: Omit<WorkspaceCalls["approve"]["params"], "lane">,
  { tenant, id }: Place,
): Effect.Effect<boolean, MoorlineError> {
  const approve = tools.config.hooks?.approveRemoval;
  if (approve === undefined) return isDropped(tools, "approveRemoval");
  if (assessment === null) return Effect.succeed(false);
  const { inspection } = assessment;
  const call = { tenant, deliveryId: `${id}.${inspection.head}` };
  return Effect.match(
    callHook(tools, "approveRemoval", approve, { workspaceId: id, sourceId: source, path, inspection }, call),
    {
      onFailure: () => false,
      onSuccess: (answer: unknown) => answer === true,
    },
  );
}

/** Whether a failed `prepare` may have made storage all the same. */
function leavesDoubt({ kind, retryable }: WorkspaceFailure): boolean {
  return kind !== "worker_unavailable" && retryable;
}

export function workspaceHandlers(tools: Toolbox): Handlers<WorkspaceCalls> {
  const { config } = tools;
  const hostOf = (provider: string) => (tools.providers.get(provider)?.contract()?.local ? config.host : null);

  return {
    prepare: (params, attempt) =>
      Effect.gen(function* () {
        const { mode, strategy, branch, binding, generation, visit } = params;
        // Whom it is for is read now, not when it was asked for: that run may have gone.
        const { arrivals, holders, exports } = attempt.context as WorkspaceContext;
        const holder = arrivals[0] ?? holders[0] ?? exports[0] ?? null;
        const provider = yield* connection(tools, params.provider, attempt);
        const operationId = derivedId("prepare", attempt.id, generation, ...(visit === undefined ? [] : [visit]));
        const base = request(params, attempt, operationId, holder);
        const storage = yield* provider.prepare({
          ...base,
          mode,
          strategy,
          branch,
          binding,
          intent: binding === null ? "create" : "existing",
        });
        return { type: "done", storage, host: hostOf(params.provider) } as const;
      }).pipe(
        Effect.catch((failure) =>
          Effect.map(failed(failure), (result) => ({
            ...result,
            doubted: attempt.interrupted !== null || leavesDoubt(failure),
            host: hostOf(params.provider),
          })),
        ),
      ),

    finalize: (params, attempt) =>
      Effect.gen(function* () {
        const { binding, holder, generation } = params;
        const provider = yield* connection(tools, params.provider, attempt);
        const operationId = derivedId("finalize", attempt.id, generation, holder.run);
        const { head } = yield* provider.contract()?.finalize
          ? provider.finalize({ ...request(params, attempt, operationId, holder, delays.finalizeCallMs), binding })
          : provider.inspect({ ...request(params, attempt, randomUUID(), holder), binding });
        return { type: "done", head } as const;
      }).pipe(Effect.catch(failed)),

    assess: (params, attempt) =>
      assess(tools, params, attempt).pipe(
        Effect.map((assessment) => ({ type: "done", assessment }) as const),
        Effect.catch(failed),
      ),

    approve: (params, attempt) =>
      Effect.map(approveRemoval(tools, params, attempt), (approved) => ({ type: approved ? "granted" : "refused" })),

    remove: ({ provider: name, removal }, attempt) =>
      Effect.gen(function* () {
        const operationId = removal && soundRemovalId(attempt.id, removal);
        if (removal === null || operationId === null) return { type: "unsound" } as const;
        const { binding, expectedHead, pullRequest, discard } = removal;
        const provider = yield* connection(tools, name, attempt);
        const { outcome, risks = [] } = yield* provider.remove({
          ...request(removal, attempt, operationId),
          binding,
          expectedHead,
          ...(pullRequest === null ? {} : { pullRequest }),
          ...(discard ? { discard } : {}),
        });
        return outcome === "removed"
          ? ({ type: "done", evidence: removal } as const)
          : ({ type: "kept", risks } as const);
      }).pipe(Effect.catch(failed)),
  };
}
