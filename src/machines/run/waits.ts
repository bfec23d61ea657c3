import type { View, Wait } from "../core/states.ts";
import { driverFailures } from "../lease/failure.ts";
import { describeFailure } from "../workspace/failure.ts";
import { describeRisk } from "../workspace/risks.ts";
import type { RunTag } from "./protocol.ts";
import { RunContext } from "./protocol.ts";
import { troubles } from "./sandbox.ts";
import { owesExport } from "./settlement.ts";

export function describeFinalizationFailure({ failure, unsaved = [] }: RunContext): string {
  if (failure === null) return "its work has not been exported from its sandbox";
  if (failure === "sandbox_lost") return "its sandbox was lost before its work had been exported";
  if (failure === "workspace_retired") return "its workspace has been retired, so nothing can be exported to it";
  if (failure === "workspace_lost") return "its workspace was written off before its work had been exported";
  if (failure === "arbiter_failed") return "the host's arbiter failed";
  if (failure === "monitor_wait_authority_lost")
    return "it yielded to a monitor that has fired without waking its successor";
  return [describeFailure(failure), ...unsaved.map((risk) => describeRisk(risk, { acceptPushed: true }))].join(". ");
}

type Waiting = (view: View<RunContext, RunTag>) => Wait | null;

function until(reason: (context: RunContext) => string): Waiting {
  return ({ context }) => ({ reason: reason(context), fix: ["cancel", context.id] });
}

/** A failure to finalize is shown through every later attempt, until one succeeds. */
function unlessFailing(wait: Waiting): Waiting {
  return (view) => {
    const { id, failure } = view.context;
    return failure === null
      ? wait(view)
      : { reason: describeFinalizationFailure(view.context), stuck: true, fix: ["retry", "run", id] };
  };
}

/** What a run's states say that it is waiting for. */
export const runWaits = {
  task: ({ context: { task } }) => ({ reason: `another run owns task ${task}`, fix: ["task", task, "--release"] }),
  backoff: until(() => "it is a retry, and waits a moment before it starts"),
  workspace: until(({ workspace }) => `workspace ${workspace?.id} is being prepared, or another run has it to itself`),
  driver: until(({ spec }) => `it needs a node with the driver ${spec.leases[0]?.driver}`),
  turn: until(() => "it waits for its turn"),
  leases: until(() => "its leases are being acquired"),
  setup: until(({ setup }) => `its checkout is being set up, with: ${setup?.command}`),
  host: until(() => "its host has not yet reported"),
  agent: until(() => "its agent is at work"),
  // Its commands name the request, so that one that is pasted late, or twice, cannot answer the next.
  approval: ({ context: { id, approval } }) => ({
    reason: `its agent asks a person to allow: ${approval?.title}. Approve that, or run "moorline deny ${id} --approval=${approval?.id}".`,
    stuck: true,
    fix: ["approve", id, `--approval=${approval?.id}`],
  }),
  launch: ({ context: { id, launchFailure } }) => ({
    reason: driverFailures[launchFailure ?? "unavailable"].message,
    stuck: true,
    fix: ["retry", "run", id],
  }),
  checkout: until(({ workspace }) => `workspace ${workspace?.id} is being checked out in its sandbox`),
  sandbox: ({ context: { id, trouble } }) => ({
    reason: troubles[trouble?.reason ?? "unreachable"],
    stuck: true,
    fix: ["retry", "run", id],
  }),
  restart: until(({ leases }) => `its sandbox is being stopped and started again, as lease ${leases[0]?.id}`),
  stop: ({ context }) => ({ reason: "its processes are being ended", fix: ["resolve", context.id] }),
  export: unlessFailing(until(({ workspace }) => `workspace ${workspace?.id} is being exported`)),
  decision: unlessFailing(until(() => "its task's next status is being decided")),
  owedExport: ({ context }) => {
    const { id, failure } = context;
    if (!owesExport(context)) return null;
    const fix = [failure === "workspace_retired" ? "discard" : "retry", "run", id];
    const otherwise = `. If that cannot be mended, write the export off with "moorline discard run ${id}".`;
    return {
      reason: `${describeFinalizationFailure(context)}${typeof failure === "object" ? otherwise : ""}`,
      stuck: true,
      fix,
    };
  },
  hold: ({ context: { id, hold, runner }, tags }) =>
    tags.includes("stopping")
      ? null
      : { reason: `it is on hold: ${hold}`, stuck: true, fix: [runner === null ? "resolve" : "cancel", id] },
  word: ({ context: { id, hold } }) => ({
    reason: `it is on hold: ${hold}. They could not be ended or checked from here: make sure that they are gone`,
    stuck: true,
    fix: ["resolve", id],
  }),
} satisfies Record<string, Waiting>;
