import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { Operation } from "../actors/gateway.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import type { DefinedKind } from "../kinds/core/kind.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { builtInKinds, byName } from "../kinds/index.ts";
import type { Kind } from "../machines/core/protocols.ts";
import type { CallOptions } from "../sql/transaction.ts";

/** The built-in kinds and the host's own, in the order in which they were listed. */
export class Registry extends Context.Service<Registry, Readonly<Record<string, DefinedKind>>>()("moorline/Registry") {}

export function register(own: readonly OwnKind[] = []): Registry["Service"] {
  return byName([...builtInKinds, ...(own as readonly (OwnKind & DefinedKind)[])], (kind): DefinedKind => kind);
}

export function kindNamed(registry: Registry["Service"], name: string): Fx<DefinedKind> {
  const kind = registry[name];
  if (kind !== undefined) return Effect.succeed(kind);
  const known = Object.keys(registry).join(", ");
  return Effect.fail(refusal("invalid_input", `kind: there is no kind ${name.slice(0, 60)} here; there are ${known}`));
}

/** An input whose `kind` may also be one of the host's own, as `defineKind` returned it. */
type WithKind<Input> = Omit<Input, "kind"> & { readonly kind: Kind | OwnKind };

/** A command or query for an entity of any kind. */
export type ForAnyKind<Input extends Schema.Top, Output> = (
  input: WithKind<Input["Encoded"]>,
  options?: CallOptions,
) => Fx<Output>;

export function nameOfKind(kind: unknown): unknown {
  return Predicate.hasProperty(kind, "lifecycle") && Predicate.hasProperty(kind, "name") ? kind.name : kind;
}

/** The same input with its kind as a name. Whatever else is wrong with it is left for its schema to say. */
export function named<Input>(input: Input): Input & { readonly kind: Kind } {
  const given = input as Input & { readonly kind: Kind };
  return Predicate.hasProperty(input, "kind") ? { ...given, kind: nameOfKind(input.kind) as Kind } : given;
}

export function forAnyKind<Input extends Schema.Top, Output>(
  operation: Operation<Input, Output>,
): ForAnyKind<Input, Output> {
  return (input, options) => operation(named(input), options);
}
