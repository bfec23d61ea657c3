import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import { delays } from "../../limits.ts";
import { derivedId, digest } from "../../machines/core/digest.ts";
import { toEnsured } from "../../machines/core/protocols.ts";
import { LeaseTerms } from "../../machines/lease/protocol.ts";
import { newRun, RunSpec } from "../../machines/run/protocol.ts";
import { saveDisposition, startMessages } from "../../machines/run/settlement.ts";
import { newTask } from "../../machines/task/protocol.ts";
import { serialize } from "../../scalars.ts";
import { toolDefinitions } from "../../tools/definitions.ts";
import { read } from "../core/read.ts";
import type { RunAnswer } from "./answer.ts";
import { runAnswer } from "./answer.ts";
import { LeaseRequest, StartRun } from "./inputs.ts";
import { checkSource } from "./source.ts";
import type { StoredInput } from "./stored-input.ts";

type Start = typeof StartRun.Type;

export function termsOf(request: typeof LeaseRequest.Type): LeaseTerms {
  const { driver, policy = "ephemeral", environment = "default", spec = {} } = request;
  const { keepWarm = delays.warmMs, keepStopped = delays.stoppedMs } = request;
  const spell = (ms: number | "forever") => (ms === "forever" ? null : ms);
  // The terms are remembered, and the caller may go on to change its object.
  return {
    driver,
    policy,
    environment,
    spec: structuredClone(spec),
    warmMs: spell(keepWarm),
    stoppedMs: spell(keepStopped),
  };
}

function specOf(start: Start, runId: string): RunSpec {
  const { command, acp, env, secrets, sourceId, disposition, mode = null } = start;
  const leases =
    start.leases ??
    (command ? [{ driver: "local", policy: acp?.continue ? "reuse_by_workspace" : undefined } as const] : []);
  return {
    execution: acp ? "acp" : command ? "command" : "hosted",
    toolContract: acp
      ? digest([
          command,
          env,
          secrets,
          acp.permissions,
          mode,
          toolDefinitions,
          ...(acp.model || acp.mode ? [acp.model, acp.mode] : []),
        ])
      : "",
    leases: leases.map(termsOf),
    source:
      sourceId === undefined
        ? null
        : { id: sourceId, branch: start.branch ?? null, ...(start.checkout && { checkout: start.checkout }) },
    ...(disposition === undefined ? {} : { disposition: saveDisposition(disposition) }),
    mode,
    queueMs: start.queueTimeout ?? delays.queueMs,
    deadlineMs: start.deadline ?? null,
    heartbeatMs: start.heartbeatTimeout ?? null,
    noProgressMs: start.noProgressTimeout ?? null,
    retries: start.retries ?? 0,
    cause: start.cause ?? runId,
    ...(acp?.approvalTimeout === undefined ? {} : { approvalMs: acp.approvalTimeout }),
    ...(acp?.continue ? { continues: true } : {}),
    ...(start.priority ? { priority: start.priority } : {}),
    ...(start.onInterrupt === "destroy" ? { destroysIfInterrupted: true } : {}),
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
  checkout,
  sourceId,
  heartbeatTimeout,
  disposition,
}: Start): string | null {
  if (!command && (acp || env || secrets)) return "acp, env and secrets need a command";
  if (command && leases?.length === 0) return "leases: a run with a command needs a lease to execute in";
  if (command && heartbeatTimeout !== undefined) return "heartbeatTimeout: is for hosted runs; use noProgressTimeout";
  if (branch !== undefined && sourceId === undefined) return "branch: needs a sourceId";
  if (checkout !== undefined && sourceId === undefined) return "checkout: needs a sourceId";
  if (checkout === "sandbox" && !leases?.length)
    return "checkout: sandbox needs a lease, whose driver executes remotely";
  const variable = Object.keys(env ?? {}).find((name) => !/^[A-Za-z_]\w*$/.test(name));
  if (variable !== undefined) return `env: ${JSON.stringify(variable.slice(0, 60))} is not a variable's name`;
  const asked = leases ?? (command ? [{ policy: acp?.continue ? "reuse_by_workspace" : undefined }] : []);
  const hopeless =
    disposition === "keep_running" && asked.length > 0 && !asked.some(({ policy }) => policy?.startsWith("reuse_"));
  return hopeless ? "disposition: keep_running needs a lease with a reusable policy" : null;
}

export const startRun: (input: Start, unit: UnitOfWork) => Fx<RunAnswer> = Effect.fnUntraced(function* (
  input: Start,
  unit: UnitOfWork,
) {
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
      : runAnswer(unit, earlier);
  }
  if (task === null && parentTaskId !== undefined) yield* read(unit, "task", parentTaskId);
  if (sourceId !== undefined) yield* checkSource(unit, sourceId, taskId, task?.context.binding ?? null);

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
  return yield* runAnswer(unit, id);
});
