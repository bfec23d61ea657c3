import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AnyStateMachine } from "xstate";
import type { Fx } from "../errors.ts";
import { plural } from "./plural.ts";
import type { Registry } from "./registry.ts";

export const KindInfo = Schema.Struct({
  name: Schema.String,
  plural: Schema.String,
  /** For one of the host's own, its machine's `description`. */
  about: Schema.String,
  statuses: Schema.Array(Schema.String),
  /** The host defined it, so it takes `create` and `send`. */
  own: Schema.Boolean,
  /** Its entities belong to tasks, so `list` finds them by `taskId`. */
  byTask: Schema.Boolean,
  /** An operator rarely needs to look at it. */
  internal: Schema.Boolean,
}).annotate({ identifier: "Kind" });
/** A kind of entity that a node knows. */
export type KindInfo = typeof KindInfo.Type;

export type ListKinds = () => Fx<readonly (KindInfo & { readonly machine: AnyStateMachine })[]>;

export function makeListKinds(registry: Registry["Service"]): ListKinds {
  return () =>
    Effect.sync(() =>
      Object.values(registry).map(({ name, about, lifecycle, isInternal }) => ({
        name,
        plural: plural(name),
        about,
        statuses: [...lifecycle.statuses],
        own: lifecycle.isOwn === true,
        byTask: lifecycle.leader !== undefined && lifecycle.leads !== true,
        internal: isInternal === true,
        machine: lifecycle.machine,
      })),
    );
}
