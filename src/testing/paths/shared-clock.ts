/** One clock for paths that run side by side. It stands still until all of them wait, then goes to the earliest wish. */
export class SharedClock {
  now: number;
  #busy: number;
  #waiting: { readonly at: number; readonly woken: PromiseWithResolvers<void> }[] = [];
  readonly #set: (to: number, byMs: number) => Promise<void>;

  constructor(now: number, users: number, set: (to: number, byMs: number) => Promise<void>) {
    this.now = now;
    this.#busy = users;
    this.#set = set;
  }

  reach(at: number): Promise<void> {
    const woken = Promise.withResolvers<void>();
    this.#waiting.push({ at, woken });
    this.leave();
    return woken.promise;
  }

  leave(): void {
    if (--this.#busy > 0 || this.#waiting.length === 0) return;
    const to = Math.min(...this.#waiting.map(({ at }) => at));
    const due = this.#waiting.filter(({ at }) => at === to);
    this.#waiting = this.#waiting.filter(({ at }) => at > to);
    this.#busy = due.length;
    const moved = this.#set(to, to - this.now);
    this.now = to;
    for (const { woken } of due) woken.resolve(moved);
  }
}
