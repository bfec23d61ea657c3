import { setTimeout as sleep } from "node:timers/promises";
import { dealFaults, type Fault, faults } from "./fleet.ts";
import { planTask, sizeOf } from "./plans.ts";
import { seeded } from "./random.ts";
import { timing, type World } from "./world.ts";

export interface Size {
  readonly seed: number;
  readonly entities: number;
  readonly faults: number;
}

const second = 1000;
const hour = 3600 * second;
const failureRate = 0.04;
/** On odd seeds. Even ones have no limit and no pool, and so take the way that asks for nothing. */
const limits = { running: 20, leases: 50 };
const tasksInFlightMax = 400;
/** With no call reaching the far side for this long, whatever is being waited for is stuck. */
const patienceMs = 90 * second;

/** One run of chaos: load under faults, then calm, then every deadline, then the verdict. */
export class Trial {
  readonly injected: Partial<Record<Fault, number>> = {};
  /** Each figure as Moorline gives it, and as the ledger does. */
  usage: Record<string, readonly [number, number]> = {};
  readonly #world: World;
  readonly #size: Size;
  readonly #say: (line: string) => void;
  readonly #inFlight = new Set<string>();
  #tasks = 0;
  #planned = 0;

  constructor(world: World, size: Size, say: (line: string) => void) {
    this.#world = world;
    this.#size = size;
    this.#say = say;
  }

  get faults(): number {
    return Object.values(this.injected).reduce((sum, count) => sum + count, 0);
  }

  get entities(): number {
    return Object.values(this.#world.ledger.counts()).reduce((sum, count) => sum + count, 0);
  }

  async run(): Promise<void> {
    const { ledger, moorline } = this.#world;
    const isLimited = this.#size.seed % 2 === 1;
    if (isLimited) await this.#limit();
    await this.#storm();
    await this.#calm();
    if (isLimited) await this.#useEveryPermit();
    await this.#age();
    ledger.close();
    await this.#audit();
    for (const { kind, id, wait } of (await moorline.status()).stuck)
      ledger.accuse("stuck", `${kind} ${id}: ${wait?.reason}`);
  }

  async #limit(): Promise<void> {
    const { ledger, moorline } = this.#world;
    ledger.meter.limits = limits;
    await moorline.limits.set({ running: limits.running });
    await moorline.limits.set({ driver: "fake", leases: limits.leases });
    await moorline.pools.set({ poolId: "spares", driver: "fake", size: 5, maxAge: "5s" });
  }

