import { setTimeout as sleep } from "node:timers/promises";

interface Rate {
  readonly perSecond: number;
  readonly burst: number;
}

/** Lets something happen at once up to a burst, and after that at a steady rate. */
export class Pace {
  readonly #rate: Rate;
  #left: number;
  #countedAt = performance.now();

  constructor(rate: Rate) {
    this.#rate = rate;
    this.#left = rate.burst;
  }

  /** Counts one, and says how long it has to wait. */
  take(): number {
    const { perSecond, burst } = this.#rate;
    const now = performance.now();
    this.#left = Math.min(burst, this.#left + ((now - this.#countedAt) * perSecond) / 1000) - 1;
    this.#countedAt = now;
    return Math.max(0, (-this.#left * 1000) / perSecond);
  }

  async turn(signal?: AbortSignal): Promise<void> {
    const ms = this.take();
    if (ms > 0) await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
