import * as Effect from "effect/Effect";
import type { Operation } from "../actors/gateway.ts";
import type { UnitOfWork } from "../actors/unit-of-work.ts";
import type { Fx } from "../errors.ts";
import type { EntityAnswer } from "../kinds/core/kind.ts";
import { partsOfSeen, requireSeen } from "../kinds/core/seen.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import type { AnyEvent, Ref } from "../machines/core/entity.ts";
import type { Kind } from "../machines/core/protocols.ts";
import { parse } from "../scalars.ts";
import { unpark } from "../sql/claims.ts";
import type { CallOptions } from "../sql/transaction.ts";
import * as inputs from "./inputs.ts";
import type { ForAnyKind } from "./registry.ts";
import { forAnyKind, kindNamed, named, Registry } from "./registry.ts";

/** An operator's commands for an entity of any kind. Each is journalled. */
export interface Fixes {
  /** Brings a failed step forward, or revives a parked entity. For a run that has ended, it exports again; it never runs it again. */
  readonly retry: ForAnyKind<typeof inputs.Retry, EntityAnswer>;
  /** Gives up a workspace, a lease, a run's failed export or an errand, with whatever only it holds. */
  readonly discard: ForAnyKind<typeof inputs.Discard, EntityAnswer>;
  /** Brings back a workspace that was closed or removed, or whose storage has vanished. */
  readonly reopen: Operation<typeof inputs.Reopen, EntityAnswer>;
}

export function answerFor(unit: UnitOfWork, { kind, id }: Ref): Fx<EntityAnswer> {
  return Effect.map(unit.get(kind as Kind, id), (entity) => ({
    kind: kind as Kind,
    id,
    status: entity.status,
    ...(unit.changed(entity) ? {} : { unchanged: true }),
  }));
}

function tell(unit: UnitOfWork, { kind, id }: Ref, event: AnyEvent): Fx<EntityAnswer> {
  return Effect.andThen(unit.send({ kind, id, event }), answerFor(unit, { kind, id }));
}

export function makeFixes(tools: Toolbox, registry: Registry["Service"]): Fixes {
  const { command, reader } = tools.gateway;

  const retry = Effect.fnUntraced(function* ({ kind, id, ...given }: typeof inputs.Retry.Type, unit: UnitOfWork) {
    const { fixing } = yield* kindNamed(registry, kind);
    const entity = yield* unit.get(kind, id);
    if (yield* unit.run(unpark, { tenant: unit.tenant, kind, id })) return { kind, id, status: entity.status };
    if (fixing?.checkRetry) yield* fixing.checkRetry(unit, entity, given);
    return yield* tell(unit, entity, { type: "retry", ...given });
  });

  const discard = Effect.fnUntraced(function* ({ kind, id, ...given }: typeof inputs.Discard.Type, unit: UnitOfWork) {
    const { fixing } = yield* kindNamed(registry, kind);
    const entity = yield* unit.get(kind, id);
    yield* requireSeen(unit, entity, given.seen);
    const answer = yield* tell(unit, entity, fixing?.discardEvent?.(entity, given) ?? { type: "discard" });
    return { answer, fixing, after: yield* unit.get(kind, id) };
  });

  const discardAndConfirm = Effect.fnUntraced(function* (input: typeof inputs.Discard.Type, options?: CallOptions) {
    const { answer, fixing, after } = yield* command(inputs.Discard, discard)(input, options);
    // Nothing can come of it before the host has committed.
    if (options?.transaction) return answer;
    const confirmed = fixing?.confirmDiscard?.(tools, (yield* reader(options)).tenant, after);
    return confirmed ? { ...answer, status: yield* confirmed } : answer;
  });

  return {
    retry: forAnyKind(command(inputs.Retry, retry)),
    discard: Effect.fnUntraced(function* (given, options) {
      const input = yield* parse(inputs.Discard, named(given));
      const [stored, caughtUp] = partsOfSeen(input.seen);
      // The machine spares what it has not yet found for itself. If it finds just what the caller saw, that is consent.
      return yield* Effect.catchIf(
        discardAndConfirm({ ...input, seen: stored }, options),
        ({ code }) => code === "conflict" && caughtUp !== undefined,
        (refused) =>
          Effect.mapError(discardAndConfirm({ ...input, seen: caughtUp }, options), (again) =>
            again.code === "conflict" ? refused : again,
          ),
      );
    }),
    reopen: command(inputs.Reopen, (target, unit) => tell(unit, target, { type: "reopen" })),
  };
}
