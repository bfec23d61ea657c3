import * as Effect from "effect/Effect";
import { fromRow } from "../actors/rows.ts";
import { refusal } from "../errors.ts";
import { unreadableError } from "../machines/core/cascade.ts";
import type { Entity, Kind, Ref } from "../machines/core/entity.ts";
import { viewOf } from "../machines/core/lifecycle.ts";
import { handoverId } from "../machines/handover/receipt.ts";
import { holdsUnexportedWork } from "../machines/lease/rules.ts";
import { lifecycles } from "../machines/lifecycles.ts";
import type { ContextOf } from "../machines/protocols.ts";
import { describeFinalizationFailure, phaseOf } from "../machines/run/lifecycle.ts";
import { lastVerdict } from "../machines/workspace/lifecycle.ts";
import { listByTask } from "../sql/lists.ts";
import { readEntities } from "../sql/reads.ts";
import type { Fx, Reader } from "./gateway.ts";
import { iso } from "./scalars.ts";
import { seenOf } from "./seen.ts";
import { actionsOf, summarize } from "./summary.ts";
import type { Explanation, MonitorState, Summary } from "./views.ts";

type Of<K extends Kind> = Entity<ContextOf<K>>;
type Details<K extends Kind> = Omit<Explanation<K>, keyof Summary | "actions" | "seen">;

/** The relatives that exist and can be read. One that cannot must not hide the entity that was asked about. */
export function relatives<K extends Kind>({ tenant, run }: Reader, kind: K, ids: readonly string[]): Fx<Of<K>[]> {
  if (ids.length === 0) return Effect.succeed([]);
  return Effect.map(run(readEntities, { tenant, refs: ids.map((id) => ({ kind, id })) }), ({ rows }) =>
    (rows.map(fromRow).filter((entity) => !("unreadable" in entity)) as Of<K>[]).sort(
      (a, b) => ids.indexOf(a.id) - ids.indexOf(b.id),
    ),
  );
}

export function statusOf(entity: Entity): string {
  return lifecycles[entity.kind].status(viewOf(entity));
}

export function monitorState(monitor: Of<"monitor">): MonitorState {
  const { schedule, attempts, clearedBecause } = monitor.context;
  return {
    status: statusOf(monitor) as MonitorState["status"],
    nextCheckAt: iso(schedule?.nextCheckAt),
    notes: schedule?.notes ?? null,
    serviceName: schedule?.serviceName ?? null,
    externalRef: schedule?.externalRef ?? null,
    timeoutAt: iso(schedule?.timeoutAt),
    maxAttempts: schedule?.maxAttempts ?? null,
    recoveryPolicy: schedule?.recoveryPolicy ?? null,
    scheduledBy: schedule?.run ? "agent" : "operator",
    attempts,
    clearedBecause,
  };
}

function deliveryOf({ assessment }: ContextOf<"workspace">): Explanation<"workspace">["delivery"] {
  if (assessment === null) return "unknown";
  const { mergedIntoBase, remotelyRecoverable } = assessment.inspection;
  if (mergedIntoBase || assessment.pullRequest) return "merged";
  if (remotelyRecoverable) return "pushed";
  return remotelyRecoverable === false ? "undelivered" : "unknown";
}

