import type { AnyStateMachine } from "xstate";
import type { Kind } from "../machines/core/protocols.ts";
import { builtInKinds, byName } from "./index.ts";

/** The XState machine of each kind of entity, for inspection and path generation. Their inner states may change. */
export const machines: Readonly<Record<Kind, AnyStateMachine>> = byName(
  builtInKinds,
  ({ lifecycle }) => lifecycle.machine,
);
