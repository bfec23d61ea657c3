import * as Schema from "effect/Schema";
import type { Meta } from "../core/states.ts";

/** What all tenants share is stored in this one. */
export const sharedTenant = "default";

export const Scope = Schema.Literals(["tenant", "agent", "driver", "node", "everything"]);
export type Scope = typeof Scope.Type;

const Most = Schema.NullOr(Schema.Int);

export const LimitContext = Schema.Struct({
  id: Schema.String,
  scope: Scope,
  /** The agent's, driver's or machine's. */
  name: Schema.NullOr(Schema.String),
  running: Most,
  leases: Most,
  weight: Most,
});
export type LimitContext = typeof LimitContext.Type;
export type Terms = Pick<LimitContext, "running" | "leases" | "weight">;

export const noTerms: Terms = { running: null, leases: null, weight: null };

export function limitId(scope: Scope, name: string | null): string {
  return name === null ? scope : `${scope}:${name}`;
}

export function isShared(scope: Scope): boolean {
  return scope !== "tenant" && scope !== "agent";
}

export type LimitEvent = { type: "set"; terms: Terms };
export type LimitStatus = "in_force" | "cleared";
export type LimitMeta = Meta<LimitContext, "ended", LimitStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    limit: { context: LimitContext; event: LimitEvent; calls: Record<never, never>; tag: "ended"; status: LimitStatus };
  }
}
