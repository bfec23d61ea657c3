import { setTimeout as sleep } from "node:timers/promises";
import type { Held, Proxy } from "./proxy.ts";
import type { Random } from "./random.ts";

/** A shared commit or, far less often, the write of a step under locks. */
export const write = /commit_steps/;

/** Postgres refuses a shared commit that took over a second to reach it. */
const tooLateMs = 1100;

export const within = (ms: number, sprung: Promise<void>): Promise<boolean> =>
  Promise.race([sprung.then(() => true), sleep(ms, false)]);

// Its connection may be gone by then.
const passAfter = (ms: number, held: Held) => void sleep(ms).then(() => held.pass().catch(() => {}));

/** Only a step under locks sends COMMIT, so writes are delayed until one has had to take locks. */
export async function cutUnderLocks(proxy: Proxy, when: "before" | "after"): Promise<boolean> {
  const gate = proxy.gate(write);
  const over = within(6 * tooLateMs, proxy.cutAt(/^commit$/, when));
  for (;;) {
    const next = await Promise.race([over, gate.next()]);
    if (typeof next !== "boolean") passAfter(tooLateMs, next);
    else {
      gate.open();
      return next;
    }
  }
}

/** The sender is cut off, and its write reaches Postgres while it is asking what became of it, or afterwards. */
export async function deliverLate(proxy: Proxy, random: Random): Promise<boolean> {
  const gate = proxy.gate(write);
  const held = await Promise.race([gate.next(), sleep(3000, null)]);
  gate.open();
  if (held === null) return false;
  held.hangUp();
  passAfter(random.pick([0, 10, 100, 500]), held);
  return true;
}
