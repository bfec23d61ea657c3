import * as Effect from "effect/Effect";
import type { UnitOfWork } from "../actors/unit-of-work.ts";
import { refusal } from "../errors.ts";
import { delays } from "../limits.ts";
import type { AnyEvent, Ref } from "../machines/core/entity.ts";
import { viewOf } from "../machines/core/lifecycle.ts";
import { mayFinalizeAgain } from "../machines/run/settlement.ts";
import { unpark } from "../sql/claims.ts";
import { statusOf } from "./explain.ts";
import type { Until } from "./following.ts";
import type { Fx, Gateway, Operation } from "./gateway.ts";
import * as inputs from "./inputs.ts";
import { leftBy } from "./left.ts";
import { requireSeen } from "./seen.ts";

/** An entity as a command left it. */
export interface EntityAnswer extends Ref {
  readonly status: string;
  /** Present when there was nothing to do, because it had been done or was under way. */
  readonly unchanged?: true;
}

/** An operator's commands for an entity of any kind. Each is journalled. */
export interface Fixes {
  /** Brings a failed step forward, or revives a parked entity. For a run that has ended, it exports again; it never runs it again. */
  readonly retry: Operation<typeof inputs.Retry, EntityAnswer>;
  /** Gives up a workspace, a lease, a run's failed export or an errand, with whatever only it holds. */
  readonly discard: Operation<typeof inputs.Discard, EntityAnswer>;
  /** Brings back a workspace that was closed or removed, or whose storage has vanished. */
  readonly reopen: Operation<typeof inputs.Reopen, EntityAnswer>;
}

function tell(unit: UnitOfWork, { kind, id }: Ref, event: AnyEvent): Fx<EntityAnswer> {
  return Effect.map(Effect.andThen(unit.send({ kind, id, event }), unit.get(kind, id)), (entity) => ({
    kind,
    id,
    status: statusOf(entity),
    ...(unit.changed(entity) ? {} : { unchanged: true }),
  }));
}

/** People expect `retry` to run an ended run again, so it says why it will not. */
const requireExportable = Effect.fnUntraced(function* (unit: UnitOfWork, id: string, isAskedFor: boolean) {
  const run = yield* unit.get("run", id);
  const { status, task, workspace, exported, decision } = run.context;
  if (!viewOf(run).is("work.ended")) return;
  const stored = workspace && (yield* unit.find("workspace", workspace.id));
  const isGone = exported && decision !== null && stored !== null && statusOf(stored) === "removed";
  if (mayFinalizeAgain(run.context, isAskedFor) && !isGone) return;
  const why = `run ${id} has ended as ${status}, and has nothing left to export`;
  return yield* refusal("not_accepted", `${why}; retry does not run it again, so start a new run of task ${task}`);
});

const retry = Effect.fnUntraced(function* ({ kind, id, ...event }: typeof inputs.Retry.Type, unit: UnitOfWork) {
  const entity = yield* unit.get(kind, id);
  if (yield* unit.run(unpark, { tenant: unit.tenant, kind, id })) return { kind, id, status: statusOf(entity) };
  if (kind === "run") yield* requireExportable(unit, id, event.disposition !== undefined);
  return yield* tell(unit, entity, { type: "retry", ...event });
});

const discard = Effect.fnUntraced(function* (
  { kind, id, seen, writeOff }: typeof inputs.Discard.Type,
  unit: UnitOfWork,
) {
  const entity = yield* unit.get(kind, id);
  yield* requireSeen(unit, entity, seen);
  // A sweep has nothing of its own to delete, so giving it up is always a write-off.
  const left = writeOff || kind === "sweep" ? leftBy(entity) : null;
  const asShown = kind === "workspace" && seen !== undefined ? { asShown: true } : {};
  const event = left === null ? { type: "discard", ...asShown } : { type: "write_off", left };
  const answer = yield* tell(unit, entity, event);
  return { answer, isConfirming: viewOf(yield* unit.get(kind, id)).is("ready.confirming") };
});

export function makeFixes({ command, reader }: Gateway, until: Until): Fixes {
  /** A workspace is looked at afresh first. A caller who can wait is told if that spares it. */
  const confirm = Effect.fnUntraced(function* (tenant: string, answer: EntityAnswer) {
    const key = { tenant, kind: "workspace", id: answer.id } as const;
    const looked = until(key, ({ state }) => state !== "ready.confirming.looking");
    const found = yield* Effect.timeoutOption(looked, delays.collectWaitMs);
    if (found._tag === "None") return answer;
    const { status, wait } = found.value;
    if (status === "removing" || status === "removed") return { ...answer, status };
    return yield* refusal("conflict", `workspace ${answer.id} is kept: ${wait?.reason}`);
  });

  return {
    retry: command(inputs.Retry, retry),
    discard: Effect.fnUntraced(function* (input, options) {
      const { answer, isConfirming } = yield* command(inputs.Discard, discard)(input, options);
      if (!isConfirming || options?.transaction) return answer;
      return yield* confirm((yield* reader(options)).tenant, answer);
    }),
    reopen: command(inputs.Reopen, (target, unit) => tell(unit, target, { type: "reopen" })),
  };
}
