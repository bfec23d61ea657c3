import * as Schema from "effect/Schema";
import type { Meta } from "../core/states.ts";
import { DriverFailureReason } from "../lease/failure.ts";

export const PoolTerms = Schema.Struct({
  driver: Schema.String,
  spec: Schema.Record(Schema.String, Schema.Unknown),
  size: Schema.Int,
  /** How long a sandbox is kept before it is replaced. */
  maxAgeMs: Schema.Finite,
});
export type PoolTerms = typeof PoolTerms.Type;

export const PoolContext = Schema.Struct({
  id: Schema.String,
  terms: PoolTerms,
  /** The leases that it counts on, oldest first. */
  ready: Schema.Array(Schema.String),
  coming: Schema.Array(Schema.String),
  made: Schema.Int,
  /** In a row, and why the last time. */
  failures: Schema.Int,
  failure: Schema.NullOr(DriverFailureReason),
});
export type PoolContext = typeof PoolContext.Type;

export function newPool(id: string, terms: PoolTerms): PoolContext {
  return { id, terms, ready: [], coming: [], made: 0, failures: 0, failure: null };
}

export type PoolEvent =
  | { type: "set"; terms: PoolTerms }
  | { type: "remove" }
  | { type: "retry" }
  | { type: "spare.ready"; lease: string }
  | { type: "spare.gone"; lease: string; failure: DriverFailureReason | null };

export const poolStatuses = ["filling", "full", "removed"] as const;
export type PoolStatus = (typeof poolStatuses)[number];
export type PoolMeta = Meta<PoolContext, "ended", PoolStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    pool: { context: PoolContext; event: PoolEvent; calls: Record<never, never>; tag: "ended"; status: PoolStatus };
  }
}
