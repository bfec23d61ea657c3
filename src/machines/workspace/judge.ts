import { canonical, derivedId } from "../core/digest.ts";
import type { Assessment, RemovalIntent, WorkspaceContext } from "./protocol.ts";
import { asksForDelivery, deliverUnder, describeRisk } from "./risks.ts";
import type { Inspection, Origin, Risk } from "./storage.ts";

interface Judgement {
  readonly remove: boolean;
  readonly reason: string;
}

export function isClean({ dirty, untracked, localOnlyData }: Inspection): boolean {
  return !dirty && !untracked && !localOnlyData;
}

/** A source's id, and the one of its rules that decides. */
interface Terms {
  readonly source: string;
  readonly rules: { readonly acceptPushed: boolean };
}

/** People merge into their local base branch, or only push, and wonder why nothing happens. */
function whatCounts({ source, rules }: Terms): string {
  const merge = "A merge counts once the remote, if there is one, has it in the base branch.";
  const id = /^\w[\w.-]*$/.test(source) ? source : `'${source.replaceAll("'", "'\\''")}'`;
  return rules.acceptPushed
    ? merge
    : `${merge} For a push to be enough, run "moorline source edit ${id} --accept-pushed".`;
}

/** What keeps a workspace, and what to do about it under its source's rules. Nothing if there are no risks. */
export function adviceOn(risks: readonly Risk[], terms: Terms): string {
  const said = risks.map((risk) => describeRisk(risk, terms.rules));
  return [...said, ...(risks.some(asksForDelivery) ? [whatCounts(terms)] : [])].join(" ");
}

/** Whether a workspace's work is safe and delivered. Cleanup and the dry run of `gc` both ask here. */
export function judge({ inspection, pullRequest }: Assessment, terms: Terms): Judgement {
  const { head, mergedIntoBase, remotelyRecoverable, risks = [] } = inspection;
  const deliver = deliverUnder(terms.rules);
  const keep = (otherwise: string) => ({
    remove: false,
    reason: adviceOn(risks, terms) || `${otherwise} ${whatCounts(terms)}`,
  });
  if (!isClean(inspection))
    return keep(`It holds changes or files that exist nowhere else: commit them and ${deliver} that.`);
  const at = `${head.slice(0, 12)} is clean and`;
  if (mergedIntoBase === true) return { remove: true, reason: `${at} merged into its base.` };
  if (pullRequest !== null) return { remove: true, reason: `${at} was merged by pull request ${pullRequest.number}.` };
  if (remotelyRecoverable !== true) return keep(`${at} not known to be merged or pushed: ${deliver} it.`);
  return terms.rules.acceptPushed
    ? { remove: true, reason: `${at} pushed.` }
    : keep(`${at} pushed, but not merged: merge it.`);
}

/** Whether removing what is there now would lose nothing that an earlier inspection had not shown. */
export function losesNoMore(fresh: Inspection, shown: Inspection | undefined): boolean {
  if (isClean(fresh) && (fresh.mergedIntoBase === true || fresh.remotelyRecoverable === true)) return true;
  return shown !== undefined && canonical(atStake(fresh)) === canonical(atStake(shown));
}

export function atStake({ head, dirty, untracked, localOnlyData, risks = [], fingerprint }: Inspection): unknown {
  return fingerprint === undefined ? [head, dirty, untracked, localOnlyData, risks] : [head, fingerprint];
}

export function originOf({ source, place, rules }: WorkspaceContext): Origin {
  const { disposable, copy } = rules;
  return { id: source, repository: place.repository, baseRef: place.baseRef, disposable, ...(copy && { copy }) };
}

function removalId(workspace: string, intent: RemovalIntent): string {
  return derivedId("remove", workspace, { ...intent, operationId: null });
}

export function intendRemoval(context: WorkspaceContext, discard: boolean): RemovalIntent {
  const { id, generation, storage, assessment, removals, finalizedHead } = context;
  const intent = {
    operationId: null,
    number: removals + 1,
    source: originOf(context),
    generation,
    binding: storage?.binding ?? "",
    expectedHead: assessment?.inspection.head ?? finalizedHead ?? storage?.baseCommit ?? "",
    pullRequest: assessment?.hinted ? assessment.pullRequest : null,
    discard,
  };
  return { ...intent, operationId: removalId(id, intent) };
}

/** The id to send a stored removal under, or null if the record cannot be trusted to be what was decided. */
export function soundRemovalId(workspace: string, removal: RemovalIntent): string | null {
  const derived = removalId(workspace, removal);
  if (removal.operationId === null) return removal.pullRequest === null && !removal.discard ? derived : null;
  return removal.operationId === derived ? derived : null;
}
