/** `setTimeout` fires at once when given more than this. */
const timeoutMsMax = 2 ** 31 - 1;

/** A timer of any length that is never early, and cheap to put off. */
export class Countdown {
  readonly #expire: () => void;
  #dueAt = 0;
  #ms = 0;
  #timeout: NodeJS.Timeout | undefined;

  constructor(expire: () => void) {
    this.#expire = expire;
  }

  /** Counts down from `ms`, or stops for null. */
  set(ms: number | null): this {
    clearTimeout(this.#timeout);
    if (ms === null) return this;
    this.#ms = ms;
    this.restart();
    this.#arm();
    return this;
  }

  /** Starts the count again. It does not revive a stopped one. */
  restart(): void {
    this.#dueAt = performance.now() + this.#ms;
  }

  #arm(): void {
    const left = Math.min(Math.max(this.#dueAt - performance.now(), 1), timeoutMsMax);
    this.#timeout = setTimeout(() => (performance.now() < this.#dueAt ? this.#arm() : this.#expire()), left);
  }
}

/** Waits for `promise`, but no longer than `ms`. */
export async function atMost<A>(ms: number, promise: Promise<A>): Promise<A | undefined> {
  const late = Promise.withResolvers<undefined>();
  const countdown = new Countdown(() => late.resolve(undefined)).set(ms);
  try {
    return await Promise.race([promise, late.promise]);
  } finally {
    countdown.set(null);
  }
}
