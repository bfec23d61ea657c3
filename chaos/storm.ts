import { setTimeout as sleep } from "node:timers/promises";
import { dealFaults, type Fault, faults } from "./faults.ts";
import type { Load } from "./load.ts";
import { type Random, seeded } from "./random.ts";
import type { Seat } from "./seat.ts";
import { timing, type World } from "./world.ts";

/** Lets faults loose, a round at a time. Two nodes may be out at once, and the third carries on. */
export class Storm {
  readonly injected: Partial<Record<Fault | "upgrade", number>> = {};
  readonly #world: World;
  readonly #load: Load;
  readonly #seed: number;
  readonly #say: (line: string) => void;
  readonly #underWay = new Set<Promise<unknown>>();
  #rounds = 0;

  constructor(world: World, load: Load, seed: number, say: (line: string) => void) {
    this.#world = world;
    this.#load = load;
    this.#seed = seed;
    this.#say = say;
  }

  get faults(): number {
    return Object.values(this.injected).reduce((sum, count) => sum + count, 0);
  }

  /** The load is dealt out between the faults, so that on any machine each of them meets work in progress. */
  async blow(cards: readonly Fault[], goesOn: () => boolean, addLoad: () => void): Promise<void> {
    const { seats, hostProxy } = this.#world;
    const deck = dealFaults(cards, seeded(this.#seed, `faults from ${this.#rounds}`));
    while (goesOn()) {
      const random = seeded(this.#seed, `round ${++this.#rounds}`);
      await this.#load.until("tasks to finish", () => this.#load.hasRoom && this.#underWay.size < seats.length - 1);
      addLoad();
      await sleep(random.between(50, 500));
      const seat = random.pick(seats.filter(({ taken }) => !taken));
      this.#strike(deck.next().value, seat, random);
      for (const proxy of [hostProxy, seat.proxy]) proxy.reset();
      if (this.#rounds % 10 === 0) this.#say(`${this.faults} faults, ${this.#load.progress}`);
    }
    await Promise.all(this.#underWay);
  }

  note(fault: Fault | "upgrade"): void {
    this.injected[fault] = (this.injected[fault] ?? 0) + 1;
  }

  #strike(fault: Fault, seat: Seat, random: Random): void {
    seat.taken = true;
    const over: Promise<unknown> = faults[fault]({ ...this.#world, seat, random, claimTtlMs: timing.claimTtl })
      .then((hit) => hit === false || this.note(fault))
      .catch((error: Error) => this.#world.ledger.accuse("crashed", `the fault ${fault} failed: ${error.message}`))
      .finally(() => {
        seat.taken = false;
        this.#underWay.delete(over);
      });
    this.#underWay.add(over);
  }
}
