import type { AnyStateMachine } from "xstate";
import { type Kind, kinds } from "./core/entity.ts";
import { lifecycles } from "./lifecycles.ts";

/** The XState machine of each kind of entity, for inspection and path generation. Their inner states may change. */
export const machines: Readonly<Record<Kind, AnyStateMachine>> = Object.fromEntries(
  kinds.map((kind) => [kind, lifecycles[kind].machine]),
) as Record<Kind, AnyStateMachine>;
