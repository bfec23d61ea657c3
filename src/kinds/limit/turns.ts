import type { Rota } from "../../actors/rota.ts";
import type { Queue, Waiter } from "../../sql/routines/lines.ts";

/** What comes of a waiter's turn. One that is `blocked` stands for its whole queue. */
export type Verdict = "granted" | "promised" | "blocked" | "stop";

const before = (a: Waiter<unknown>, b: Waiter<unknown>) => a.turn - b.turn || (a.serial ?? 0) - (b.serial ?? 0);

/**
 * Offers waiters their turns: the tenants by the rota, and within one by priority and then age. Says whether it came to
 * the end of what had been read of a queue, and so must read on before it can tell who is next.
 */
export function takeTurns<Params>(
  queues: readonly Queue<Params>[],
  rota: Rota,
  offer: (waiter: Waiter<Params>) => Verdict,
): boolean {
  const open = Map.groupBy(
    queues.map((queue) => ({ ...queue, waiters: [...queue.waiters] })),
    ({ tenant }) => tenant,
  );
  // A promise is a turn to come. It orders this round's waiters, and is counted for good only when it is kept.
  const order = rota.copy();
  while (open.size > 0) {
    let next:
      | { queue: Queue<Params> & { waiters: Waiter<Params>[] }; waiter: Waiter<Params>; place: number }
      | undefined;
    for (const [tenant, own] of open) {
      const place = order.placeOf(tenant);
      for (const queue of place <= (next?.place ?? Infinity) ? own : []) {
        const waiter = queue.waiters[0] as Waiter<Params>;
        if (next === undefined || place < next.place || before(waiter, next.waiter) < 0)
          next = { queue, waiter, place };
      }
    }
    if (next === undefined) break;
    const { queue, waiter } = next;
    const verdict = offer(waiter);
    if (verdict === "stop") break;
    if (verdict === "granted") rota.note([queue]);
    if (verdict !== "blocked") order.note([queue]);
    queue.waiters.shift();
    if (verdict !== "blocked" && queue.waiters.length > 0) continue;
    if (verdict !== "blocked" && queue.hasMore) return true;
    const rest = open.get(queue.tenant)?.filter((other) => other !== queue) ?? [];
    if (rest.length === 0) open.delete(queue.tenant);
    else open.set(queue.tenant, rest);
  }
  return false;
}
