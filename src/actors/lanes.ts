import { Config } from "../config.ts";
import { lane, needs, parseLane } from "../machines/core/lanes.ts";
import type { HostedKind, Need } from "./hosted.ts";
import { NodeState } from "./node.ts";
import { Slots } from "./slots.ts";

/** The room in each lane, and who is shut out of it, for good or for now. */
interface Offer {
  readonly lanes: Record<string, number>;
  readonly barred: Record<string, readonly string[]>;
  /** Some tenant has filled its share of a lane. */
  readonly isCrowded: boolean;
}

/** The lanes that a supervisor serves, and its calls in flight in each. */
export class Lanes {
  readonly #node: NodeState;
  readonly #config: Config["Service"];
  readonly #kinds: readonly HostedKind[];
  readonly #slots = new Map<string, Slots>();
  #served = new Map<string, Need>();
  /** A call stays passive when its need is no longer served, as on a drained node. */
  readonly #passive = new Set<string>();

  constructor(node: NodeState, config: Config["Service"], kinds: readonly HostedKind[]) {
    this.#node = node;
    this.#config = config;
    this.#kinds = kinds;
  }

  /** Works out what the node serves from its mode and its kinds. Says whether that has changed. */
  review(): boolean {
    const outside = this.#node.mayTouchOutside() ? this.#kinds.flatMap((kind) => kind.needs?.() ?? []) : [];
    const served: Need[] = this.#node.isActive() ? [{ name: needs.database }, ...outside] : [];
    if (JSON.stringify(served) === JSON.stringify([...this.#served.values()])) return false;
    this.#served = new Map(served.map((need) => [need.name, need]));
    for (const { name, isPassive } of served) if (isPassive) this.#passive.add(name);
    return true;
  }

  /** What to ask of a claim. No lane is offered more than `limit`. */
  offer(limit: number): Offer {
    const lanes: Offer["lanes"] = {};
    const barred: Offer["barred"] = {};
    let isCrowded = false;
    for (const need of this.#served.values()) {
      const [slots, cap] = [this.#slotsOf(need.name), this.#capOf(need.name)];
      const full = slots.full(cap);
      const shutOut = [...(need.barred ?? []), ...full];
      isCrowded ||= full.length > 0;
      for (const name of [lane(need.name), lane(need.name, this.#config.host)]) {
        lanes[name] = Math.min(limit, slots.room(cap, null));
        if (shutOut.length > 0) barred[name] = shutOut;
      }
    }
    return { lanes, barred, isCrowded };
  }

  serves(name: string, tenant: string): boolean {
    const { need, host } = parseLane(name);
    const served = this.#served.get(need);
    return served !== undefined && (host === null || host === this.#config.host) && !served.barred?.includes(tenant);
  }

  isPassive(name: string): boolean {
    return this.#passive.has(parseLane(name).need);
  }

  /** Whether a lane has room for a tenant, or with null, for one that has no call in it. */
  hasRoom(name: string, tenant: string | null): boolean {
    const { need } = parseLane(name);
    return this.#slotsOf(need).room(this.#capOf(need), tenant) > 0;
  }

  /** Takes a place in a lane if there is room, and returns the means to give it back. */
  take(name: string, tenant: string): (() => void) | null {
    return this.hasRoom(name, tenant) ? this.#slotsOf(parseLane(name).need).take(tenant) : null;
  }

  /** How long until the mere passing of time makes room in a lane. */
  nextStallInMs(name: string): number {
    return this.#slotsOf(parseLane(name).need).nextStallInMs();
  }

  #capOf(need: string): number {
    return !this.#served.has(need) ? 0 : this.#passive.has(need) ? Infinity : this.#config.callsPerDriver;
  }

  #slotsOf(need: string): Slots {
    const slots = this.#slots.get(need) ?? new Slots(() => this.#node.uptime());
    this.#slots.set(need, slots);
    return slots;
  }
}
