import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ContextOf, EntityOf } from "../../machines/core/protocols.ts";
import { Resource } from "../../machines/lease/protocol.ts";
import { WakeReason } from "../../machines/monitor/protocol.ts";
import { phases, RunStatus, Verdict } from "../../machines/run/protocol.ts";
import { Recovery } from "../../machines/run/recovery.ts";
import { describeFinalizationFailure } from "../../machines/run/waits.ts";
import { WorkMode } from "../../machines/task/protocol.ts";
import { WorkspaceFailure } from "../../machines/workspace/failure.ts";
import { iso } from "../../scalars.ts";
import { relatives } from "../core/read.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";
import { describePlace, PlaceInLine, placeInLine } from "../limit/standing.ts";
import { AgentView, agentView } from "./agent-view.ts";
import { ordersOf } from "./command.ts";
import { listingOfRun } from "./listing.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Array: Many, Struct, Literals } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("run", {
  status: RunStatus,
  taskId: Text,
  agent: Text,
  key: Maybe,
  execution: Literals(["hosted", "command", "acp"]),
  /** Null for a hosted run. */
  command: NullOr(Many(Text)),
  /** An ACP agent's, cut at 4,096 characters. */
  prompt: Maybe,
  mode: NullOr(WorkMode),
  priority: Int,
  /** Set while it waits for its turn under a limit. */
  line: NullOr(PlaceInLine),
  startedAt: Maybe,
  phase: NullOr(Literals(phases)),
  verdict: NullOr(Verdict),
  decision: Maybe,
  /** A code for why it did not succeed, or why its finalization failed, and a sentence about it. */
  reason: Maybe,
  detail: Maybe,
  workspaceFailure: NullOr(WorkspaceFailure),
  hold: Maybe,
  exitCode: NullOr(Int),
  workspaceId: Maybe,
  workspacePath: Maybe,
  /** If its checkout was made for it: what the provider had to say, such as that the remote was out of reach. */
  checkoutNotes: Many(Text),
  /** Set if its checkout is on a node and it has a sandbox elsewhere, whose files its export does not cover. */
  exportNote: Maybe,
  leases: Many(Struct({ id: Text, status: Text, resource: Resource, driver: Text, ref: Maybe })),
  /** A resource or a checkout that it would have reused was gone, and its files with it. */
  stateLost: Flag,
  /** It was the checkout, which has been made again from its branch. */
  checkoutRebuilt: Flag,
  session: Maybe,
  ...AgentView.fields,
  runnerPid: NullOr(Int),
  /** Removed when the run ends, unless it is blocked or its agent is kept warm. */
  runnerDirectory: Maybe,
  /** The run whose warm agent it took over. */
  handedOverFrom: Maybe,
  /** How it was last recovered, after a restart or the loss of its runner. */
  recovery: NullOr(
    Struct({ kind: Recovery.fields.kind, reason: Maybe, generation: Int, restart: Recovery.fields.restart }),
  ),
  retryOf: Maybe,
  wake: NullOr(Struct({ reason: WakeReason, notes: Text, attempt: Int })),
});

function exportNote(
  { workspace, inSandbox, host }: ContextOf<"run">,
  leases: readonly EntityOf<"lease">[],
): string | null {
  const away = leases.find(({ context }) => context.ref !== null && context.host === null);
  if (!workspace?.path || inSandbox || host === null || away === undefined) return null;
  return `its export covers only the checkout on ${host}, and nothing in the sandbox ${away.context.ref}; push from there before that is destroyed, or start runs with checkout: "sandbox"`;
}

export const viewOfRun: KindView<EntityOf<"run">, typeof schema> = {
  schema,
  actions: ["approve", "deny", "cancel", "retry", "resolve", "discard"],
  ...listingOfRun,
  reason: ({ line }) => line && describePlace(line),
  details: Effect.fnUntraced(function* (run, reader) {
    const { task, agent, key, spec, mode, result, decision, outcome, failure, hold, exit, workspace, claim } =
      run.context;
    const { stateLost, checkoutRebuilt, session, runner, warm, turn, retryOf, wake, startedAt } = run.context;
    const leases = yield* relatives(
      reader,
      "lease",
      run.context.leases.flatMap(({ id }) => id ?? []),
    );
    const trouble = failure !== null && startedAt !== null ? failure : null;
    return {
      taskId: task,
      agent,
      key,
      execution: spec.execution,
      ...(yield* ordersOf(run, reader)),
      mode,
      priority: spec.priority ?? 0,
      line: yield* placeInLine(run, reader),
      startedAt: iso(startedAt),
      phase: result && (phases.find((phase) => run.tags.includes(phase)) ?? "observed"),
      verdict: result?.verdict ?? null,
      decision,
      hold,
      exitCode: exit?.code ?? null,
      reason: trouble === null ? (outcome?.reason ?? null) : typeof trouble === "string" ? trouble : "export_failed",
      detail: trouble === null ? (outcome?.detail ?? null) : describeFinalizationFailure(run.context),
      workspaceFailure: typeof failure === "object" ? failure : null,
      workspaceId: workspace?.id ?? null,
      workspacePath: workspace?.path ?? null,
      checkoutNotes: run.context.notes ?? [],
      exportNote: exportNote(run.context, leases),
      leases: leases.map((lease) => {
        const { resource, terms, ref } = lease.context;
        return { id: lease.id, status: lease.status, resource, driver: terms.driver, ref };
      }),
      stateLost: stateLost || checkoutRebuilt,
      checkoutRebuilt,
      session,
      ...(yield* agentView(run, reader)),
      runnerPid: runner?.process.pid ?? null,
      runnerDirectory: runner?.directory ?? null,
      retryOf,
      wake,
      handedOverFrom: turn > 1 ? (warm?.identity.run ?? null) : null,
      recovery: claim && {
        kind: claim.kind,
        reason: claim.reason,
        generation: claim.generation,
        restart: claim.restart,
      },
    };
  }),
};
