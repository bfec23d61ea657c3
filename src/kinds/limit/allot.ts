import type { Books, Cap, Needs } from "../../machines/limit/books.ts";
import type { Demand, Holding, Want } from "../../machines/limit/demand.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import type { Held, Waiter } from "../../sql/routines/lines.ts";
import type { Offer } from "./statements.ts";
import type { Verdict } from "./turns.ts";

/** What this node knows of itself, and of the drivers that it has. */
export interface Site {
  readonly host: string;
  /** What began to leave before this time should have left, and is no longer counted on to. */
  readonly leftBy: number;
  readonly driver: (name: string) => { isLocal: boolean; isRemote: boolean; mountsCheckout: boolean } | undefined;
}

export interface Grant {
  readonly waiter: Waiter<Demand>;
  /** For each of its wants. */
  readonly offers: readonly (Offer | null)[];
  readonly host: string | null;
}

/** Idle leases that hold the same, and how many of them are to give way. */
export interface Idle extends Held {
  readonly holding: Holding;
  left: number;
  evicted: number;
}

export const holdingIn = ({ holds }: { readonly holds: string }): Holding => JSON.parse(holds);

/** All that a waiter would hold, on a machine. */
export function holdingsFor({ agent, run, leases }: Demand, host: string | null): Holding[] {
  return [
    ...(run ? [{ permit: "running", agent, host, drivers: run.drivers } as const] : []),
    ...leases.flatMap((want) => (want ? [{ permit: "leases", agent, host, drivers: [want.driver] } as const] : [])),
  ];
}

/** One round's decisions: who starts, with which kept sandboxes, and which idle ones give way. It does no I/O. */
export class Allotment {
  readonly grants: Grant[] = [];
  /** Someone waits only for what is leaving. */
  hasPromised = false;
  /** A pool's come first, and then those that have been idle longest. */
  readonly idle: Idle[];
  readonly #books: Books;
  readonly #site: Site;
  readonly #offers: Map<string, Offer[]>;
  readonly #hasNodeLimit: boolean;
  /** Each is all that an earlier waiter lacks, so no later one may take what room it has. */
  readonly #reserved = new Set<Cap>();

  constructor(books: Books, held: readonly Held[], offers: readonly Offer[], site: Site) {
    const groups = held.map((group) => {
      const holding = holdingIn(group);
      const isOverdue = holding.use === "leaving" && group.since < site.leftBy;
      return { ...group, holding: isOverdue ? { ...holding, use: undefined } : holding, left: group.count, evicted: 0 };
    });
    for (const { tenant, holding, count } of groups) books.count(tenant, holding, count);
    const isRuns = ({ holding }: Idle) => Number(holding.agent !== null);
    this.idle = groups
      .filter(({ holding }) => holding.use === "idle")
      .sort((a, b) => isRuns(a) - isRuns(b) || a.since - b.since);
    this.#books = books;
    this.#site = site;
    this.#offers = Map.groupBy(offers, ({ tenant, key }) => `${key}${tenant}`);
    this.#hasNodeLimit = books.all().some(({ limit }) => limit.scope === "node");
  }

