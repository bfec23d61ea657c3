import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Gateway } from "../../actors/gateway.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { refusal } from "../../errors.ts";
import { digest } from "../../machines/core/digest.ts";
import type { Entity, Ref } from "../../machines/core/entity.ts";
import type { Lifecycle } from "../../machines/core/lifecycle.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import { Id } from "../../machines/core/text.ts";
import type { CallOptions } from "../../sql/transaction.ts";

/** Stands for what a destructive command would act on. A recheck or a retry that finds nothing new leaves it alone. */
export function seenOf(lifecycle: Lifecycle, entity: Entity): string {
  const { kind, id } = entity;
  return digest([kind, id, lifecycle.stakes?.(entity) ?? null]).slice(0, 16);
}

/**
 * A fresh look is stored nowhere, so its token has two parts: the entity as it is, and as it will be once its machine has
 * found the same.
 */
export function seenAfresh(lifecycle: Lifecycle, entity: Entity, caughtUp: Entity = entity): string {
  return [...new Set([seenOf(lifecycle, entity), seenOf(lifecycle, caughtUp)])].join(".");
}

export function partsOfSeen(seen: string | undefined): [stored: string | undefined, caughtUp?: string | undefined] {
  const [, stored = seen, caughtUp] = /^(\w+)\.(\w+)$/.exec(seen ?? "") ?? [];
  return [stored, caughtUp];
}

/** Locks an entity, and refuses if the caller says that it saw something else. */
export function requireSeen(unit: UnitOfWork, { kind, id }: Ref, seen: string | undefined): Fx<void> {
  if (seen === undefined) return Effect.void;
  return Effect.flatMap(unit.get(kind as Kind, id), (entity) =>
    seenOf(unit.lifecycles[kind] as Lifecycle, entity) === seen
      ? Effect.void
      : Effect.fail(refusal("conflict", `${kind} ${id} has changed since you looked, so nothing was done; look again`)),
  );
}

/** A command that takes an id, either alone or in an object with `seen`. */
export type Guarded<Field extends string, A> = (
  input: string | ({ readonly [Name in Field]: string } & { readonly seen?: string | undefined }),
  options?: CallOptions,
) => Fx<A>;

export function guarded<Field extends string, A>(
  { command }: Gateway,
  kind: Kind,
  field: Field,
  body: (id: string, unit: UnitOfWork) => Fx<A>,
): Guarded<Field, A> {
  const byId = command(Id, body);
  const asSeen = command(Schema.Struct({ [field]: Id, seen: Schema.optional(Id) }), (input, unit) => {
    const id = input[field] as string;
    return Effect.andThen(requireSeen(unit, { kind, id }, input.seen), body(id, unit));
  });
  return (input, options) =>
    typeof input === "object" && input !== null ? asSeen(input as never, options) : byId(input, options);
}
