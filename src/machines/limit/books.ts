import type { Holding } from "./demand.ts";
import { isShared, type LimitContext } from "./protocol.ts";

/** A limit, and the tenant that it is stored in. */
export type Limit = LimitContext & { readonly tenant: string };

/** One of a limit's two numbers. */
export interface Cap {
  readonly limit: Limit;
  readonly permit: Holding["permit"];
  readonly most: number;
  /** How many permits are taken. */
  now: number;
  /** The same once all that is leaving has left, and the waiters that it is leaving for have come. */
  soon: number;
}

/** How many more permits are needed, of each cap. */
export type Needs = Map<Cap, number>;

const keyOf = (permit: string, scope: string, tenant: string | null, name: string | null) =>
  `${permit}\0${scope}\0${tenant}\0${name}`;

/** Counts what is held against the limits that apply to it. */
export class Books {
  readonly #caps = new Map<string, Cap>();

  constructor(limits: readonly Limit[]) {
    for (const limit of limits) {
      for (const permit of ["running", "leases"] as const) {
        const key = keyOf(permit, limit.scope, isShared(limit.scope) ? null : limit.tenant, limit.name);
        if (limit[permit] !== null) this.#caps.set(key, { limit, permit, most: limit[permit], now: 0, soon: 0 });
      }
    }
  }

  all(): Cap[] {
    return [...this.#caps.values()];
  }

  capsOn(tenant: string, { permit, agent, host, drivers }: Holding): Cap[] {
    const keys = [
      ...(agent === null ? [] : [keyOf(permit, "agent", tenant, agent), keyOf(permit, "tenant", tenant, null)]),
      ...Array.from(new Set(drivers), (driver) => keyOf(permit, "driver", null, driver)),
      ...(host === null ? [] : [keyOf(permit, "node", null, host)]),
      keyOf(permit, "everything", null, null),
    ];
    return keys.flatMap((key) => this.#caps.get(key) ?? []);
  }

  count(tenant: string, holding: Holding, count: number): void {
    for (const cap of this.capsOn(tenant, holding)) {
      cap.now += count;
      if (holding.use !== "leaving") cap.soon += count;
    }
  }
}

/** As a person would say it, such as "the limit of 5 running runs for the agent ada". */
export function describeCap({ limit: { scope, name, tenant }, permit, most }: Cap): string {
  const what = `${most} ${permit === "running" ? "running run" : "live lease"}${most === 1 ? "" : "s"}`;
  return `the limit of ${what} for ${scope === "everything" ? scope : `the ${scope} ${name ?? tenant}`}`;
}