  offer(waiter: Waiter<Demand>): Verdict {
    const { tenant, params } = waiter;
    const offers: (Offer | null)[] = [];
    for (const want of params.leases) offers.push(want && this.#find(waiter, want, offers));
    const host = this.#machineFor(params, offers);
    if (host === undefined) return "blocked";

    const needs: Needs = new Map();
    const add = (caps: readonly Cap[], count: number) =>
      caps.forEach((cap) => needs.set(cap, (needs.get(cap) ?? 0) + count));
    for (const holding of holdingsFor(params, host)) add(this.#books.capsOn(tenant, holding), 1);
    // A sandbox that is live already brings its permits with it.
    for (const offer of offers) if (offer?.holds) add(this.#books.capsOn(offer.tenant, JSON.parse(offer.holds)), -1);
    for (const [cap, count] of needs) if (count <= 0) needs.delete(cap);

    const taken = offers.flatMap(
      (offer) => this.idle.find((idle) => idle.tenant === offer?.tenant && idle.holds === offer.holds) ?? [],
    );
    for (const idle of taken) idle.left--;
    if (!this.#makeRoom(needs, params)) {
      for (const idle of taken) idle.left++;
      return "blocked";
    }
    for (const offer of offers) if (offer) this.#withdraw(offer);
    const fits = [...needs].every(([cap, count]) => cap.now + count <= cap.most);
    for (const [cap, count] of needs) {
      cap.soon += count;
      if (fits) cap.now += count;
    }
    if (fits) this.grants.push({ waiter, offers, host: this.#hasNodeLimit ? host : null });
    this.hasPromised ||= !fits;
    return fits ? "granted" : "promised";
  }

  /** Its own kept sandbox comes before a fresh one. One that has been picked to give way is not to be had. */
  #find(
    { tenant, params: { host, run } }: Waiter<Demand>,
    want: Want,
    chosen: readonly (Offer | null)[],
  ): Offer | null {
    const isFree = (offer: Offer) =>
      !chosen.includes(offer) &&
      !this.idle.some((idle) => idle.holds === offer.holds && idle.tenant === offer.tenant && idle.left <= 0);
    const kept = this.#offers.get(`${want.reuseKey}${tenant}`)?.find(isFree);
    const serves = (spare: Offer) =>
      spare.host === null ||
      ((host ?? spare.host) === spare.host &&
        (!run?.hasCheckout || this.#site.driver(want.driver)?.mountsCheckout === false));
    return (
      kept ??
      this.#offers.get(`${want.spareKey}${sharedTenant}`)?.find((spare) => isFree(spare) && serves(spare)) ??
      null
    );
  }

  #withdraw(offer: Offer): void {
    const others = this.#offers.get(`${offer.key}${offer.tenant}`) ?? [];
    others.splice(others.indexOf(offer), 1);
  }

  /** Null if it needs none. Undefined if that matters, and only a node with its drivers can tell. */
  #machineFor({ host, run, leases }: Demand, offers: readonly (Offer | null)[]): string | null | undefined {
    const bound = host ?? offers.find((offer) => offer?.host)?.host ?? null;
    if (bound !== null || !this.#hasNodeLimit) return bound;
    const drivers = (run?.drivers ?? leases.map((want) => want?.driver ?? "")).map(this.#site.driver);
    if (drivers.includes(undefined)) return undefined;
    const isHere = !drivers[0]?.isRemote && (run?.isManaged || drivers.some((driver) => driver?.isLocal));
    return isHere ? this.#site.host : null;
  }

  /** Says whether the needs will fit once all that is leaving has left. For that, idle leases may be made to leave. */
  #makeRoom(needs: Needs, { agent, leases }: Demand): boolean {
    const mayEvict = agent !== null;
    // One that has some of its leases already may be what the earlier waiter is waiting for.
    if (!leases.includes(null) && [...needs.keys()].some((cap) => this.#reserved.has(cap))) return false;
    const lacking = () => [...needs].flatMap(([cap, count]) => (cap.soon + count > cap.most ? cap : []));
    const capsOf = ({ tenant, holding }: Idle) => this.#books.capsOn(tenant, holding);
    const evict = (idle: Idle, count: number) => {
      idle.left -= count;
      idle.evicted += count;
      for (const cap of capsOf(idle)) cap.soon -= count;
    };
    const evicted: Idle[] = [];
    for (let [cap] = lacking(); cap !== undefined; [cap] = lacking()) {
      const full = cap;
      const idle = mayEvict ? this.idle.find((each) => each.left > 0 && capsOf(each).includes(full)) : undefined;
      if (idle === undefined) {
        if (mayEvict && lacking().length === 1 && (needs.get(cap) ?? 0) <= cap.most) this.#reserved.add(cap);
        for (const spared of evicted) evict(spared, -1);
        return false;
      }
      evict(idle, 1);
      evicted.push(idle);
    }
    return true;
  }
}
