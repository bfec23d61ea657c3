import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Toolbox } from "../actors/handlers/handler.ts";
import { type StoredInput } from "../actors/handlers/turn.ts";
import { isDisabled } from "../actors/node.ts";
import type { UnitOfWork } from "../actors/unit-of-work.ts";
import { refusal } from "../errors.ts";
import { delays, limits } from "../limits.ts";
import { derivedId, digest } from "../machines/core/digest.ts";
import { viewOf } from "../machines/core/lifecycle.ts";
import { Id } from "../machines/core/text.ts";
import type { LeaseTerms } from "../machines/lease/protocol.ts";
import { to, toEnsured } from "../machines/protocols.ts";
import { newRun, type RunEvent, type RunSpec } from "../machines/run/protocol.ts";
import { type Claim, standingOf } from "../machines/run/recovery.ts";
import { saveDisposition, startMessages } from "../machines/run/settlement.ts";
import { type Binding, newTask } from "../machines/task/protocol.ts";
import { readPayload } from "../sql/reads.ts";
import { leasesOf, lockResource } from "../sql/resources.ts";
import { readSettings } from "../sql/settings.ts";
import { toolDefinitions } from "../tools/definitions.ts";
import { relatives, statusOf } from "./explain.ts";
import { type Fx, type Gateway, type Operation, read } from "./gateway.ts";
import * as inputs from "./inputs.ts";
import { serialize } from "./scalars.ts";
import { type Guarded, guarded } from "./seen.ts";
import { unsupportedBy } from "./sources.ts";
import type { RunStatus } from "./views.ts";

/** A run as a command left it. */
interface RunAnswer {
  readonly runId: string;
  readonly status: RunStatus;
  /** The command had been applied before, and changed nothing. */
  readonly replayed: boolean;
}

export interface Runs {
  /** Starts a run, making its task if need be. It is `queued` until it has its task, workspace and leases. */
  readonly start: Operation<typeof inputs.StartRun, RunAnswer>;
  /** Shows that a hosted run is alive. It is refused once the run has ended, which is the host's cue to stop. */
  readonly heartbeat: Operation<typeof inputs.Heartbeat, RunAnswer>;
  /** Reports a run's one result. The same result again is a replay, and another is a `conflict`. */
  readonly complete: Operation<typeof inputs.CompleteRun, RunAnswer>;
  /** Ends a hosted run that has no result. */
  readonly fail: Operation<typeof inputs.FailRun, RunAnswer>;
  /** Ends a run, and a managed run's processes. For a managed run on hold, it lifts the hold once they are gone. */
  readonly cancel: Guarded<"runId", RunAnswer>;
  /** Says that a run's process may still be alive. It keeps its task, workspace and leases, even if it ends. */
  readonly hold: Operation<typeof inputs.HoldRun, RunAnswer>;
  /** Lifts a hold, on your word that the run's processes are gone. */
  readonly resolve: Guarded<"runId", RunAnswer>;
  /** Classifies a hosted run after the host's restart, from the host's evidence. */
  readonly recover: Operation<typeof inputs.RecoverRun, Pick<Claim, "kind" | "reason" | "generation">>;
  /** Hands over a resource that the host made itself, to be settled with the run. */
  readonly registerLease: Operation<
    typeof inputs.RegisterLease,
    { readonly leaseId: string; readonly replayed: boolean }
  >;
  /** The `input` that the run was started with. */
  readonly input: Operation<typeof Id, unknown>;
  /** The `output` that the run reported. */
  readonly output: Operation<typeof Id, unknown>;
}

type Start = typeof inputs.StartRun.Type;

function termsOf(request: typeof inputs.LeaseRequest.Type): LeaseTerms {
  const { driver, policy = "ephemeral", environment = "default", spec = {} } = request;
  const { keepWarm = delays.warmMs, keepStopped = delays.stoppedMs } = request;
  const spell = (ms: number | "forever") => (ms === "forever" ? null : ms);
  return { driver, policy, environment, spec, warmMs: spell(keepWarm), stoppedMs: spell(keepStopped) };
}

function specOf(start: Start, runId: string): RunSpec {
  const { command, acp, env, secrets, sourceId, disposition, mode = null } = start;
  const leases = start.leases ?? (command ? [{ driver: "local" }] : []);
  return {
    execution: acp ? "acp" : command ? "command" : "hosted",
    toolContract: acp ? digest([command, env, secrets, acp.permissions, mode, toolDefinitions]) : "",
    leases: leases.map(termsOf),
    source: sourceId === undefined ? null : { id: sourceId, branch: start.branch ?? null },
    ...(disposition === undefined ? {} : { disposition: saveDisposition(disposition) }),
    mode,
    queueMs: start.queueTimeout ?? delays.queueMs,
    deadlineMs: start.deadline ?? null,
    heartbeatMs: start.heartbeatTimeout ?? null,
    noProgressMs: start.noProgressTimeout ?? null,
    retries: start.retries ?? 0,
    cause: start.cause ?? runId,
  };
}