  async #useEveryPermit(): Promise<void> {
    const { host, ledger, moorline } = this.#world;
    // Until its sweep is over, a lease that gave up an unanswered call keeps its permit.
    for (const minutes of [2, 2, 30]) await this.#pass(minutes * 60 * second);
    let isFull = false;
    host.fill(limits).then(
      () => (isFull = true),
      (error: Error) => ledger.accuse("stuck", error.message),
    );
    await this.#until("the whole of each limit to be usable", () => isFull);
    await moorline.pools.remove({ poolId: "spares" });
    await this.#quiet();
  }

  /** Runs and tokens must agree exactly. A sandbox's time may not, by as long as an answer about it was lost. */
  async #audit(): Promise<void> {
    const { ledger, moorline } = this.#world;
    const [{ total }, { used }] = [await moorline.usage(), ledger.meter];
    const seconds = ({ runningSeconds, stoppedSeconds }: typeof total | typeof used) => runningSeconds + stoppedSeconds;
    this.usage = {
      runs: [total.runs, used.runs.size],
      tokens: [total.totalTokens, used.tokens],
      sandboxSeconds: [Math.round(seconds(total)), Math.round(seconds(used))],
      runningSeconds: [Math.round(total.runningSeconds), Math.round(used.runningSeconds)],
    };
    for (const [name, tolerance] of Object.entries({ runs: 0, tokens: 0, sandboxSeconds: 0.01 })) {
      const [ours, theirs] = this.usage[name] ?? [0, 0];
      if (Math.abs(ours - theirs) > tolerance * theirs)
        ledger.accuse("miscounted", `usage has ${ours} ${name}, and the ledger ${theirs}`);
    }
  }

  async #until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
    const { tally } = this.#world.far;
    for (let calls = -1, since = 0; !(await holds()); await sleep(50)) {
      if (tally.calls !== calls) [calls, since] = [tally.calls, performance.now()];
      if (performance.now() > since + patienceMs) throw new Error(`nothing moves, while waiting for ${what}`);
    }
  }

  #quiet(): Promise<void> {
    return this.#until("due work to be done", async () => (await this.#world.owed()) === 0);
  }

  #launchTask(): void {
    const id = `task-${++this.#tasks}`;
    const plan = planTask(id, seeded(this.#size.seed, id));
    this.#planned += sizeOf(plan);
    this.#inFlight.add(id);
    this.#world.host
      .perform(plan)
      .catch((error: Error) => this.#world.ledger.accuse("stuck", `a command for ${id} was refused: ${error.message}`))
      .finally(() => this.#inFlight.delete(id));
  }

  /** The load is dealt out between the faults, so that on any machine each of them meets work in progress. */
  async #storm(): Promise<void> {
    const { far, seats, hostProxy, postgres } = this.#world;
    const deck = dealFaults(seeded(this.#size.seed, "faults"));
    const underWay = new Set<Promise<unknown>>();
    far.failureRate = failureRate;
    for (let round = 1; this.faults < this.#size.faults || this.#planned < this.#size.entities; round++) {
      const random = seeded(this.#size.seed, `round ${round}`);
      // Two nodes may be out at once, and the third carries on.
      const hasRoom = () => this.#inFlight.size < tasksInFlightMax && underWay.size < seats.length - 1;
      await this.#until("tasks to finish", hasRoom);
      const due = (this.#size.entities * round) / Math.max(this.#size.faults, 1);
      do this.#launchTask();
      while (this.#planned < Math.min(due, this.#size.entities));
      await sleep(random.between(50, 500));

      const fault = deck.next().value;
      const seat = random.pick(seats.filter(({ taken }) => !taken));
      const target = { seat, hostProxy, postgres, random, claimTtlMs: timing.claimTtl };
      if (this.faults >= this.#size.faults) continue;
      seat.taken = true;
      const over: Promise<unknown> = faults[fault](target).then((hit) => {
        if (hit !== false) this.injected[fault] = (this.injected[fault] ?? 0) + 1;
        seat.taken = false;
        underWay.delete(over);
      });
      underWay.add(over);
      for (const proxy of [hostProxy, seat.proxy]) proxy.reset();
      if (round % 10 === 0)
        this.#say(`${this.faults} faults, ${this.entities} entities, ${this.#inFlight.size} tasks open`);
    }
    await Promise.all(underWay);
    // On a slow machine much of the load is still to be done, and it too should meet a failing far side.
    await this.#quiet();
    far.failureRate = 0;
  }

  /** Lets every task finish. The clock is moved past retries only once no late call can still take effect. */
  async #calm(): Promise<void> {
    const { host, ledger } = this.#world;
    this.#say(`the faults are over, with ${this.#inFlight.size} tasks open`);
    await sleep(timing.driverTimeout);
    await this.#quiet();
    for (let hops = 0; this.#inFlight.size > 0; hops++) {
      if (hops === 600) return ledger.accuse("stuck", `never finished: ${[...this.#inFlight].slice(0, 10).join(", ")}`);
      await this.#pass(30 * second);
      await sleep(200);
    }
    for (let rounds = 0; rounds <= this.#tasks / 50 && (await host.exportLeftovers()); rounds++) await this.#quiet();
  }

  /** Goes past every retention and distant timer. Work that is not pushed must outlast the first days. */
  async #age(): Promise<void> {
    this.#say("every task has finished; letting two weeks pass");
    for (const hours of [0.25, 0.5, 1, 24, 48]) await this.#pass(hours * hour);
    for (const checkout of this.#world.ledger.checkouts.values()) checkout.unpushed = false;
    for (const hours of [48, 48, 48, 48, 48]) await this.#pass(hours * hour);
  }

  async #pass(ms: number): Promise<void> {
    await this.#world.advance(ms);
    await this.#quiet();
  }
}
