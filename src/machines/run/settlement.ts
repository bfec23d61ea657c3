import * as Schema from "effect/Schema";
import { derivedId } from "../core/digest.ts";
import type { Message, Moment } from "../core/entity.ts";
import { to, toNew } from "../core/protocols.ts";
import { announce, clearRunner } from "../errand/protocol.ts";
import { Disposition, type Settlement, type WarmAgent } from "../lease/protocol.ts";
import { conversationOf } from "./conversation.ts";
import { EndStatus, newRun, type RunContext } from "./protocol.ts";

const isSaved = Schema.is(Schema.Struct({ version: Schema.Literal(1), value: Disposition }));

export function saveDisposition(value: Disposition): unknown {
  return { version: 1, value };
}

/** One saved with the export wins. What is missing, invalid or from a later release keeps the files. */
export function savedDisposition({ exportDisposition, spec }: RunContext): Disposition {
  const saved = exportDisposition ?? spec.disposition;
  return isSaved(saved) ? saved.value : "stop_and_retain";
}

/** The run's work may exist only in its leases. A checkout on a host's own disk outlives them, unless its export failed. */
function isUnexported({ workspace, exported, startedAt, result, inSandbox }: RunContext): boolean {
  if (workspace === null || exported || startedAt === null) return false;
  return result !== null || workspace.path === null || inSandbox !== undefined;
}

/** An export was asked for, and has failed or been called off. */
export function owesExport({ startedAt, failure, exported, workspace, inSandbox }: RunContext): boolean {
  return startedAt !== null && (failure !== null || inSandbox !== undefined) && !exported && workspace !== null;
}

/** Whether `retry` has anything to do for a run that has ended. It never runs the agent again. */
export function mayFinalizeAgain(context: RunContext, isAskedFor: boolean): boolean {
  const { startedAt, workspace, result, decision } = context;
  if (startedAt === null) return false;
  if (owesExport(context) || isUnexported(context) || (result !== null && decision === null)) return true;
  return workspace !== null && !context.inSandbox && (endStatus(context) === "succeeded" || isAskedFor);
}

/** It has let go, and no hold has taken that back. */
export function hasLetGo({ released, hold }: RunContext): boolean {
  return released && hold === null;
}

/** How a run that has ended did so. A result that was never committed counts as a failure. */
export function endStatus({ result, decision, outcome }: RunContext): EndStatus {
  return result !== null && decision === null ? "failed" : (outcome?.status ?? "failed");
}

function settlementOf(context: RunContext, index: number): Settlement {
  const committed = context.decision !== null;
  const unexported = isUnexported(context);
  const outcome = endStatus(context);
  const isForfeit = context.spec.destroysIfInterrupted && (outcome === "cancelled" || outcome === "timed_out");
  return {
    disposition: isForfeit ? "destroy" : committed ? savedDisposition(context) : "stop_and_retain",
    unused: context.startedAt === null && index < context.spec.leases.length,
    outcome,
    unexported,
    exportFailed: !committed && unexported && context.result !== null,
  };
}

export function scopeOf({ workspace }: RunContext): string {
  return workspace === null ? "transient" : `managed:${workspace.id}`;
}

function warmAgent(context: RunContext): WarmAgent | null {
  const { id, agent, task, turn, runner, session, exit, host, leases, spec } = context;
  if (!exit?.warm || runner === null || session === null) return null;
  const identity = { agent, task, run: id, turn, runner: runner.id, lease: leases[0]?.id ?? "" };
  return { runner, identity, session, scope: scopeOf(context), toolContract: spec.toolContract, host };
}

export function settleLeases(context: RunContext): Message[] {
  return context.leases.flatMap(({ id }, index) =>
    id === null
      ? []
      : to("lease", id, {
          type: "settle",
          run: context.id,
          settlement: settlementOf(context, index),
          warm: index === 0 ? warmAgent(context) : null,
        }),
  );
}

