import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Handlers } from "../../actors/hosted.ts";
import { delays } from "../../limits.ts";
import { derivedId } from "../../machines/core/digest.ts";
import { type WorkspaceFailure } from "../../machines/workspace/failure.ts";
import { soundRemovalId } from "../../machines/workspace/judge.ts";
import type { WorkspaceCalls, WorkspaceContext } from "../../machines/workspace/protocol.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { approveRemoval, assess } from "./assessing.ts";
import { connection, failed, request } from "./requests.ts";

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
        const { mode, strategy, branch, task, binding, generation, visit } = params;
        // Whom it is for is read now, not when it was asked for: that run may have gone.
        const { arrivals, holders, exports } = attempt.context as WorkspaceContext;
        const holder = arrivals[0] ?? holders[0] ?? exports[0] ?? null;
        const provider = yield* connection(tools, params.provider, attempt);
        const operationId = derivedId("prepare", attempt.id, generation, ...(visit === undefined ? [] : [visit]));
        const base = yield* request(tools, params, attempt, operationId, { holder });
        const storage = yield* provider.prepare({
          ...base,
          mode,
          strategy,
          branch,
          ...(task !== undefined && { task }),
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
        const { head, branch } = yield* provider.contract()?.finalize
          ? provider.finalize({
              ...(yield* request(tools, params, attempt, operationId, { holder, timeMs: delays.finalizeCallMs })),
              binding,
            })
          : provider.inspect({ ...(yield* request(tools, params, attempt, randomUUID(), { holder })), binding });
        return { type: "done", head, branch } as const;
      }).pipe(Effect.catch(failed)),

    assess: (params, attempt) =>
      assess(tools, params, attempt).pipe(
        Effect.map((assessment) => ({ type: "done", assessment }) as const),
        Effect.catch(failed),
      ),

    reclaim: (params, attempt) =>
      Effect.gen(function* () {
        const provider = yield* connection(tools, params.provider, attempt);
        const base = yield* request(tools, params, attempt, randomUUID());
        const { bytes } = yield* provider.reclaim({ ...base, binding: params.binding });
        return { type: "done", bytes } as const;
      }).pipe(Effect.catch(failed)),

    approve: (params, attempt) =>
      Effect.map(approveRemoval(tools, params, attempt), (approved) => ({ type: approved ? "granted" : "refused" })),

    remove: ({ provider: name, removal }, attempt) =>
      Effect.gen(function* () {
        const operationId = removal && soundRemovalId(attempt.id, removal);
        if (removal === null || operationId === null) return { type: "unsound" } as const;
        const { binding, expectedHead, pullRequest, discard } = removal;
        const provider = yield* connection(tools, name, attempt);
        const { outcome, risks = [] } = yield* provider.remove({
          ...(yield* request(tools, removal, attempt, operationId)),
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
