import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { ContextOf, EntityOf } from "../../machines/core/protocols.ts";
import { describeFailure } from "../../machines/workspace/failure.ts";
import { isInSandbox } from "../../machines/workspace/protocol.ts";
import { describeRisk } from "../../machines/workspace/risks.ts";
import type { Inspection, Risk } from "../../machines/workspace/storage.ts";
import { fileRisks, type Itemized, isOfCommit, isOfFile, itemsAmong } from "../../providers/itemized.ts";
import type { Look, Loss } from "../core/stakes.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { askProvider, whereElse } from "./looking.ts";

type Workspace = EntityOf<"workspace">;
type Context = ContextOf<"workspace">;

/** A provider need not name what it has found, and an empty list must not pass for a clean checkout. */
function unnamed({ dirty, untracked, localOnlyData, mergedIntoBase, remotelyRecoverable, head }: Inspection): Risk[] {
  const found = { dirty, untracked, local_data: localOnlyData };
  return [
    ...(["dirty", "untracked", "local_data"] as const).flatMap((code) => (found[code] ? { code, subject: null } : [])),
    ...(mergedIntoBase || remotelyRecoverable ? [] : [{ code: "unpushed_commit", subject: head } as const]),
  ];
}

function lossIn(context: Context, inspection: Inspection, given?: Itemized): Partial<Loss> {
  const risks = inspection.risks?.length ? inspection.risks : unnamed(inspection);
  const { files, moreFiles, commits, moreCommits, keepsHead } = given ?? itemsAmong(risks);
  const hasOwnHead = commits.some(({ hash }) => hash === inspection.head);
  const most = limits.stakesShownMax;
  const others = risks.filter((risk) => !isOfFile(risk) && !isOfCommit(risk)).slice(0, limits.risksKeptMax);
  return {
    files: files.slice(0, most).map(({ code, path }) => ({ path, why: fileRisks[code] })),
    moreFiles: moreFiles + Math.max(0, files.length - most),
    commits: commits.slice(0, most),
    moreCommits: moreCommits + Math.max(0, commits.length - most),
    notes: [
      ...others.map((risk) => describeRisk(risk, context.rules)),
      ...(keepsHead && hasOwnHead ? ["The commits up to its HEAD come back if the workspace is reopened."] : []),
      ...(isInSandbox(context) && context.holders.length > 0 ? ["Its run's sandbox may hold more than this."] : []),
    ],
  };
}

/** Inspects the checkout now, whatever its machine is doing. */
export function stakesOfWorkspace(tools: Toolbox, workspace: Workspace, { tenant }: Reader): Fx<Look<Workspace>> {
  const { status, context } = workspace;
  const { place, storage, host, holders, exports, assessment, strategy } = context;
  if (status === "removed" || status === "retired") return Effect.succeed({});
  const known = {
    loss:
      strategy === "project_primary"
        ? `The provider ${place.provider} gives up the repository's own checkout.`
        : `The provider ${place.provider} deletes the checkout, with whatever only it holds.`,
    path: storage?.path ?? null,
    host,
    heldBy: [...new Set([...holders, ...exports].map(({ run }) => run))],
  };
  const having = (found: Partial<Context>) => ({ ...workspace, context: { ...context, ...found } });
  const elsewhere = whereElse(tools, workspace);
  const asked =
    elsewhere === null
      ? askProvider(tools, tenant, workspace, (provider, request) => provider.itemize(request))
      : Effect.fail(`the checkout ${elsewhere}`);
  return Effect.match(asked, {
    onSuccess: ({ inspection, risks, itemized }) => ({
      ...known,
      path: inspection.path ?? known.path,
      ...lossIn(context, { ...inspection, risks }, itemized),
      caughtUp: having({ assessment: { inspection, pullRequest: null, hinted: false }, failure: null }),
    }),
    onFailure: (failure) => ({
      ...known,
      ...(assessment && lossIn(context, assessment.inspection)),
      ...(typeof failure === "string"
        ? { unseen: failure }
        : { unseen: describeFailure(failure), caughtUp: having({ failure }) }),
    }),
  });
}