/** A workspace whose newest state is only in the run's sandbox stays held, so that no other run starts from an older one. */
export function giveBack(context: RunContext): (Message | null)[] {
  const { id, workspace, inSandbox } = context;
  const isKept = workspace === null || (inSandbox !== undefined && isUnexported(context));
  return [isKept ? null : to("workspace", workspace.id, { type: "release", run: id }), ...settleLeases(context)];
}

/** Makes a run and has it apply for its task. */
export function startMessages(run: RunContext, onBusy: "queue" | "refuse"): Message[] {
  const { id, agent, key, spec, retryOf } = run;
  const applicant = { run: id, agent, key, mode: spec.mode, cause: spec.cause };
  return [
    toNew("run", run, { type: "open" }),
    to("task", run.task, { type: "apply", applicant, onBusy, ...(retryOf === null ? {} : { retryOf }) }),
  ];
}

/** The run that follows automatically, if this one may be retried and its cause's budget allows. */
export function retryOf(context: RunContext): RunContext | null {
  const { id, outcome, spent, spec } = context;
  if (outcome?.next !== "retry" || spent >= spec.retries || context.result?.verdict) return null;
  return newRun({ ...context, id: derivedId("run", id, "retry"), retryOf: id });
}

function blockage({ id, outcome, spec, result }: RunContext): string | null {
  if (outcome?.next === "block") return `run ${id} is blocked: ${outcome.detail}`;
  if (outcome?.next !== "retry" || spec.retries === 0 || result?.verdict) return null;
  return `its retries for ${spec.cause} are spent; run ${id} ended because ${outcome.detail}`;
}

/** What the task is told as the run ends, even if the run is held. */
export function endMessages(context: RunContext, moment: Moment): (Message | null)[] {
  const { id, task } = context;
  const reason = retryOf(context) === null ? blockage(context) : null;
  return [
    reason === null ? null : to("task", task, { type: "block", run: id, reason }),
    announce(moment, "onRunEnded", [id], { runId: id, taskId: task, status: endStatus(context) }),
  ];
}

/** Lets go of the task, the workspace and the leases, all in the transaction that ends the run or lifts its hold. */
export function releaseMessages(context: RunContext): (Message | null)[] {
  const { id, task, key, runner, warm, host, outcome, result, spec } = context;
  const retry = retryOf(context);
  // A command that fails and gives no verdict has not dealt with what it was woken for.
  const isAnswer = result !== null && (result.verdict !== null || outcome?.status === "succeeded");
  const fate = retry ? "retried" : isAnswer ? "reported" : outcome?.status === "cancelled" ? "cancelled" : "lost";
  const keepsRunner = outcome?.next === "block" || warmAgent(context) !== null;
  // A refused handover keeps the agent's directory, even if the run has come to name another runner.
  const keepsWarm = keepsRunner && context.turn > 1;
  return [
    ...(retry ? [to("task", task, { type: "spend", cause: spec.cause }), ...startMessages(retry, "queue")] : []),
    to("task", task, { type: "run.ended", run: id, key, fate, conversation: conversationOf(context) }),
    ...giveBack(context),
    runner === null || keepsRunner ? null : clearRunner(runner, host),
    // An agent that it found in its lease, and did not take over.
    warm === null || keepsWarm || warm.runner.id === runner?.id ? null : clearRunner(warm.runner, warm.host),
  ];
}

/** Under a hold that comes after the run has let go, whatever has not yet been cleaned up is kept. */
export function recallMessages({ id: run, agent, workspace, leases }: RunContext, quietAt: number): (Message | null)[] {
  return [
    workspace && to("workspace", workspace.id, { type: "keep", holder: { run, agent } }),
    ...leases.map(({ id }) => (id === null ? null : to("lease", id, { type: "hold", run, quietAt }))),
  ];
}

export function tellOfLoss({ workspace }: RunContext): Message | null {
  return workspace && to("workspace", workspace.id, { type: "sandbox.lost" });
}
