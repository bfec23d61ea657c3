import type { Violation } from "./ledger.ts";

export interface Limits {
  readonly running: number;
  readonly leases: number;
}

interface Spell {
  state: "running" | "stopped" | "gone";
  since: number;
}

/**
 * What the far side would bill, and the most that it saw at once. A lease counts once: a twin that its service makes for
 * a repeated call is a leak until it is swept, which the ledger judges, and no permit could have prevented it.
 */
export class Meter {
  readonly peak = { running: 0, leases: 0 };
  readonly used = { runs: new Set<string>(), tokens: 0, runningSeconds: 0, stoppedSeconds: 0 };
  limits: Limits | null = null;
  readonly #spells = new Map<string, Spell>();
  readonly #now: () => number;
  readonly #accuse: (kind: Violation["kind"], detail: string) => void;
  #live = 0;

  constructor(now: () => number, accuse: (kind: Violation["kind"], detail: string) => void) {
    this.#now = now;
    this.#accuse = accuse;
  }

  made(lease: string): void {
    if (this.#spells.has(lease)) return;
    this.#spells.set(lease, { state: "stopped", since: this.#now() });
    this.moved(lease, "running");
  }

  moved(lease: string | undefined, state: Spell["state"]): void {
    const spell = this.#spells.get(lease ?? "");
    if (spell === undefined || spell.state === "gone") return;
    this.used[`${spell.state}Seconds`] += (this.#now() - spell.since) / 1000;
    this.#live += Number(state === "running") - Number(spell.state === "running");
    Object.assign(spell, { state, since: this.#now() });
    this.count("leases", this.#live);
  }

  count(what: keyof Limits, atOnce: number): void {
    if (atOnce <= this.peak[what]) return;
    this.peak[what] = atOnce;
    if (atOnce > (this.limits?.[what] ?? Infinity)) this.#accuse("over the limit", `${atOnce} ${what} at once`);
  }
}
