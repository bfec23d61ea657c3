import type * as acp from "@agentclientprotocol/sdk";
import type { Dialect } from "../../dialects.ts";
import type { Turn } from "../../runners.ts";
import type { ActiveTurn } from "../turn.ts";
import type { Course } from "./course.ts";
import { approvalRequest, titleOf } from "./request.ts";

type Policy = NonNullable<Turn["acp"]>["permissions"];

const reads: ReadonlySet<acp.ToolKind> = new Set(["read", "search"]);

/**
 * The option for a decision, if there is one. It is never to allow "always": the agent would remember that beyond this
 * run, and the next may have another policy.
 */
export function choose(allowed: boolean, options: readonly acp.PermissionOption[]): acp.PermissionOption | undefined {
  const offered = (wanted: acp.PermissionOption["kind"]) => options.find((option) => option.kind === wanted);
  return (allowed ? offered("allow_once") : undefined) ?? offered("reject_once") ?? offered("reject_always");
}

function ruling(policy: Policy, kind: acp.ToolKind): boolean | "ask" {
  return policy === "ask" ? "ask" : policy === "allow" || (policy === "allow_reads" && reads.has(kind));
}

/** Answers a request for permission, by the turn's policy or from a person, and logs the decision. */
export async function decide(
  { toolCall: asked, options }: acp.RequestPermissionRequest,
  { turn, course, dialect }: { readonly turn: ActiveTurn; readonly course: Course; readonly dialect: Dialect },
  signal: AbortSignal,
): Promise<acp.RequestPermissionOutcome> {
  const { toolCallId } = asked;
  const isOwn = turn.tools !== null && dialect.isOwnTool(asked, course.announced(toolCallId));
  const call = course.described(asked);
  const tool = call.kind ?? "other";
  // The agent has its plan, and asks to carry it out. That is for another run.
  const endsPlanning = turn.acp?.planning === true && tool === "switch_mode";
  const rule = isOwn || (!endsPlanning && ruling(turn.acp?.permissions ?? "deny", tool));

  const waits = rule === "ask" && choose(true, options)?.kind === "allow_once" && !turn.approvals.full;
  if (waits) turn.log.note(`Waiting for approval: ${titleOf(call)} (${tool})`);
  const answer = waits ? await turn.approvals.ask(approvalRequest(call, turn.log.mask), signal) : null;
  if (answer === "withdrawn") return { outcome: "cancelled" };

  const option = choose(rule === true || answer === "approved", options);
  const decision = option?.kind === "allow_once" ? "allowed" : "denied";
  const by = answer === null ? "policy" : answer === "expired" ? "timeout" : "person";
  turn.log.add({ type: "permission", title: titleOf(call), tool, decision, by, toolCallId });
  if (endsPlanning) course.planned(call);
  else if (decision === "denied") course.denied(call);
  else if (isOwn) course.wentOn();
  return option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" };
}
