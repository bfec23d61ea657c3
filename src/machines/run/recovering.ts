import { delays } from "../../limits.ts";
import { to } from "../core/protocols.ts";
import { holdOf } from "./at-runner.ts";
import { chart } from "./chart.ts";
import { failed } from "./outcomes.ts";
import { blockedReasons, classify, mayBeAlive } from "./recovery.ts";

/** Classifies a restart from the findings in the event, which the journal keeps. */
export const classifyRestart = chart.assign(({ context, event }) => {
  if (!("evidence" in event)) return {};
  const { id, agent, task, session, spent, result, spec, turn } = context;
  const { evidence, tenant, standing, restart, owner, now } = event;
  const subject = { tenant, agent, task, run: id, session, standing, spent };
  const claim = classify(
    { ...subject, hasResult: result !== null, isPlainCommand: spec.execution === "command" },
    // An agent that was handed over had been started, though for an earlier run.
    { ...evidence, started: evidence.started || turn > 1 },
  );
  return {
    claim: {
      ...claim,
      generation: (context.claim?.generation ?? 0) + 1,
      owner,
      restart,
      expiresAt: now + delays.recoveryClaimMs,
    },
    session: claim.kind === "resume_dead_runner" ? (evidence.checkpoint?.session ?? session) : session,
  };
});

/** Recoveries draw on the same budget as retries. Reattaching costs nothing. */
export const spendAttempt = chart.enqueueActions(({ context: { task, spec, spent, claim }, enqueue }) => {
  if (claim?.kind !== "resume_dead_runner" && claim?.kind !== "bootstrap_incomplete") return;
  enqueue.assign({ spent: spent + 1 });
  enqueue({ type: "send", params: to("task", task, { type: "spend", cause: spec.cause }) });
});

export const block = chart.assign(({ context, event }) => {
  const reason = context.claim?.reason ?? "outcome_unknown";
  const alive = "evidence" in event && mayBeAlive(event.evidence);
  return {
    outcome: failed(reason, blockedReasons[reason], "block"),
    hold: holdOf(context, alive ? "its processes may still be alive" : null),
  };
});
