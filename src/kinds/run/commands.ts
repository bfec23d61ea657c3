import * as Effect from "effect/Effect";
import { type Operation } from "../../actors/gateway.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import { derivedId, digest } from "../../machines/core/digest.ts";
import { to } from "../../machines/core/protocols.ts";
import { Id } from "../../machines/core/text.ts";
import { type Recovery, standingOf } from "../../machines/run/recovery.ts";
import { serialize } from "../../scalars.ts";
import { readPayload } from "../../sql/reads.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { read } from "../core/read.ts";
import { type Guarded, guarded, requireSeen } from "../core/seen.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { leasesOf, lockResource } from "../lease/resources.ts";
import type { RunAnswer } from "./answer.ts";
import { tellRun } from "./answer.ts";
import {
  AnswerRequest,
  CompleteRun,
  FailRun,
  Heartbeat,
  HoldRun,
  RecoverRun,
  RegisterLease,
  StartRun,
} from "./inputs.ts";
import { startRun, termsOf } from "./start.ts";

type Answering = (input: string | typeof AnswerRequest.Encoded, options?: CallOptions) => Fx<RunAnswer>;

export interface Runs {
  /** Starts a run, making its task if need be. It is `queued` until it has its task, workspace and leases. */
  readonly start: Operation<typeof StartRun, RunAnswer>;
  /** Shows that a hosted run is alive. It is refused once the run has ended, which is the host's cue to stop. */
  readonly heartbeat: Operation<typeof Heartbeat, RunAnswer>;
  /** Reports a run's one result. The same result again is a replay, and another is a `conflict`. */
  readonly complete: Operation<typeof CompleteRun, RunAnswer>;
  /** Ends a hosted run that has no result. */
  readonly fail: Operation<typeof FailRun, RunAnswer>;
  /** Ends a run, and a managed run's processes. For a managed run on hold, it lifts the hold once they are gone. */
  readonly cancel: Guarded<"runId", RunAnswer>;
  /** Allows what a run's agent is waiting for, once. A request takes one answer. */
  readonly approve: Answering;
  /** Refuses it. The agent goes on without, if it can. */
  readonly deny: Answering;
  /** Says that a run's process may still be alive. It keeps its task, workspace and leases, even if it ends. */
  readonly hold: Operation<typeof HoldRun, RunAnswer>;
  /** Lifts a hold, on your word that the run's processes are gone. */
  readonly resolve: Guarded<"runId", RunAnswer>;
  /** Classifies a hosted run after the host's restart, from the host's evidence. */
  readonly recover: Operation<typeof RecoverRun, Pick<Recovery, "kind" | "reason" | "generation">>;
  /** Hands over a resource that the host made itself, to be settled with the run. */
  readonly registerLease: Operation<typeof RegisterLease, { readonly leaseId: string; readonly replayed: boolean }>;
  /** The `input` that the run was started with. */
  readonly input: Operation<typeof Id, unknown>;
  /** The `output` that the run reported. */
  readonly output: Operation<typeof Id, unknown>;
}

export const complete: (input: typeof CompleteRun.Type, unit: UnitOfWork) => Fx<RunAnswer> = Effect.fnUntraced(
  function* ({ runId, verdict, status = "succeeded", output, disposition = null, usage: used }, unit) {
    const body = output === undefined ? null : yield* serialize("output", { output });
    const fingerprint = `${verdict}/${status}/${disposition}/${body === null ? "" : digest(JSON.parse(body))}`;
    const usage = used && {
      ...used,
      cachedTokens: used.cachedTokens ?? null,
      totalTokens: used.inputTokens + used.outputTokens,
      cost: used.cost ?? null,
    };
    const reported = yield* tellRun(unit, runId, {
      type: "report",
      digest: fingerprint,
      verdict,
      status,
      disposition,
      usage,
    });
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
  return found.some((lease) => lease?.context.holder.run === runId && lease.status === "pending_cleanup");
});

export function makeRuns({ gateway, config, node, drivers }: Toolbox): Runs {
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

  const answering = (type: "approve" | "deny"): Answering => {
    const answer = command(AnswerRequest, ({ runId, approvalId: approval, seen }, unit) =>
      Effect.andThen(requireSeen(unit, { kind: "run", id: runId }, seen), tellRun(unit, runId, { type, approval })),
    );
    return (input, options) => answer(typeof input === "string" ? { runId: input } : input, options);
  };

  return {
    approve: answering("approve"),
    deny: answering("deny"),
    start: command(StartRun, startRun),
    heartbeat: command(Heartbeat, ({ runId, progress = true, session = null }, unit) =>
      tellRun(unit, runId, { type: "heartbeat", progress, session }),
    ),
    complete: command(CompleteRun, complete),
    fail: command(FailRun, ({ runId, detail, permanent = false }, unit) =>
      tellRun(unit, runId, { type: "fail", detail, permanent }),
    ),
    cancel: guarded(gateway, "run", "runId", (runId, unit) => tellRun(unit, runId, { type: "cancel" })),
    hold: command(
      HoldRun,
      Effect.fnUntraced(function* ({ runId, reason }, unit) {
        const isLate = yield* hasUnsettledLease(unit, runId);
        const recall = { quietAt: unit.moment.now + config.driverTimeoutMs + config.claimTtlMs };
        return yield* tellRun(unit, runId, { type: "hold", reason, ...(isLate ? { recall } : {}) });
      }),
    ),
    resolve: guarded(gateway, "run", "runId", (runId, unit) => tellRun(unit, runId, { type: "resolve" })),

    recover: command(
      RecoverRun,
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
        const { kind, reason, generation } = (yield* unit.get("run", runId)).context.claim as Recovery;
        return { kind, reason, generation };
      }),
    ),

    registerLease: command(
      RegisterLease,
      Effect.fnUntraced(function* ({ runId, ref, host: named, ...request }, unit) {
        const { driver } = request;
        const host = named ?? (drivers.get(driver)?.local ? config.host : null);
        const leaseId = derivedId("lease", driver, ref, host);
        const { replayed } = yield* tellRun(unit, runId, {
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
