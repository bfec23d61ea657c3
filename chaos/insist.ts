import { setTimeout as sleep } from "node:timers/promises";
import type { MoorlineError } from "../src/index.ts";

/** `unreadable` is how a client of the release answers, until it has been upgraded. */
const passing = ["outcome_unknown", "unreadable"];

/** Repeats a command until it has an answer. Every command that a host sends is safe to repeat. */
export async function insist<A>(command: () => Promise<A>): Promise<A> {
  for (;;) {
    try {
      return await command();
    } catch (error) {
      const { retryable, code } = error as MoorlineError;
      if (!retryable && !passing.includes(code)) throw error;
      await sleep(250);
    }
  }
}
