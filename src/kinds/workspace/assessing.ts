import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import { MoorlineError } from "../../errors.ts";
import { WorkspaceFailure } from "../../machines/workspace/failure.ts";
import { isClean } from "../../machines/workspace/judge.ts";
import type { WorkspaceCalls } from "../../machines/workspace/protocol.ts";
import { Assessment } from "../../machines/workspace/protocol.ts";
import { Inspection, PullRequest } from "../../machines/workspace/storage.ts";
import { callHook, isDropped } from "../core/hook.ts";
import type { Toolbox } from "../core/toolbox.ts";
import type { Place } from "./requests.ts";
import { connection, request } from "./requests.ts";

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
export const assess: (
  tools: Toolbox,
  params: WorkspaceCalls["assess"]["params"],
  place: Place,
) => Effect.Effect<Assessment, WorkspaceFailure> = Effect.fnUntraced(function* (tools, params, place) {
  const provider = yield* connection(tools, params.provider, place);
  const inspect = (hint: { pullRequest?: PullRequest }) =>
    Effect.flatMap(request(tools, params, place, randomUUID()), (base) =>
      provider.inspect({ ...base, binding: params.binding, ...hint }),
    );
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
export function approveRemoval(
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
