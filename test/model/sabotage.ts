import { lifecycles } from "../../src/kinds/index.ts";
import { defineLifecycle, type Lifecycle } from "../../src/machines/core/lifecycle.ts";
import type { Kind } from "../../src/machines/core/protocols.ts";

/** A lifecycle with some of its guards or delays replaced, to show that a check can fail. */
export function sabotaged(kind: Kind, replacements: object): Lifecycle {
  return defineLifecycle({ ...lifecycles[kind], machine: lifecycles[kind].machine.provide(replacements) });
}