/** What makes no sense among a start's fields, each of which is valid alone. */
function contradiction({
  command,
  acp,
  env,
  secrets,
  leases,
  branch,
  sourceId,
  heartbeatTimeout,
  disposition,
}: Start): string | null {
  if (!command && (acp || env || secrets)) return "acp, env and secrets need a command";
  if (command && leases?.length === 0) return "leases: a run with a command needs a lease to execute in";
  if (command && heartbeatTimeout !== undefined) return "heartbeatTimeout: is for hosted runs; use noProgressTimeout";
  if (branch !== undefined && sourceId === undefined) return "branch: needs a sourceId";
  const variable = Object.keys(env ?? {}).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (variable !== undefined) return `env: ${JSON.stringify(variable.slice(0, 60))} is not a variable's name`;
  const asked = leases ?? (command ? [{ policy: undefined }] : []);
  const hopeless =
    disposition === "keep_running" && asked.length > 0 && !asked.some(({ policy }) => policy?.startsWith("reuse_"));
  return hopeless ? "disposition: keep_running needs a lease with a reusable policy" : null;
}

/** A task that has its workspace keeps that one's provider, mode and strategy, whatever the source's are by now. */
const checkSource = Effect.fnUntraced(function* (unit: UnitOfWork, id: string, binding: Binding | null) {
  const source = yield* unit.get("source", id);
  if (viewOf(source).is("deleted")) return yield* refusal("not_found", `there is no source ${id}`);
  const isKept = binding?.chosen || (binding?.source === id && binding.sourceRevision === source.context.revision);
  const saved = isKept ? yield* relatives(unit, "workspace", [binding.workspace]) : [];
  const terms = saved.find((workspace) => !viewOf(workspace).is("retired"))?.context ?? source.context.settings;
  const { provider } = terms.place;
  const settings = yield* unit.run(readSettings, null);
  if (isDisabled(settings, provider, unit.tenant))
    return yield* refusal("unavailable", `the provider ${provider} is disabled`);
  const unsupported = unsupportedBy(settings, terms);
  if (unsupported !== null) return yield* unsupported;
});

function answer(unit: UnitOfWork, runId: string): Fx<RunAnswer> {
  return Effect.map(unit.get("run", runId), (run) => ({
    runId,
    status: statusOf(run) as RunStatus,
    replayed: !unit.changed(run),
  }));
}

function tell(unit: UnitOfWork, runId: string, event: RunEvent): Fx<RunAnswer> {
  return Effect.andThen(unit.send(to("run", runId, event)), answer(unit, runId));
}

const start = Effect.fnUntraced(function* (input: Start, unit: UnitOfWork) {
  const {
    taskId,
    agent = "default",
    key = null,
    onBusy = "queue",
    parentTaskId,
    sourceId,
    command,
    acp,
    env,
    secrets,
  } = input;
  const problem = contradiction(input);
  if (problem !== null) return yield* refusal("invalid_input", problem);
  const body = yield* serialize("input", { input: input.input, command, acp, env, secrets } satisfies StoredInput);

  const task = yield* unit.find("task", taskId, true);
  const receipt = key === null ? null : derivedId("start", key);
  const earlier = receipt === null ? null : yield* unit.receipt(taskId, receipt);
  if (earlier !== null) {
    return yield* (yield* unit.find("run", earlier)) === null
      ? refusal("not_found", `that key started run ${earlier}, which ended long ago and has been pruned`)
      : answer(unit, earlier);
  }
  if ((task?.context.queue.length ?? 0) >= limits.queuedRunsMax) {
    return yield* refusal("limit_exceeded", `task ${taskId} already has ${limits.queuedRunsMax} runs queued`);
  }
  if (task === null && parentTaskId !== undefined) yield* read(unit, "task", parentTaskId);
  if (sourceId !== undefined) yield* checkSource(unit, sourceId, task?.context.binding ?? null);

  // Ids that rise with time keep a long history's indexes from being written all over.
  const id = `run_${unit.moment.now.toString(36)}${randomBytes(7).toString("hex")}`;
  const context = newTask({ id: taskId, parent: parentTaskId, assignee: agent });
  const create = task === null ? [toEnsured("task", context, { type: "create", status: "in_progress" })] : [];
  yield* unit.send(
    ...create,
    ...startMessages(newRun({ id, task: taskId, agent, key, spec: specOf(input, id) }), onBusy),
  );
  if (body !== "{}") unit.storePayload({ kind: "run", id }, "input", body);
  if (receipt !== null) unit.storeReceipt(taskId, receipt, id);
  return yield* answer(unit, id);
});

