import { Rota } from "../../actors/rota.ts";
import type { AwaitRoom } from "../../machines/limit/demand.ts";
import type { Queue, Waiter } from "../../sql/routines/lines.ts";
import { takeTurns } from "./turns.ts";

type Params = AwaitRoom["params"];

/**
 * The leases that wait for one driver's capacity. After a refusal there is a pause, and then the first in line tries
 * alone. Each that is not refused lets two more try, so a line that has room again empties quickly.
 */
export class RoomLine {
  readonly #rota = new Rota();
  #notBefore = 0;
  /** Since the last refusal. */
  #letThrough = 0;

  /** Picks who tries now, given how many are still trying. `againAt` is when to ask again if nothing changes. */
  pick(
    queues: readonly Queue<Params>[],
    trying: number,
    now: number,
  ): { picked: Waiter<Params>[]; againAt: number; isClear: boolean } {
    const waiters = queues.flatMap((queue) => queue.waiters);
    if (waiters.length === 0) return { picked: [], againAt: Infinity, isClear: trying === 0 };
    const latest = Math.max(...waiters.map(({ params }) => params.notBefore ?? 0));
    if (latest > this.#notBefore) [this.#notBefore, this.#letThrough] = [latest, 0];
    if (now < this.#notBefore) return { picked: [], againAt: this.#notBefore, isClear: false };

    const room = 1 + Math.max(0, this.#letThrough - trying) - trying;
    const picked: Waiter<Params>[] = [];
    const wantsMore = takeTurns(queues, this.#rota, (waiter) =>
      picked.length < room && picked.push(waiter) ? "granted" : "stop",
    );
    // New leases stay in line for as long as any that was refused has yet to find room.
    const isClear =
      this.#letThrough > trying &&
      !wantsMore &&
      picked.length === waiters.length &&
      waiters.every(({ params }) => params.notBefore === null);
    this.#letThrough += picked.length;
    return { picked, againAt: wantsMore && picked.length < room ? now : Infinity, isClear };
  }
}
