import { pacing } from "../limits.ts";

interface Slot {
  readonly tenant: string;
  /** By the monotonic clock. From then on the call is only waiting, and takes no room from other tenants. */
  readonly stallsAt: number;
}

/** One need's calls in flight. A tenant whose far side never answers fills its own share, and nobody else's. */
export class Slots {
  /** Oldest first. */
  readonly #taken = new Set<Slot>();
  readonly #uptime: () => number;

  constructor(uptime: () => number) {
    this.#uptime = uptime;
  }

  /** Returns the means to give the slot back. */
  take(tenant: string): () => void {
    const slot = { tenant, stallsAt: this.#uptime() + pacing.stalledMs };
    this.#taken.add(slot);
    return () => void this.#taken.delete(slot);
  }

  /** How many more calls a tenant may begin, or with null, one that has none in flight. */
  room(cap: number, tenant: string | null): number {
    if (cap === Infinity) return cap;
    const excused = this.#stalled().filter((slot) => slot.tenant !== tenant).length;
    return Math.max(0, Math.min(cap + excused, cap * pacing.overflowMax) - this.#taken.size);
  }

  /** The tenants that have no room, though others have. */
  full(cap: number): string[] {
    if (this.#taken.size < cap || this.room(cap, null) === 0) return [];
    return [...new Set(this.#stalled().map(({ tenant }) => tenant))].filter((tenant) => this.room(cap, tenant) === 0);
  }

  /** How long until the mere passing of time makes room. */
  nextStallInMs(): number {
    const now = this.#uptime();
    for (const { stallsAt } of this.#taken) if (stallsAt > now) return stallsAt - now;
    return Infinity;
  }

  #stalled(): Slot[] {
    const now = this.#uptime();
    const stalled: Slot[] = [];
    for (const slot of this.#taken) {
      if (slot.stallsAt > now) break;
      stalled.push(slot);
    }
    return stalled;
  }
}