export const complete: (input: typeof inputs.CompleteRun.Type, unit: UnitOfWork) => Fx<RunAnswer> = Effect.fnUntraced(
  function* ({ runId, verdict, status = "succeeded", output, disposition = null }, unit) {
    const body = output === undefined ? null : yield* serialize("output", { output });
    const fingerprint = `${verdict}/${status}/${disposition}/${body === null ? "" : digest(JSON.parse(body))}`;
    const reported = yield* tell(unit, runId, { type: "report", digest: fingerprint, verdict, status, disposition });
    if (body !== null && !reported.replayed) unit.storePayload({ kind: "run", id: runId }, "output", body);
    return reported;
  },
);

/** Whether a run has let go, and a lease of its is still to be stopped or destroyed. */
const hasUnsettledLease = Effect.fnUntraced(function* (unit: UnitOfWork, runId: string) {
  const { released, workspace, leases } = (yield* unit.get("run", runId)).context;
  if (!released) return false;
  // Its workspace comes first in the lock order.
  if (workspace !== null) yield* unit.lock([{ kind: "workspace", id: workspace.id }]);
  const ids = leases.flatMap(({ id }) => id ?? []);
  yield* unit.lock(ids.map((id) => ({ kind: "lease", id })));
  const found = yield* Effect.forEach(ids, (id) => unit.find("lease", id));
  return found.some((lease) => lease?.context.holder.run === runId && viewOf(lease).is("pending_cleanup"));
});

export function makeRuns(gateway: Gateway, { config, node }: Toolbox): Runs {
  const { command, query } = gateway;
  const payload = (name: "input" | "output") =>
    query(
      Id,
      Effect.fnUntraced(function* (id, reader) {
        yield* read(reader, "run", id);
        const stored = yield* reader.run(readPayload, { tenant: reader.tenant, kind: "run", id, name });
        return (stored as Record<string, unknown> | null)?.[name];
      }),
    );

  return {
    start: command(inputs.StartRun, start),
    heartbeat: command(inputs.Heartbeat, ({ runId, progress = true, session = null }, unit) =>
      tell(unit, runId, { type: "heartbeat", progress, session }),
    ),
    complete: command(inputs.CompleteRun, complete),
    fail: command(inputs.FailRun, ({ runId, detail, permanent = false }, unit) =>
      tell(unit, runId, { type: "fail", detail, permanent }),
    ),
    cancel: guarded(gateway, "run", "runId", (runId, unit) => tell(unit, runId, { type: "cancel" })),
    hold: command(
      inputs.HoldRun,
      Effect.fnUntraced(function* ({ runId, reason }, unit) {
        const isLate = yield* hasUnsettledLease(unit, runId);
        const recall = { quietAt: unit.moment.now + config.driverTimeoutMs + config.claimTtlMs };
        return yield* tell(unit, runId, { type: "hold", reason, ...(isLate ? { recall } : {}) });
      }),
    ),
    resolve: guarded(gateway, "run", "runId", (runId, unit) => tell(unit, runId, { type: "resolve" })),

    recover: command(
      inputs.RecoverRun,
      Effect.fnUntraced(function* ({ runId, restart, checkpoint: given, ...liveness }, unit) {
        const { tenant } = unit;
        const { task, agent, mode } = (yield* unit.get("run", runId)).context;
        const standing = standingOf((yield* unit.get("task", task)).context, agent, mode);
        const checkpoint = given && {
          tenant: given.tenant ?? tenant,
          agent: given.agent,
          task: given.taskId,
          run: given.runId,
          session: given.session,
          resumable: given.resumable ?? true,
          failed: given.failed ?? false,
          processes: [],
        };
        const evidence = { ...liveness, checkpoint, exit: null };
        yield* unit.send(to("run", runId, { type: "recover", evidence, standing, restart, tenant, owner: node.id }));
        const { kind, reason, generation } = (yield* unit.get("run", runId)).context.claim as Claim;
        return { kind, reason, generation };
      }),
    ),

    registerLease: command(
      inputs.RegisterLease,
      Effect.fnUntraced(function* ({ runId, ref, host: named, ...request }, unit) {
        const { driver } = request;
        const host = named ?? (node.drivers.get(driver)?.local ? config.host : null);
        const leaseId = derivedId("lease", driver, ref, host);
        const { replayed } = yield* tell(unit, runId, {
          type: "register",
          lease: leaseId,
          terms: termsOf(request),
          ref,
          host,
        });
        if (replayed) return { leaseId, replayed };
        yield* unit.run(lockResource, { driver, ref, host });
        const others = yield* unit.run(leasesOf, { driver, ref, host });
        const other = others.find(({ tenant, id }) => tenant !== unit.tenant || id !== leaseId);
        if (other === undefined) return { leaseId, replayed };
        const whose = other.tenant === unit.tenant ? `as lease ${other.id}` : "by another tenant";
        return yield* refusal("in_use", `that resource is in use or being settled, ${whose}`);
      }),
    ),

    input: payload("input"),
    output: payload("output"),
  };
}
