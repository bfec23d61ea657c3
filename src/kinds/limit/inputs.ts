import * as Schema from "effect/Schema";
import { limits } from "../../limits.ts";
import { Id } from "../../machines/core/text.ts";
import { between, Name } from "../../scalars.ts";

const { optional, NullOr } = Schema;

/** With none of these, it is the tenant's. */
export const WhichLimit = Schema.Struct({
  /** Counts one of the tenant's agents. Give at most one scope: with none, it counts the tenant. */
  agent: optional(Id),
  /** Counts what has this driver, in all tenants. */
  driver: optional(Name),
  /** Counts what a local sandbox, runner or checkout binds to the machine with this `host`, in all tenants. */
  node: optional(Id),
  /** Counts all, in all tenants. */
  everything: optional(Schema.Literal(true)),
});

/** What is left out stays as it is, and null removes it. */
export const SetLimit = Schema.Struct({
  ...WhichLimit.fields,
  /** How many runs may be running at once. A number that is left out stays as it is, and null removes it. */
  running: optional(NullOr(between(0, limits.permitsMax))),
  /** How many sandboxes may be live, which a stopped one is not. */
  leases: optional(NullOr(between(0, limits.permitsMax))),
  /** How many turns the tenant gets for each that a tenant without a weight does. */
  weight: optional(NullOr(between(1, limits.weightMax))),
});

export const ListLimits = Schema.Struct({
  /** Also list those that all tenants share, and every other tenant's. */
  all: optional(Schema.Boolean),
});
