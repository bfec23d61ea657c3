import { runnerLimits } from "../../limits.ts";
import { hasCode } from "../../process/errors.ts";

/** The writes that a full or read-only disk has refused. Each is tried again until it is made. */
export class Arrears {
  readonly #writes = new Set<() => void>();
  readonly #waiting: (() => void)[] = [];
  #timeout: NodeJS.Timeout | undefined;

  get empty(): boolean {
    return this.#writes.size === 0;
  }

  /** Owes a write, once however often it is added. */
  add(write: () => void): void {
    this.#writes.add(write);
    this.#timeout ??= setTimeout(() => this.pay(), runnerLimits.writeRetryMs);
  }

  /** Tries every write now. */
  pay(): void {
    clearTimeout(this.#timeout);
    this.#timeout = undefined;
    for (const write of this.#writes) {
      try {
        write();
        this.#writes.delete(write);
      } catch (error) {
        // A directory that was deleted does not come back.
        if (hasCode(error, "ENOENT")) this.#writes.delete(write);
        else this.add(write);
      }
    }
    if (this.empty) for (const paid of this.#waiting.splice(0)) paid();
  }

  /** Calls `paid` as soon as nothing is owed, which may be at once. */
  whenPaid(paid: () => void): void {
    if (this.empty) paid();
    else this.#waiting.push(paid);
  }
}
