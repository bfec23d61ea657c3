import type { ErrorCode } from "../../errors.ts";
import { delays } from "../../limits.ts";
import { announce } from "../errand/protocol.ts";
import { chart } from "./chart.ts";
import { RunContext } from "./protocol.ts";

export function awaitsApproval({ approval }: RunContext): boolean {
  return approval?.answer === null;
}

export const noteRequest = chart.enqueueActions(({ context: { id: runId, task, spec }, event, enqueue }) => {
  if (event.type !== "watch.asked") return;
  const { id, title, tool, now } = event;
  const expiresAt = now + (spec.approvalMs ?? delays.approvalMs);
  enqueue.assign({ approval: { id, title, tool, askedAt: now, expiresAt, answer: null } });
  const notice = { runId, taskId: task, approvalId: id, title, tool };
  enqueue({ type: "send", params: announce(event, "onApproval", [runId, id, now], notice) });
});

/** The request went with its agent, or was taken back. */
export const dropRequest = chart.assign(({ context }) => (awaitsApproval(context) ? { approval: null } : {}));

export const giveAnswer = (answer: "approved" | "denied" | "expired"): ReturnType<typeof chart.assign> =>
  chart.assign(({ context: { approval } }) => ({ approval: approval && { ...approval, answer } }));

/** A request takes one answer. The same one again, for the same id, is a replay. */
export const answerAgain = chart.enqueueActions(({ context: { id, approval }, event, enqueue }) => {
  if (event.type !== "approve" && event.type !== "deny") return;
  const refuseAs = (code: ErrorCode, message: string) => enqueue({ type: "refuse", params: { code, message } });
  if (event.approval === undefined) return refuseAs("not_accepted", `run ${id} is not waiting for an approval`);
  if (approval?.id !== event.approval)
    return refuseAs("conflict", `run ${id} is not waiting for that approval; look again`);
  if (approval.answer === (event.type === "approve" ? "approved" : "denied")) return enqueue("ignore");
  const answer = approval.answer ?? "expired";
  refuseAs("conflict", `that request of run ${id} has ${answer === "expired" ? answer : `been ${answer}`}`);
});
