import { pacing } from "../limits.ts";

interface Served {
  readonly tenant: string;
  readonly weight: number;
}

/**
 * Whose turn it is, by start-time fair queueing. A turn moves its tenant on by the inverse of its weight, and the tenant
 * that is least far on goes next. One that was away has saved nothing up. Each node keeps its own, and may forget it.
 */
export class Rota {
  /** The least lately served first. */
  readonly #tenants = new Map<string, { readonly until: number; readonly serial: number }>();
  #clock = 0;
  #serial = 0;

  /** The lowest goes next. Of two that are level, it is the one that was served longer ago. */
  placeOf(tenant: string): number {
    const last = this.#tenants.get(tenant);
    return last === undefined ? 0 : Math.max(0, last.until - this.#clock) + last.serial * 1e-12;
  }

  places(): Record<string, number> {
    return Object.fromEntries(Array.from(this.#tenants.keys(), (tenant) => [tenant, this.placeOf(tenant)]));
  }

  /** Notes turns that were given at one time. */
  note(turns: readonly Served[]): void {
    const lastStarts = new Map<string, number>();
    for (const { tenant, weight } of turns) {
      const start = Math.max(this.#tenants.get(tenant)?.until ?? 0, this.#clock);
      lastStarts.set(tenant, start);
      this.#tenants.delete(tenant);
      this.#tenants.set(tenant, { until: start + 1 / weight, serial: ++this.#serial });
    }
    if (turns.length > 0) this.#clock = Math.min(...lastStarts.values());
    for (const tenant of this.#tenants.keys()) {
      if (this.#tenants.size <= pacing.rotaTenantsMax) break;
      this.#tenants.delete(tenant);
    }
  }

  copy(): Rota {
    const copy = new Rota();
    for (const [tenant, last] of this.#tenants) copy.#tenants.set(tenant, last);
    [copy.#clock, copy.#serial] = [this.#clock, this.#serial];
    return copy;
  }
}
