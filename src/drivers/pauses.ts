/** The pauses that this process has asked for and that are not over, by sandbox. They outlive their calls. */
export class Pauses {
  readonly #pending = new Map<string, Promise<unknown>>();

  has(id: string): boolean {
    return this.#pending.has(id);
  }

  track<A>(id: string, pause: Promise<A>): Promise<A> {
    const tracked = pause.finally(() => {
      if (this.#pending.get(id) === tracked) this.#pending.delete(id);
    });
    this.#pending.set(id, tracked);
    return tracked;
  }

  /** Waits for this sandbox's pauses, however they end. */
  async over(id: string): Promise<void> {
    while (this.#pending.has(id)) await Promise.allSettled([this.#pending.get(id)]);
  }

  async allOver(): Promise<void> {
    await Promise.allSettled(this.#pending.values());
  }
}