const details: { readonly [K in Kind]: (entity: Of<K>, reader: Reader) => Fx<Details<K>> } = {
  task: Effect.fnUntraced(function* ({ id, context }, reader) {
    const { assignee, mode, parent, owner, blockedBy, binding, bindingRevision, monitored } = context;
    const page = {
      tenant: reader.tenant,
      kind: "run",
      task: id,
      statuses: lifecycles.run.statuses,
      after: null,
      limit: 100,
    };
    const runs = (yield* reader.run(listByTask, page)).rows
      .map((run) => ({ id: run.id, status: run.status }))
      .reverse();
    const [monitor] = yield* relatives(reader, "monitor", monitored ? [id] : []);
    return {
      assignee,
      mode,
      parentTaskId: parent,
      ownerRunId: owner?.run ?? null,
      blockedBecause: blockedBy,
      workspaceId: binding?.workspace ?? null,
      bindingRevision,
      runs,
      monitor: monitor ? monitorState(monitor) : null,
    };
  }),

  run: Effect.fnUntraced(function* (run, reader) {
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
      mode,
      startedAt: iso(startedAt),
      phase: phaseOf(viewOf(run)),
      verdict: result?.verdict ?? null,
      decision,
      hold,
      exitCode: exit?.code ?? null,
      reason: trouble === null ? (outcome?.reason ?? null) : typeof trouble === "string" ? trouble : "export_failed",
      detail: trouble === null ? (outcome?.detail ?? null) : describeFinalizationFailure(trouble),
      workspaceFailure: typeof failure === "object" ? failure : null,
      workspaceId: workspace?.id ?? null,
      workspacePath: workspace?.path ?? null,
      leases: leases.map((lease) => {
        const { resource, terms, ref } = lease.context;
        return { id: lease.id, status: statusOf(lease), resource, driver: terms.driver, ref };
      }),
      stateLost: stateLost || checkoutRebuilt,
      checkoutRebuilt,
      session,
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

  lease: ({ context }) => {
    const { terms, resource, ref, host, holder, generation, attempts, failure, keptUntil } = context;
    return Effect.succeed({
      driver: terms.driver,
      policy: terms.policy,
      resource,
      ref,
      host,
      runId: holder.run,
      generation,
      attempts,
      failure,
      keptUntil: iso(keptUntil),
      holdsUnexportedWork: resource !== "destroyed" && holdsUnexportedWork(context),
    });
  },

  workspace: (workspace) => {
    const { context } = workspace;
    const {
      source,
      place,
      mode,
      strategy,
      generation,
      storage,
      host,
      branch,
      holders,
      openTasks,
      assessment,
      failure,
    } = context;
    const gone = ["removed", "retired"].includes(statusOf(workspace));
    return Effect.succeed({
      sourceId: source,
      provider: place.provider,
      mode,
      strategy,
      generation,
      path: storage?.path ?? null,
      host,
      branch,
      ...(storage?.destinationRef === undefined ? {} : { destinationRef: storage.destinationRef }),
      heldBy: holders.map(({ run }) => run),
      openTasks,
      failure,
      delivery: deliveryOf(context),
      inspection: assessment?.inspection ?? null,
      reason: lastVerdict(context),
      onClose: gone
        ? []
        : [`ask the provider ${place.provider} to remove its storage, if a fresh inspection finds nothing to lose`],
    });
  },

  source: ({ context: { settings } }) => {
    const { place, rules, ...rest } = settings;
    return Effect.succeed({ ...place, ...rules, ...rest });
  },

  monitor: (monitor) => Effect.succeed({ ...monitorState(monitor), taskId: monitor.id }),

  handover: ({ id, context: { task, from, receipt, refusedBy } }) =>
    Effect.succeed({
      taskId: task,
      runId: id,
      fromRunId: from.run,
      handoverId: receipt && handoverId(receipt),
      refusedBy,
    }),

  sweep: ({ context: { lease, driver, twins } }) => Effect.succeed({ leaseId: lease, driver, twins }),

  errand: ({ context: { job, failures } }) => Effect.succeed({ job, failures }),
};

export const explain: <K extends Kind>(reader: Reader, ref: Ref & { kind: K }) => Fx<Explanation<K>> =
  Effect.fnUntraced(function* <K extends Kind>(reader: Reader, { kind, id }: Ref & { kind: K }) {
    const found = yield* reader.run(readEntities, { tenant: reader.tenant, refs: [{ kind, id }] });
    const [row] = found.rows;
    if (row === undefined) return yield* refusal("not_found", `there is no ${kind} ${id}`);
    const entity = fromRow(row);
    if ("unreadable" in entity) return yield* unreadableError(entity);
    const specifics = yield* details[kind](entity as Of<K>, reader);
    const actions = actionsOf(row, entity, found.now);
    return { ...summarize(row, found), actions, seen: seenOf(entity), ...specifics } as unknown as Explanation<K>;
  });
