/** A call that has been held up, and the means to let it go on. */
interface Pause {
  /** Resolves when the call has arrived. */
  readonly reached: Promise<void>;
  readonly resume: () => void;
}

type Fault = (act: () => unknown, id: string, signal: AbortSignal) => unknown;

/** Faults to inject into the next calls of a fake. Each is used up by one call, in the order given. */
export class Faults<Operation extends string, Reason> {
  readonly #queued = new Map<Operation, Fault[]>();
  readonly #held: string[] = [];
  readonly #errorFor: (reason: Reason) => Error;

  constructor(errorFor: (reason: Reason) => Error) {
    this.#errorFor = errorFor;
  }

  /** The call does nothing, and throws this error, or one with this reason. */
  fail(operation: Operation, reason: Reason | Error, times = 1): void {
    this.#add(operation, times, () => {
      throw reason instanceof Error ? reason : this.#errorFor(reason);
    });
  }

  /** The call takes effect, and then throws. */
  loseReply(operation: Operation, times = 1): void {
    this.#add(operation, times, (act) => {
      act();
      throw new Error("the reply was lost");
    });
  }

  /** The call does nothing, and gives this answer. */
  answer(operation: Operation, value: unknown, times = 1): void {
    this.#add(operation, times, () => value);
  }

  /** The call waits, `before` or `after` it takes effect, until it is resumed. It does not heed its signal. */
  pause(operation: Operation, when: "before" | "after" = "before"): Pause {
    const reached = Promise.withResolvers<void>();
    const resumed = Promise.withResolvers<void>();
    let release = () => {};
    this.#add(operation, 1, async (act, id, signal) => {
      const early = when === "after" ? act() : undefined;
      this.#held.push(id);
      release = () => {
        release = () => {};
        this.#held.splice(this.#held.indexOf(id), 1);
      };
      signal.addEventListener("abort", () => release(), { once: true });
      reached.resolve();
      await resumed.promise;
      release();
      return when === "after" ? early : act();
    });
    const resume = () => {
      release();
      resumed.resolve();
    };
    return { reached: reached.promise, resume };
  }

  /** Drops every fault that has not been used. */
  clear(): void {
    this.#queued.clear();
  }

  /** @internal Whether a call for this entity is paused. */
  isHolding(id: string): boolean {
    return this.#held.includes(id);
  }

  /** @internal */
  async apply<A>(operation: Operation, id: string, signal: AbortSignal, act: () => A): Promise<A> {
    const fault = this.#queued.get(operation)?.shift();
    return (fault === undefined ? act() : fault(act, id, signal)) as A;
  }

  #add(operation: Operation, times: number, fault: Fault): void {
    this.#queued.set(operation, [
      ...(this.#queued.get(operation) ?? []),
      ...Array.from({ length: times }, () => fault),
    ]);
  }
}
