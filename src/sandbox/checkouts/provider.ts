import { join } from "node:path";
import * as Effect from "effect/Effect";
import { isPassing } from "../../errors.ts";
import { erasureId } from "../../machines/erasure/protocol.ts";
import { isClean } from "../../machines/workspace/judge.ts";
import { sandboxProvider } from "../../machines/workspace/protocol.ts";
import type { Saved } from "../../machines/workspace/saved.ts";
import type { Inspection } from "../../machines/workspace/storage.ts";
import { diffExport } from "../../providers/git/export/diff.ts";
import { judgeExport } from "../../providers/git/export/judge.ts";
import { noCommit } from "../../providers/git/repository.ts";
import type { InspectRequest, Provider, ProviderRequest } from "../../providers/provider.ts";
import { reconnecting } from "../../sql/patience.ts";
import type { Shelf } from "./shelf.ts";

/** Where a node keeps its clones of those workspaces' sources. They can be deleted at any time. */
export function cacheIn(dataDir: string): string {
  return join(dataDir, "cache");
}

/** One tenant's part of that. By its name a node can tell that the tenant has been erased. */
export function cacheOf(dataDir: string, tenant: string): string {
  return join(cacheIn(dataDir), erasureId(tenant));
}

/** What is found of a workspace that no run has left anything in. */
const untouched = {
  head: noCommit,
  branch: null,
  dirty: false,
  untracked: false,
  localOnlyData: false,
  mergedIntoBase: true,
  remotelyRecoverable: true,
} as const;

/** Starts a call over while the database is away, so that an outage is not held against the workspace. */
function patiently<R, A>(call: (request: R, signal: AbortSignal) => Promise<A>): typeof call {
  return (request, signal) => {
    const once = Effect.tryPromise({ try: () => call(request, signal), catch: (error) => error });
    return Effect.runPromise(Effect.retry(once, { while: isPassing, schedule: reconnecting }), { signal });
  };
}

/**
 * Workspaces that live in sandboxes, as any node sees them: by their latest export. Their runs check them out and save
 * them.
 */
export function exportProvider(shelf: Shelf, dataDir: string): Provider {
  const opening = <R extends ProviderRequest>(request: R, saved: Saved, signal: AbortSignal) => ({
    directory: cacheOf(dataDir, request.tenant),
    request,
    saved,
    read: () => shelf.read(request, saved.blob),
    signal,
  });

  async function inspect(request: InspectRequest, signal: AbortSignal): Promise<Inspection> {
    const saved = await shelf.latest(request);
    if (saved === null) return { ...untouched, binding: request.binding };
    return judgeExport(opening(request, saved, signal));
  }

  return {
    name: sandboxProvider,
    contract: {
      modes: ["isolated_workspace"],
      strategies: ["git_worktree"],
      finalize: false,
      pullRequestHints: true,
      ancestry: true,
      local: false,
      diff: true,
    },
    prepare: patiently(async (request) => ({
      binding: request.workspace,
      branch: request.branch,
      baseCommit: (await shelf.latest(request))?.baseCommit ?? noCommit,
    })),
    inspect: patiently(inspect),
    async diff(request, signal) {
      const saved = await shelf.latest(request);
      if (saved === null) return { binding: request.binding, base: noCommit, patch: "", truncated: false };
      return diffExport(opening(request, saved, signal));
    },
    remove: patiently(async (request, signal) => {
      const { binding } = request;
      const clear = await shelf.toClear(request);
      const found = request.discard || (await shelf.latest(request)) === null ? null : await inspect(request, signal);
      if (found !== null && found.head !== request.expectedHead)
        return { binding, outcome: "kept", risks: [{ code: "head_moved", subject: found.head }] };
      const isHeldElsewhere =
        found?.mergedIntoBase || found?.remotelyRecoverable || request.pullRequest?.headSha === found?.head;
      if (found !== null && !(isClean(found) && isHeldElsewhere))
        return { binding, outcome: "kept", risks: found.risks ?? [] };
      signal.throwIfAborted();
      await clear();
      return { binding, outcome: "removed" };
    }),
  };
}
